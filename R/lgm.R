#' Fit a latent Gaussian model
#'
#' `lgm()` gives the posterior of a generalised linear model whose predictor may also hold random
#' effects, smooths, time series and spatial fields, by integrated nested Laplace approximations.
#'
#' Each response \eqn{y_i} depends on a predictor
#' \eqn{\eta_i = o_i + x_i^\top \beta + \sum_k f_k(i)}{eta_i = o_i + x_i' beta + sum_k f_k(i)}, with an
#' offset \eqn{o_i}. The coefficients \eqn{\beta} and the latent terms \eqn{f_k} are Gaussian, given a
#' few hyperparameters. [default_priors] lists the priors that apply where you give none.
#'
#' A row with a missing response adds no likelihood and is predicted. A row with a missing covariate,
#' index, offset, weight, `se`, `exposure` or stratum is left out, with a message, and its results are `NA`.
#'
#' @param formula A formula as for [glm()], to which latent terms such as `(1 | g)`, `rw2(x)` or
#'   `bym2(region, graph = g)` may be added. A dot stands for the columns that neither the response, a
#'   latent term, an offset nor the weights use. Or a named list of [observe()], for several responses.
#' @param data A data frame or list. What it lacks is looked for in the formula's environment.
#' @param family The likelihood: a family such as [poisson()], its name, or a `family_*()`.
#' @param ... Must be empty.
#' @param weights Multipliers of each row's log-likelihood, evaluated in `data`. With a proportion as
#'   the response of a binomial model, the numbers of trials.
#' @param subset The rows to use, evaluated in `data`. As in [glm()], results cover these rows only.
#' @param prior One [prior_normal()] for all coefficients but the intercept, or a list of them named by
#'   coefficient. Coefficients that are not named keep their default.
#' @param prior_intercept A [prior_normal()] for the intercept as the formula writes it.
#' @param control Settings from [lgm_control()].
#' @return An `lgm_fit`: plain data, which [saveRDS()] can store. See [tidy.lgm_fit()], [marginals()],
#'   [predict.lgm_fit()] and [lgm_methods]. Its `timings` are the seconds spent in R, in the engine, and
#'   on each kind of the engine's work, summed over threads; `factorisations` counts those of the
#'   precision matrix.
#' @examples
#' fit <- lgm(y ~ lbase + trt + (1 | subject), MASS::epil, poisson())
#' fit
#' tidy(fit)
#' @export
lgm <- function(formula, data = NULL, family = stats::gaussian(), ..., weights = NULL, subset = NULL,
                prior = NULL, prior_intercept = NULL, control = lgm_control()) {
  reject_fit_dots("lgm", ...)
  if (missing(formula)) abort("`formula` is missing. Give one such as `y ~ x + (1 | g)`.")
  if (!is.list(formula)) {
    observation <- new_observation(
      formula, data, family, substitute(weights), substitute(subset), prior, prior_intercept, parent.frame()
    )
    return(fit_observations(list(observation), control))
  }
  check_observations(formula)
  misplaced <- setdiff(names(match.call())[-1L], c("formula", "control"))
  if (length(misplaced)) {
    abort("With several responses, ", enumerate(backtick(misplaced)), " must be given in each `observe()`.")
  }
  fit_observations(formula, control)
}

# `start` has values for the search, named by hyper_label().
fit_observations <- function(observations, control, start = NULL) {
  if (!inherits(control, "lgm_control")) abort("`control` must come from `lgm_control()`.")
  started <- now()
  # The terms' own checks of size read the option.
  old <- options(lapwing.max_bytes = control$max_bytes)
  on.exit(options(old))
  model <- build_model(observations, control)
  walks <- anchorable_walks(model)
  fit <- fit_pilot(with_pilot_anchors(model, walks), control, start)
  if (!is.null(fit)) model <- with_fitted_anchors(model, walks, fit)
  while (!is.null(model)) {
    fit <- fit_model(model, control, start, fit)
    model <- without_blurring_anchors(model, walks, fit)
  }
  fit$timings <- c(r = now() - started - fit$timings[["engine"]], fit$timings)
  refuse_runaway(fit)
  warn_about_trust(fit)
  fit
}

# A quick fit that shows where anchors should be, if they are wanted. If it fails the model goes without.
fit_pilot <- function(model, control, start) {
  if (is.null(model)) return(NULL)
  control[c("strategy", "integration")] <- list("gaussian", "pilot")
  tryCatch(fit_model(model, control, start, NULL), lapwing_error = function(e) NULL)
}

# The work counted includes that of an `earlier` fit.
fit_model <- function(model, control, start, earlier) {
  task <- list(model = engine_model(model), control = control[c("strategy", "integration", "max_bytes")])
  if (length(start)) task$control$start <- start[vapply(model$hypers, hyper_label, "")]
  started <- now()
  posterior <- run_on_model(model, "fit", task, control)
  work <- posterior$timings
  timings <- c(engine = now() - started, stats::setNames(work$seconds, work$work))
  structure(class = "lgm_fit", list(
    format_version = 1L, model = without_matrices(model), control = control, posterior = posterior,
    timings = timings + (earlier$timings %||% 0),
    factorisations = sum(work$calls[work$work == "factorisation"], earlier$factorisations)
  ))
}

now <- function() as.numeric(Sys.time())

check_fit <- function(fit) {
  if (!inherits(fit, "lgm_fit")) abort("`fit` must come from `lgm()`.")
  if (!identical(fit$format_version, 1L)) {
    abort("This fit was saved by a version of lapwing with another format. Fit the model again.")
  }
}
