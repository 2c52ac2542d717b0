#' Draws of predictors, responses and log-likelihoods
#'
#' These are joint draws, made as in [lgm_draws()]. After the same [set.seed()] all of them rest on the same
#' draws of the fit's quantities. They are also methods for the
#' generics of rstantools, and pass other objects on to those.
#' @inheritParams predict.lgm_fit
#' @param ndraws,nsim The number of draws.
#' @param prior Whether to draw from the prior, for a prior predictive check.
#' @param seed A seed for these draws alone, as in [stats::simulate()].
#' @param ... For `simulate()`, passed on to `posterior_predict()`. Otherwise it must be empty.
#' @return A matrix with a row for each draw and a column for each row of the data, `NA` where that is
#'   incomplete: `posterior_linpred()` for the `type` `"link"` of [predict.lgm_fit()], `posterior_epred()`
#'   for `"response"` and `posterior_predict()` for `"predictive"`. `simulate()` gives the last as a data
#'   frame with a column for each draw.
#'
#'   `log_lik()` has a column for each row with an observation and a positive weight: its log density times
#'   that weight. With several responses and no `response`, it has those of all, one after another.
#' @examples
#' fit <- lgm(count ~ spray, InsectSprays, poisson())
#' replicates <- posterior_predict(fit)
#' mean(apply(replicates, 1, max) >= max(InsectSprays$count))
#' head(simulate(fit, 3, seed = 1))
#' @export
posterior_predict <- function(object, ...) dispatch_draws("posterior_predict", object, ...)

#' @rdname posterior_predict
#' @export
posterior_epred <- function(object, ...) dispatch_draws("posterior_epred", object, ...)

#' @rdname posterior_predict
#' @export
posterior_linpred <- function(object, ...) dispatch_draws("posterior_linpred", object, ...)

#' @rdname posterior_predict
#' @export
log_lik <- function(object, ...) dispatch_draws("log_lik", object, ...)

dispatch_draws <- function(.name, object, ...) {
  if (inherits(object, "lgm_fit")) return(get(paste0(.name, ".lgm_fit"), topenv())(object, ...))
  if (!requireNamespace("rstantools", quietly = TRUE)) abort("`object` must come from `lgm()`.")
  getExportedValue("rstantools", .name)(object, ...)
}

row_draws_method <- function(name, type) {
  function(object, newdata = NULL, ..., ndraws = 1000, terms = NULL, offset = TRUE, response = NULL,
           prior = FALSE) {
    reject_dots(name, ...)
    rows <- prediction_rows(object, response, newdata, terms, offset)
    draws <- draw_rows(object, rows, type, ndraws, prior)
    if (ncol(draws) == rows$size) draws else draws[, match(seq_len(rows$size), rows$rows), drop = FALSE]
  }
}

#' @rdname posterior_predict
#' @method posterior_predict lgm_fit
#' @rawNamespace S3method(rstantools::posterior_predict, lgm_fit)
posterior_predict.lgm_fit <- row_draws_method("posterior_predict", "predictive") # nolint

#' @rdname posterior_predict
#' @method posterior_epred lgm_fit
#' @rawNamespace S3method(rstantools::posterior_epred, lgm_fit)
posterior_epred.lgm_fit <- row_draws_method("posterior_epred", "response") # nolint

#' @rdname posterior_predict
#' @method posterior_linpred lgm_fit
#' @rawNamespace S3method(rstantools::posterior_linpred, lgm_fit)
posterior_linpred.lgm_fit <- row_draws_method("posterior_linpred", "link") # nolint

# Draws for the rows in use, or for the sparse matrix `totals` times them.
draw_rows <- function(fit, rows, type, ndraws, prior = FALSE, totals = NULL,
                      columns = family_columns(rows, type)) {
  plan <- family_plan(fit, ndraws, prior)
  if (length(rows$rows) == 0L) return(matrix(0, ndraws, totals$dim[1L] %||% 0L))
  if (!prior) rows$model <- separate_new_nodes(rows$model, fit)
  what <- if (type == "response") "mean" else "sample"
  outcome <- if (type != "link") family_outcome(rows$response, columns, what)
  run_draws(
    fit, rows$model, plan, rows_design(rows), offset = rows$offset, outcome = outcome, totals = totals
  )
}

family_outcome <- function(response, columns, what) {
  list(
    family = response$observed$task, hypers = response$hyper_index, response = unname(columns), what = what
  )
}

# A field that was found at the mode alone suits no other values of a family's hyperparameters.
family_plan <- function(fit, ndraws, prior = FALSE) {
  plan <- plan_draws(fit, ndraws, prior)
  if (!prior && length(fit$posterior$design$weights) == 1L) plan$hypers[] <- fit$posterior$design$values
  plan
}

#' @rdname posterior_predict
#' @method log_lik lgm_fit
#' @rawNamespace S3method(rstantools::log_lik, lgm_fit)
log_lik.lgm_fit <- function(object, newdata = NULL, ..., ndraws = 1000, response = NULL) { # nolint
  reject_dots("log_lik", ...)
  check_fit(object)
  plan <- family_plan(object, ndraws)
  if (!is.null(newdata)) return(new_log_lik(object, prediction_rows(object, response, newdata), plan))
  draws <- by_response(object, response, function(one) response_log_lik(object, object$model, one, plan))
  if (is.list(draws)) do.call(cbind, unname(draws)) else draws
}

response_log_lik <- function(fit, model, response, plan) {
  likelihood <- likelihood_rows(response)
  parts <- likelihood_parts(response, likelihood)
  origin <- match(likelihood$origin, response$informative)
  run_draws(
    fit, model, plan, rows_design(list(model = model, parts = parts, rows = origin)),
    offset = likelihood$offset,
    outcome = family_outcome(response, likelihood$columns, "log_density"),
    totals = group_sums(origin, length(response$informative), likelihood$weights %||% 1)
  )
}

# Binds the family to the new rows' observations, as the fit did to its own.
new_log_lik <- function(fit, rows, plan) {
  response <- rows$response
  observation <- response$observation
  value_of <- function(expression) rows_values(rows, expression)
  family <- observation$family
  family$breaks <- response$observed$breaks
  y <- value_of(observation$formula[[2L]])
  if (is.factor(response$y)) y <- as_response_levels(y, response$y)
  weights <- if (!is.null(response$weights)) value_of(observation$weights)
  observed <- bind_response(family, y, weights, lapply(family$variables, value_of), rows$rows)
  observed$task <- response$observed$task
  response[c("parts", "rows", "offset", "observed")] <- list(rows$parts, rows$rows, rows$offset, observed)
  response$informative <- which(!observed$missing & (observed$weights %||% 1) > 0)
  if (length(response$informative) == 0L) abort("No complete row of `newdata` has an observation.")
  for (k in seq_along(response$expansion_parts)) {
    response$expansion_parts[[k]][c("values", "data_rows")] <- list(observed$expansion$values[[k]], NULL)
  }
  response_log_lik(fit, separate_new_nodes(rows$model, fit), response, plan)
}

as_response_levels <- function(y, fitted) {
  coded <- factor(y, levels(fitted), ordered = is.ordered(fitted))
  unseen <- unique(y[is.na(coded) & !is.na(y)])
  if (length(unseen)) {
    abort("The response of `newdata` has levels that the fit's lacks: ", enumerate(unseen), ".")
  }
  coded
}

#' @rdname posterior_predict
#' @importFrom stats simulate
#' @export
simulate.lgm_fit <- function(object, nsim = 1, seed = NULL, ...) {
  if (!is.null(seed) && !is_number(seed)) abort("`seed` must be a number.")
  draw <- function() {
    state <- if (is.null(seed)) random_state() else structure(seed, kind = as.list(RNGkind()))
    draws <- posterior_predict.lgm_fit(object, ..., ndraws = nsim)
    columns <- lapply(stats::setNames(seq_len(nsim), paste0("sim_", seq_len(nsim))), function(k) draws[k, ])
    structure(list2DF(columns), seed = state)
  }
  if (is.null(seed)) draw() else with_seed(seed, draw())
}
