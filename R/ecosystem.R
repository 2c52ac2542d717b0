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
#' emmeans sees the fixed effects alone, with latent terms and offsets at zero. It takes their posterior as
#' Gaussian, unless it is given `ndraws`. Its functions and those of marginaleffects take `response`.
#'
#' marginaleffects must be told of the class, by `options(marginaleffects_model_classes = "lgm_fit")`. It
#' compares predictions from separate calls, so these all start from one `seed`, which like `ndraws` and
#' `terms` may be given to its functions. Its `type` is `"response"`, `"link"` or `"predictive"`. With
#' several responses it needs `newdata` and `variables`. Make the index of a random effect a factor, or it
#' takes slopes in that too.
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

#' @exportS3Method emmeans::recover_data
recover_data.lgm_fit <- function(object, data = NULL, response = NULL, ...) {
  rows <- prediction_rows(object, response)
  response <- rows$response
  terms <- response$fixed$terms
  environment(terms) <- response$scope
  attr(terms, "predvars") <- as.call(c(quote(list), unname(response$parts[[1L]]$variables)))
  if (is.null(data)) {
    values <- lapply(stats::setNames(nm = all.vars(terms)), function(name) {
      evaluate(as.name(name), rows$data, response$scope)
    })
    # Anything shorter than the data is a setting, such as the degree of a polynomial.
    is_column <- vapply(values, NROW, 0L) >= max(rows$selected, rows$size)
    data <- lapply(
      values[is_column], function(value) take_rows(at_data_rows(value, rows), response$informative)
    )
    data <- structure(data, class = "data.frame", row.names = seq_along(response$informative))
    settings <- names(values)[!is_column]
  } else {
    settings <- setdiff(all.vars(terms), names(data))
  }
  call <- call("lgm", formula = response$observation$formula)
  emmeans::recover_data(call, terms, NULL, data = droplevels(data), params = settings)
}

#' @exportS3Method emmeans::emm_basis
emm_basis.lgm_fit <- function(object, trms, xlev, grid, response = NULL, ndraws = NULL, ...) {
  response <- choose_response(object$model, response)
  values <- lapply(response$parts[[1L]]$variables, evaluate, grid, response$scope, nrow(grid))
  names <- coefficient_names(response)
  family <- response$observation$family
  basis <- list(
    X = fixed_matrix(response$fixed, values, nrow(grid)), bhat = coef(object)[names], nbasis = matrix(NA),
    V = vcov(object)[names, names, drop = FALSE], dffun = function(k, dfargs) Inf, dfargs = list(),
    misc = emmeans::.std.link.labels(list(family = family$name, link = family$link), list())
  )
  if (!is.null(ndraws)) basis$post.beta <- lgm_draws(object, ndraws, "fixed")[, names, drop = FALSE]
  basis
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
