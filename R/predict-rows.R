# The rows at which one `response` is predicted. As in a response, `size` rows (those `selected` from the
# `data`) have results, and `rows` are those among them that are complete. The `parts` and `offset` are at
# these. `model` has the nodes that they need. `is_own` says that they are the fit's rows, with all terms.
prediction_rows <- function(fit, response, newdata = NULL, terms = NULL, offset = TRUE) {
  check_fit(fit)
  check_switch(offset, "offset")
  response <- choose_response(fit$model, response)
  parts <- choose_parts(response, terms)
  offset <- offset && (is.null(terms) || any(c("fixed", "(Intercept)") %in% terms))
  rows <- list(response = response, model = fit$model, is_new = !is.null(newdata))
  rows$is_own <- !rows$is_new && is.null(terms)
  if (rows$is_new) return(extend_blocks(c(rows, read_newdata(newdata, response, parts, offset))))
  c(rows, list(
    data = response$observation$data, size = response$size, rows = response$rows,
    selected = response$selected, parts = parts, offset = if (offset) response$offset
  ))
}

# The parts that `terms` names. If only some of the fixed part's terms are among them, it has their numbers as
# `terms`, and the variables that they do not read as `idle`.
choose_parts <- function(response, terms) {
  parts <- response$parts
  if (is.null(terms)) return(parts)
  fixed <- c("(Intercept)", attr(response$fixed$terms, "term.labels"))
  labels <- vapply(parts, `[[`, "", "label")
  has_intercept <- "(Intercept)" %in% response$fixed$names
  check_option(terms, "terms", unique(c(labels, if (has_intercept) fixed else fixed[-1L])), several = TRUE)
  chosen <- labels %in% terms
  if (!chosen[1L] && any(fixed %in% terms)) {
    chosen[1L] <- TRUE
    parts[[1L]]$terms <- which(fixed %in% terms) - 1L
    uses <- matrix(attr(response$fixed$terms, "factors"), length(parts[[1L]]$variables), length(fixed) - 1L)
    parts[[1L]]$idle <- rowSums(uses[, parts[[1L]]$terms, drop = FALSE]) == 0
  }
  parts[chosen]
}

read_newdata <- function(newdata, response, parts, offset) {
  if (is.list(newdata) && !is.data.frame(newdata)) {
    newdata <- tryCatch(list2DF(newdata), error = function(e) NULL)
  }
  if (!is.data.frame(newdata)) abort("`newdata` must be a data frame.")
  size <- nrow(newdata)
  value_of <- function(expression) evaluate_new(expression, newdata, response)
  parts <- lapply(parts, function(part) {
    idle <- (part$idle %||% logical(length(part$variables))) | size == 0L
    part$data_rows <- NULL
    part$values[idle] <- lapply(part$values[idle], take_rows, rep(1L, size))
    part$values[!idle] <- lapply(part$variables[!idle], value_of)
    part
  })
  offsets <- if (offset) response$offsets
  require_columns(offsets, newdata, response, " Or leave the offset out with `offset = FALSE`.")
  offset <- evaluate_offset(offsets, newdata, response$scope, size)
  rows <- complete_rows(c(part_columns(parts), list(offset = offset)), size)
  if (length(rows) < size) parts <- parts_at_rows(parts, rows)
  list(data = newdata, size = size, rows = rows, selected = NULL, parts = parts, offset = offset[rows])
}

evaluate_new <- function(expression, newdata, response) {
  require_columns(list(expression), newdata, response)
  # poly(x, z) would take a single z for its degree.
  if (nrow(newdata) == 1L && is.call(expression) && call_name(expression) == "poly") {
    return(take_rows(evaluate(expression, newdata[c(1L, 1L), , drop = FALSE], response$scope, 2L), 1L))
  }
  evaluate(expression, newdata, response$scope, nrow(newdata))
}

# What was a column of the fit's data is never looked for outside the new data.
require_columns <- function(expressions, newdata, response, remedy = "") {
  columns <- intersect(all.vars(as.expression(expressions)), names(response$observation$data))
  absent <- setdiff(columns, names(newdata))
  if (length(absent)) abort("`newdata` needs the column ", enumerate(backtick(absent)), ".", remedy)
}

complete_rows <- function(values, size) {
  values <- values[vapply(values, has_gaps, NA)]
  rows <- seq_len(size)
  if (length(values) == 0L) return(rows)
  if (!any(do.call(stats::complete.cases, unname(lapply(values, unclass))))) return(integer())
  suppressMessages(drop_incomplete(rows, values, names(values), NULL))
}

# Gives the model nodes for the rows' unseen levels and times.
extend_blocks <- function(rows) {
  parts <- Filter(function(part) part$kind == "block" && length(rows$rows), rows$parts)
  sources <- vapply(parts, `[[`, 0L, "source")
  for (k in unique(sources)) {
    uses <- parts[sources == k]
    values <- if (length(uses) == 1L) point_values(uses[[1L]]) else pool_values(uses)
    rows$model$blocks[[k]] <- block_extend(rows$model$blocks[[k]], values)
  }
  rows
}

# A column of the data, at the rows in use.
at_data_rows <- function(value, rows) take_rows(value, rows$selected[rows$rows] %||% rows$rows)

# The value of an expression in the data, at the rows in use.
rows_values <- function(rows, expression) {
  if (is.null(expression)) return(NULL)
  if (rows$is_new) return(at_data_rows(evaluate_new(expression, rows$data, rows$response), rows))
  values <- evaluate(expression, rows$data, rows$response$scope)
  if (length(values) == 1L) rep(values, length(rows$rows)) else at_data_rows(values, rows)
}

# Anchors serve for one row's marginal, but would understate the spread of a walk's slope between two.
rows_design <- function(rows, is_anchored = FALSE) {
  model <- if (is_anchored) rows$model else without_anchors(rows$model)
  stack_designs(list(predictor_design(model, rows$parts, length(rows$rows))), model)
}
