# Survival or hazard at each of `times`, for each row.
predict_curves <- function(fit, rows, times, request, ndraws) {
  response <- rows$response
  if (!is_survival(response) && !is_cox(response)) {
    abort("`type = \"", request$type, "\"` is for survival models, such as `family_weibull()`.")
  }
  if (!is.numeric(times) || length(times) == 0L || !all(is.finite(times) & times >= 0)) {
    abort("`times` must be numbers from 0: the times at which to give the curve.")
  }
  count <- length(times)
  grid <- list(row = rep(seq_len(rows$size), each = count), time = rep(as.double(times), rows$size))
  cells <- list(size = rows$size * count, rows = which(grid$row %in% rows$rows))
  request$above <- checked_above(request$above, cells$size)[cells$rows]
  row <- rep(seq_along(rows$rows), each = count)
  curves <- if (is_cox(response) && length(row)) cox_curves else parametric_curves
  summary <- curves(fit, rows, row, grid$time[cells$rows], request, ndraws)
  list2DF(c(grid, lapply(summary, by_user_row, cells)))
}

# The rows in use at the positions `row`, which may repeat.
repeat_rows <- function(rows, row) {
  rows[c("parts", "offset", "rows", "is_own")] <- list(
    parts_at_rows(rows$parts, row), rows$offset[row], rows$rows[row], FALSE
  )
  rows
}

# The survival is the likelihood of a censored time, and the hazard that of an event at its own entry.
parametric_curves <- function(fit, rows, row, time, request, ndraws) {
  is_hazard <- request$type == "hazard"
  if (is_hazard && any(time == 0)) abort("`times` must be positive for the hazard of this family.")
  none <- numeric(length(row))
  columns <- list(pmax(time, .Machine$double.xmin), none + is_hazard, none, time * is_hazard)
  summarise_rows(fit, repeat_rows(rows, row), request, columns)
}

cox_curves <- function(fit, rows, row, time, request, ndraws) {
  breaks <- rows$response$observed$breaks
  if (any(time > max(breaks))) {
    abort("A Cox model says nothing about `times` beyond ", format(max(breaks)), ".")
  }
  interval <- pmax(findInterval(time, breaks, left.open = TRUE), 1L)
  if (request$type == "hazard") {
    return(summarise_rows(fit, with_baseline(rows, row, interval), replace(request, "type", "response"),
      list(numeric(length(row)))
    ))
  }
  # The cumulative hazard adds up the intervals' hazards, each times its length before the time.
  intervals <- max(interval)
  passed <- sequence(interval)
  cell <- rep(seq_along(row), interval)
  exposure <- pmax(pmin(time[cell], breaks[passed + 1L]) - breaks[passed], 0)
  size <- length(rows$rows)
  totals <- sparse_matrix(
    cell, (row[cell] - 1L) * intervals + passed, exposure, c(length(row), size * intervals)
  )
  pieces <- with_baseline(rows, rep(seq_len(size), each = intervals), rep(seq_len(intervals), size))
  draws <- draw_rows(
    fit, pieces, "response", ndraws, totals = totals, columns = list(numeric(size * intervals))
  )
  summarise_draws(exp(-draws), request)
}

# The rows at `row`, each with the log baseline hazard of its `interval`.
with_baseline <- function(rows, row, interval) {
  response <- rows$response
  indices <- list(interval = interval)
  strata <- response$observation$family$variables$strata
  if (!is.null(strata)) indices$stratum <- factor(rows_values(rows, strata))[row]
  rows <- repeat_rows(rows, row)
  rows$parts <- c(rows$parts, evaluate_parts(response$expansion_parts, indices, baseenv(), length(row)))
  rows
}
