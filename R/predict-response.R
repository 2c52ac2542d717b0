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
  is_observation <- type == "predictive"
  if (is_observation && is_cox(response)) {
    abort("A Cox model says nothing beyond its last time, so it has no new times. Use `type = \"survival\"`.")
  }
  if (is_survival(response)) {
    none <- numeric(length(rows$rows))
    columns[2:4] <- list(none + 1, none, if (rows$is_new) none else columns[[4L]])
  }
  # Only the mean of a count that cannot be zero depends on its trials.
  if (has_trials(response) && (is_observation || any(observed$task$zeros %in% c("hurdle", "truncated")))) {
    columns <- list(numeric(length(rows$rows)), row_trials(rows))
  }
  variables <- response$observation$family$variables
  if (is_observation && length(variables) && length(columns) == 2L) {
    columns[[2L]] <- known_values(rows, variables[[1L]], function(x) x >= 0, "a number from 0")
  }
  columns
}

row_trials <- function(rows) {
  response <- rows$response
  trials <- response$observed$columns[[2L]]
  if (!rows$is_new && !any(response$observed$missing)) return(trials)
  is_pair <- NCOL(response$y) == 2L
  if (!is_pair && all(trials == 1)) return(rep(1, length(rows$rows)))
  expression <- response$observation$weights
  if (is_pair) {
    pair <- response$observation$formula[[2L]]
    expression <- call("rowSums", pair)
    # In cbind(y, n - y) the successes cancel, so they need not be known.
    successes <- if (is.call(pair) && length(pair) == 3L && is.name(pair[[2L]])) as.character(pair[[2L]])
    if (any(successes %in% all.vars(pair[-2L]))) {
      expression <- do.call(substitute, list(pair[[3L]], stats::setNames(list(0), successes)))
    }
  }
  round(known_values(rows, expression, function(x) x >= 0 & abs(x - round(x)) < 1e-6, "a number of trials"))
}

known_values <- function(rows, expression, is_valid, what) {
  response <- rows$response
  values <- if (rows$is_new) {
    evaluate_new(expression, rows$data, response)
  } else {
    evaluate(expression, rows$data, response$scope)
  }
  values <- if (length(values) == 1L) rep(values, length(rows$rows)) else at_data_rows(values, rows)
  bad <- if (is.numeric(values)) rows$rows[!(is.finite(values) & is_valid(values))] else rows$rows
  if (length(bad)) {
    abort("A new observation needs ", what, " in `", deparse1(expression), "`. See rows ", enumerate(bad), ".")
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
