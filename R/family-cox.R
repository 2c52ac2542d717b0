#' Proportional hazards with a smooth baseline
#'
#' The hazard is \eqn{\exp(\eta + b_k)} in the \eqn{k}th interval between `breaks`. The log baseline
#' \eqn{b} is an `rw1()` over the intervals, labelled `baseline`, about the formula's intercept.
#' Coefficients are log hazard ratios, close to those of `survival::coxph()`; with many tied times,
#' to those under its `ties = "breslow"`.
#'
#' The response is `Surv(time, status)`, or `Surv(start, stop, status)` for delayed entry and
#' covariates that change. The likelihood is that of the times themselves, so the marginal likelihood
#' can be compared with that of [family_weibull()].
#' @param breaks The ends of the intervals, from the first entry (usually 0) to the last time or
#'   beyond; each interval includes its right end. Or a number of intervals, which then hold equal
#'   numbers of events. The default is 1.5 times the square root of the number of events, at most 30.
#' @param sd The baseline's standard deviation: a prior or a number. The default is that of `rw1()`.
#' @param strata A column of the data, each of whose values gets its own baseline.
#' @inherit family_gaussian return
#' @seealso [family_weibull()], [families]
#' @export
#' @examplesIf requireNamespace("survival", quietly = TRUE)
#' lgm(survival::Surv(time, status) ~ age + sex, survival::lung, family_cox())
#' lgm(survival::Surv(time, status) ~ karno, survival::veteran, family_cox(strata = celltype))
family_cox <- function(breaks = NULL, sd = NULL, strata = NULL) {
  if (!is.null(breaks)) {
    are_ends <- is.numeric(breaks) && length(breaks) > 2L && isTRUE(all(diff(breaks) > 0))
    if (!is_whole_number(breaks, 2, 1e4) && !are_ends) {
      abort("`breaks` must be three or more increasing times, or a number of intervals from 2 to 10000.")
    }
  }
  new_family("cox", bind_cox, "log", "log", list(sd = sd), list(strata = substitute(strata)), breaks = breaks)
}

bind_cox <- function(family, response) {
  times <- survival_times(family, response)
  refuse_responses(
    response, times$status > 1,
    response_of(family), " can only be censored on the right. `family_weibull()` takes any censoring."
  )
  if (all(response$missing)) abort(response_of(family), " is missing in every row.")
  strata <- response$values[["strata"]]
  if (!is.null(strata)) {
    if (!is.atomic(strata) || length(strata) != length(times$time)) abort("`strata` must be one column.")
    is_unknown <- is.na(strata) & !response$missing
    refuse_responses(response, is_unknown, "`strata` is missing. Leave such rows out with `subset`.")
  }
  breaks <- family$breaks
  if (length(breaks) <= 1L) breaks <- cox_breaks(times, breaks)
  refuse_responses(
    response, !response$missing & (times$entry < breaks[1] | times$time > breaks[length(breaks)]),
    "`breaks` must cover the times at risk, from the first entry (usually 0) to the last time."
  )
  list(
    columns = list(times$status, times$time - times$entry), task = list(kind = "poisson"), breaks = breaks,
    centre = log_event_rate(times, 1), expansion = expand_cox(family, times, breaks, strata)
  )
}

# Intervals with equal numbers of events.
cox_breaks <- function(times, intervals) {
  events <- without_missing(times$time[which(times$status == 1)])
  intervals <- intervals %||% min(30, ceiling(1.5 * sqrt(length(events))))
  ends <- c(min(times$entry[!is.na(times$time)]), max(times$time, na.rm = TRUE))
  inner <- if (intervals > 1) stats::quantile(events, seq_len(intervals - 1) / intervals, names = FALSE)
  breaks <- sort(unique(c(ends, inner)))
  if (length(breaks) > 2L) breaks else c(ends[1], mean(ends), ends[2])
}

# A row at risk in an interval becomes one likelihood row of a Poisson process, with its time at risk there
# as the exposure. `row` is the user's row of each, and `values` are those of the baseline in `terms`.
expand_cox <- function(family, times, breaks, strata) {
  seen <- which(!is.na(times$time))
  first <- findInterval(times$entry[seen], breaks)
  count <- findInterval(times$time[seen], breaks, left.open = TRUE) - first + 1L
  row <- rep(seen, count)
  interval <- sequence(count, first)
  exposure <- pmin.int(times$time[row], breaks[interval + 1L]) - pmax.int(times$entry[row], breaks[interval])
  event <- replace(numeric(length(row)), cumsum(count), times$status[seen])
  baseline <- as.call(c(
    quote(rw1), quote(interval), list(nodes = seq_along(breaks[-1]), name = "baseline"), family$hypers,
    if (!is.null(strata)) list(by = quote(stratum))
  ))
  terms <- term_from_call(baseline, baseenv())
  indices <- list(interval = interval, stratum = if (!is.null(strata)) factor(strata)[row])
  list(
    row = row, columns = list(event, exposure), offset = numeric(length(row)), terms = terms,
    values = lapply(terms, function(term) lapply(term$variables, eval, indices, baseenv()))
  )
}

# The response with only enough expanded rows to span the predictors of all. Each is its subject's first plus
# steps of the baseline, and the longest at risk of those who start alike takes all their steps.
with_spanning_expansion <- function(response) {
  expansion <- response$observed$expansion
  if (is.null(expansion)) return(response)
  counts <- tabulate(expansion$row, length(response$rows))
  subjects <- response$informative[order(-counts[response$informative])]
  firsts <- (cumsum(counts) - counts + 1L)[subjects]
  indices <- lapply(response$expansion_parts[[1L]]$values, function(x) as.integer(x[firsts]))
  start <- Reduce(function(key, index) key * max(index) + index, indices, 0)
  kept <- sequence(replace(counts[subjects], duplicated(start), 1L), firsts)
  response$observed$expansion <- rapply(expansion, function(x) x[kept], how = "replace")
  response$expansion_parts <- parts_at_rows(response$expansion_parts, kept)
  response
}
