# What a family needs to know of rows that have no observation.

is_survival <- function(response) response$observed$task$kind %in% survival_kinds

survival_kinds <- c("exponential", "weibull", "lognormal", "loglogistic")

has_trials <- function(response) response$observed$task$kind %in% c("binomial", "betabinomial")

is_cox <- function(response) !is.null(response$observed$expansion)

# The response's columns at the rows in use, of which the first is a mere stand-in.
family_columns <- function(rows, type) {
  response <- rows$response
  observed <- response$observed
  columns <- observed$columns
  if (rows$is_new) {
    columns <- lapply(columns, function(column) rep(column[response$informative[1L]], length(rows$rows)))
  }
  # A mean needs nothing of its row, except for the trials of a count that cannot be zero.
  is_truncated <- any(observed$task$zeros %in% c("hurdle", "truncated"))
  if (type == "predictive" || is_truncated) observation_columns(rows, columns) else columns
}

observation_columns <- function(rows, columns) {
  response <- rows$response
  none <- numeric(length(rows$rows))
  if (is_cox(response)) {
    abort("A Cox model says nothing beyond its last time, so it has no new times. Use `type = \"survival\"`.")
  }
  if (is_survival(response)) return(list(none + 1, none + 1, none, if (rows$is_new) none else columns[[4L]]))
  if (has_trials(response)) return(list(none, row_trials(rows)))
  variables <- unname(response$observation$family$variables)
  if (length(variables) == 0L) return(columns)
  c(list(none), lapply(variables, known_values, rows = rows, function(x) x >= 0, "a number from 0"))
}

row_trials <- function(rows) {
  response <- rows$response
  trials <- response$observed$columns[[2L]]
  if (!rows$is_new && !any(response$observed$missing)) return(trials)
  is_pair <- NCOL(response$y) == 2L
  if (!is_pair && all(trials == 1)) return(rep(1, length(rows$rows)))
  expression <- if (is_pair) pair_total(response$observation$formula[[2L]]) else response$observation$weights
  round(known_values(rows, expression, function(x) x >= 0 & abs(x - round(x)) < 1e-6, "a number of trials"))
}

# In cbind(y, n - y) the successes cancel, so they need not be known.
pair_total <- function(pair) {
  successes <- if (length(pair) == 3L && is.name(pair[[2L]])) as.character(pair[[2L]])
  if (is.null(successes) || !successes %in% all.vars(pair[[3L]])) return(call("rowSums", pair))
  do.call(substitute, list(pair[[3L]], stats::setNames(list(0), successes)))
}

known_values <- function(rows, expression, is_valid, what) {
  values <- rows_values(rows, expression)
  bad <- if (is.numeric(values)) rows$rows[!(is.finite(values) & is_valid(values))] else rows$rows
  if (length(bad)) {
    abort(
      "A new observation needs ", what, " in `", deparse1(expression), "`. See rows ", enumerate(bad), "."
    )
  }
  as.double(values)
}

# The values that an observation can take: their kind of `support`, between `lower` and each row's `upper`.
response_support <- function(response, columns) {
  family <- response$observed$task
  bounded <- function(support, lower, upper = Inf) {
    list(support = support, lower = lower, upper = rep_len(upper, length(columns[[1L]])))
  }
  if (family$kind == "custom" && is.null(family$cdf)) {
    abort("For `type = \"predictive\"`, give `family_custom()` a `cdf` function.")
  }
  if (has_trials(response)) return(bounded("whole", 0, columns[[2L]]))
  if (is_survival(response)) return(bounded("positive", 0))
  switch(family$kind,
    poisson = , negbinomial = bounded("whole", 0),
    ordinal = bounded("whole", 1, length(family$thresholds) + 1),
    gamma = , tweedie = bounded("positive", 0),
    beta = bounded("unit", 0, 1),
    bounded(if (isTRUE(family$discrete)) "whole" else "real", -1e15)
  )
}
