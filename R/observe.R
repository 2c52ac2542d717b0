#' Several responses that share latent terms
#'
#' Give [lgm()] a named list of `observe()` to fit several responses at once, each with its own formula,
#' data, family, weights and priors. `shared()` in a formula ties them together.
#'
#' @section Sharing:
#' `shared(name, ..., scale = 1, effect)` adds to a predictor \eqn{s f(i)}, where \eqn{s} is `scale`, a
#' number or a prior, and \eqn{f} is what `name` stands for, evaluated on this response's data.
#'
#' | `name` | what is shared | `...` |
#' |---|---|---|
#' | a term's `name` | the term | its indices in order; `by` and its other variables by name |
#' | a response | its predictor, without offsets or a Cox baseline | variables to replace, as `t = mid` |
#' | a coefficient, as `"a.x"` | the coefficient | the covariate that it multiplies |
#'
#' What `...` leaves out is read from this response's data under the original name. A term's nodes cover
#' the index values of every response that uses it. If the indices are matrices, each row averages the
#' term over its columns, as for an area. `effect` picks one of a term's `effects`, such as
#' `"(Intercept)"`. `shared()` also works within one formula.
#'
#' @section Names:
#' What belongs to one response carries its name first: `biomass.depth`, `biomass.gamma.shape`,
#' `biomass.iid(site).sd`, `presence.field.scale`. A term with a `name` belongs to all, and keeps that name:
#' `field.sd`. A name that one formula shares a second time is numbered: `presence.field.2.scale`.
#'
#' @inheritParams lgm
#' @param formula A formula as for [lgm()], which may also hold `shared()`.
#' @return A description of one response, for [lgm()].
#' @aliases shared
#' @example inst/examples/joint.R
#' @export
observe <- function(formula, data = NULL, family = stats::gaussian(), ..., weights = NULL, subset = NULL,
                    prior = NULL, prior_intercept = NULL) {
  reject_fit_dots("observe", ...)
  new_observation(
    formula, data, family, substitute(weights), substitute(subset), prior, prior_intercept, parent.frame()
  )
}

# `weights` and `subset` are expressions, for the data and then `caller`.
new_observation <- function(formula, data, family, weights, subset, prior, prior_intercept, caller) {
  if (!inherits(formula, "formula") || length(formula) != 3L) {
    abort("`formula` must be a formula with a response, such as `y ~ x + (1 | g)`.")
  }
  if (inherits(data, c("family", "lgm_family")) || is.function(data)) {
    abort("`data` must be a data frame. It comes second, before `family`: `lgm(formula, data, family)`.")
  }
  if (!is.null(data) && !is.list(data)) abort("`data` must be a data frame or a list.")
  observation <- list(
    formula = formula, data = data, family = as_lgm_family(family), weights = weights, subset = subset,
    prior = prior, prior_intercept = prior_intercept, caller = caller
  )
  class(observation) <- "lgm_observation"
  observation
}

check_observations <- function(observations) {
  labels <- names(observations)
  named <- length(labels) > 0L && !anyNA(labels) && all(nzchar(labels)) && !anyDuplicated(labels)
  if (!named || !all(vapply(observations, inherits, NA, "lgm_observation"))) {
    abort(
      "`formula` must be a formula, or a list of `observe()` with a different name for each: ",
      "`list(a = observe(y ~ x, d), b = observe(z ~ x, e))`."
    )
  }
}

#' @export
print.lgm_observation <- function(x, ...) {
  cat("<response> ", deparse1(x$formula), "\nFamily: ", format(x$family), "\n", sep = "")
  invisible(x)
}
