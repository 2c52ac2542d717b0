#' A fit in other packages
#'
#' These methods are registered when their package is loaded.
#'
#' | package | what works | it rests on |
#' |---|---|---|
#' | posterior | `as_draws_df()` and its kin, `summarise_draws()` | [lgm_draws()] |
#' | loo | `loo()`, `waic()` | [log_lik()] |
#' | bayesplot | `pp_check()` | [posterior_predict()] |
#' | emmeans | `emmeans()`, `emtrends()` and all that follows | `coef()` and `vcov()` |
#' | marginaleffects | `predictions()`, `comparisons()`, `slopes()` and their averages | [posterior_epred()] |
#'
#' emmeans sees the population-level predictor: the fixed effects, the offset, and walks without a `group`
#' (`rw1()`, `rw2()`, `rw2d()`), whose indices join the reference grid. Other latent terms are at zero, and
#' `offset = 0` gives rates. It takes the posterior as Gaussian, unless it is given `ndraws`. Its functions
#' and those of marginaleffects take `response`.
#'
#' Loading lapwing adds its class to the option `marginaleffects_model_classes`. marginaleffects compares
#' predictions from separate calls, so these all start from one `seed`, which like `ndraws` and `terms` may be
#' given to its functions. Its `type` is `"response"`, `"link"` or `"predictive"`. With several responses it
#' needs `newdata` and `variables`. Make the index of a random effect a factor, or it takes its slope too.
#' @param x,object A fit from [lgm()].
#' @param ... For `loo()`, `waic()` and `pp_check()`, passed on to that package.
#' @param ndraws The number of draws.
#' @param response With several responses, the name of one.
#' @param fun One of bayesplot's `ppc_*()` functions, or its name without that prefix.
#' @param prior Whether to check the prior predictive distribution.
#' @return What the package's own methods return.
#' @examplesIf requireNamespace("emmeans", quietly = TRUE) && requireNamespace("loo", quietly = TRUE)
#' fit <- lgm(breaks ~ wool + tension, warpbreaks, family_negbinomial())
#' emmeans::emmeans(fit, "tension", type = "response")
#' loo::loo(fit)
#' @name lgm_ecosystem
NULL

# lintr does not know the generics of packages that are only suggested.
# nolint start: object_name_linter.

#' @exportS3Method posterior::as_draws
as_draws.lgm_fit <- function(x, ...) posterior::as_draws_matrix(lgm_draws(x, ...))

#' @exportS3Method posterior::as_draws_matrix
as_draws_matrix.lgm_fit <- function(x, ...) as_draws.lgm_fit(x, ...)

#' @exportS3Method posterior::as_draws_df
as_draws_df.lgm_fit <- function(x, ...) posterior::as_draws_df(as_draws.lgm_fit(x, ...))

#' @exportS3Method posterior::as_draws_array
as_draws_array.lgm_fit <- function(x, ...) posterior::as_draws_array(as_draws.lgm_fit(x, ...))

#' @exportS3Method posterior::as_draws_list
as_draws_list.lgm_fit <- function(x, ...) posterior::as_draws_list(as_draws.lgm_fit(x, ...))

#' @exportS3Method posterior::as_draws_rvars
as_draws_rvars.lgm_fit <- function(x, ...) posterior::as_draws_rvars(as_draws.lgm_fit(x, ...))

#' @rdname lgm_ecosystem
#' @method loo lgm_fit
#' @rawNamespace S3method(loo::loo, lgm_fit)
loo.lgm_fit <- function(x, ..., ndraws = 4000, response = NULL) {
  draws <- log_lik.lgm_fit(x, ndraws = ndraws, response = response)
  loo::loo(draws, r_eff = rep(1, ncol(draws)), ...)
}

#' @rdname lgm_ecosystem
#' @method waic lgm_fit
#' @rawNamespace S3method(loo::waic, lgm_fit)
waic.lgm_fit <- function(x, ..., ndraws = 4000, response = NULL) {
  loo::waic(log_lik.lgm_fit(x, ndraws = ndraws, response = response), ...)
}

#' @rdname lgm_ecosystem
#' @method pp_check lgm_fit
#' @rawNamespace S3method(bayesplot::pp_check, lgm_fit)
pp_check.lgm_fit <- function(object, fun = "dens_overlay", ..., ndraws = 50, response = NULL, prior = FALSE) {
  rows <- prediction_rows(object, response)
  response <- rows$response
  seen <- response$informative
  columns <- lapply(response$observed$columns, `[`, seen)
  if (is_survival(response) && missing(fun) && any(columns[[2L]] != 1)) {
    abort("Censored times are not comparable with new ones. Use `fun = \"km_overlay\"`, with its `status_y`.")
  }
  if (!is.function(fun)) {
    check_option(fun, "fun", sub("^ppc_", "", bayesplot::available_ppc()))
    fun <- getExportedValue("bayesplot", paste0("ppc_", fun))
  }
  fun(columns[[1L]], draw_rows(object, rows, "predictive", ndraws, prior)[, seen, drop = FALSE], ...)
}

#' @exportS3Method marginaleffects::get_predict
get_predict.lgm_fit <- function(model, newdata = NULL, type = "response", ndraws = 1000, terms = NULL,
                                response = NULL, seed = 1, ...) {
  type <- type %||% "response"
  check_option(type, "type", c("response", "link", "predictive"))
  draw <- row_draws_method("get_predict", type)
  draws <- with_seed(seed, draw(model, newdata, ndraws = ndraws, terms = terms, response = response))
  table <- list2DF(list(rowid = newdata[["rowid"]] %||% seq_len(ncol(draws)), estimate = colMeans(draws)))
  structure(table, posterior_draws = t(draws))
}

# marginaleffects finds a model's data through insight.
#' @exportS3Method insight::get_data
get_data.lgm_fit <- function(x, ...) {
  if (length(x$model$responses) > 1L) return(NULL)
  rows <- prediction_rows(x, NULL)
  if (is.data.frame(rows$data)) at_data_rows(as.data.frame(rows$data), rows) else model.frame(x)
}

#' @exportS3Method marginaleffects::get_coef
get_coef.lgm_fit <- function(model, ...) coef(model)

# The draws carry the uncertainty.
#' @exportS3Method marginaleffects::get_vcov
get_vcov.lgm_fit <- function(model, ...) NULL

# nolint end

# marginaleffects accepts only the classes that it knows and those in this option.
.onLoad <- function(libname, pkgname) {
  options(marginaleffects_model_classes = union(getOption("marginaleffects_model_classes"), "lgm_fit"))
}
