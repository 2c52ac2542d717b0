#' Families: models for the response
#'
#' The `family` of [lgm()] says how a response depends on its linear predictor \eqn{\eta}. It may be
#' one of the `family_*()` functions below, its name as a string (`"weibull"`), or one of
#' [gaussian()], [poisson()], [binomial()], `Gamma("log")` and `MASS::negative.binomial()`.
#'
#' | response | family | links |
#' |---|---|---|
#' | real | [family_gaussian()] | identity, log |
#' | real, with outliers | [family_student()] | identity |
#' | returns | [family_stochvol()], [family_stochvol_t()] | log variance |
#' | counts | [family_poisson()], [family_negbinomial()] | log |
#' | successes in trials | [family_binomial()], [family_betabinomial()] | logit, probit, cloglog |
#' | counts whose zeros differ | `zero_inflation`, [family_hurdle()], [family_truncated()] | the count's |
#' | positive | [family_gamma()], [family_lognormal()] | log |
#' | positive or zero | [family_tweedie()] | log |
#' | between 0 and 1 | [family_beta()] | logit, probit, cloglog |
#' | ordered categories | [family_ordinal()] | logit, probit, cloglog |
#' | survival times | [family_weibull()] and its kin, [family_cox()] | log |
#' | anything else | [family_custom()] | any |
#'
#' Each hyperparameter is an argument that takes a prior, or a number that fixes it. Left out, it
#' gets the default prior on its help page.
#'
#' The predictor is unbounded, so a link that would confine it (identity for counts, log for a
#' probability, the inverse link that [Gamma()] has by default) is an error.
#' @name families
#' @examples
#' family_negbinomial(size = prior_gamma(2, 0.5))
#' lgm(breaks ~ wool + tension, warpbreaks, "negbinomial")
NULL

# `bind(family, response)` checks a response and describes it; see bind_response(). `hypers` are the user's
# arguments, `variables` expressions to evaluate in the data, and `links` those that the family has.
new_family <- function(name, bind, links, link = links[1], hypers = list(), variables = list(), ...) {
  if (!is.character(link) || length(link) != 1L || !link %in% links) {
    abort(
      "The ", name, " family has no ", if (is.character(link)) backtick(link[1]) else "such", " link. Use ",
      paste0("`link = \"", links, "\"`", collapse = " or "), "."
    )
  }
  given <- function(x) x[!vapply(x, is.null, NA)]
  family <- list(name = name, link = link, hypers = given(hypers), variables = given(variables), bind = bind)
  structure(c(family, list(...)), class = "lgm_family")
}

#' @export
format.lgm_family <- function(x, ...) paste0(x$name, " (", x$link, " link)")

#' @export
print.lgm_family <- function(x, ...) {
  settings <- vapply(c(x$hypers, x$variables), function(value) toString(format(value)), "")
  writeLines(c(paste("Family:", format(x)), sprintf("  %s = %s", names(settings), settings)))
  invisible(x)
}

as_lgm_family <- function(x) {
  if (is.character(x) && length(x) == 1L) x <- family_named(x)
  if (is.function(x)) {
    x <- tryCatch(x(), error = function(error) {
      abort("`family` is a function that cannot be called without arguments: ", conditionMessage(error))
    })
  }
  if (inherits(x, "lgm_family")) return(x)
  if (!inherits(x, "family")) abort("`family` must be a family, such as `poisson()`; see `?families`.")
  if (is.environment(environment(x$variance)) && startsWith(x$family, "Negative Binomial(")) {
    size <- environment(x$variance)$.Theta
    if (is_number(size) && is.null(x$getTheta)) return(family_negbinomial(size, link = x$link))
  }
  switch(x$family,
    gaussian = family_gaussian(link = x$link),
    poisson = family_poisson(link = x$link),
    binomial = family_binomial(link = x$link),
    Gamma = family_gamma(link = x$link),
    quasipoisson = abort("`quasipoisson` has no likelihood. Use `family_negbinomial()`."),
    quasibinomial = abort("`quasibinomial` has no likelihood. Use `family_betabinomial()`."),
    abort("The family ", backtick(x$family), " is not one of lapwing's; see `?families`.")
  )
}

family_named <- function(name) {
  if (identical(name, "Gamma")) return(stats::Gamma)
  constructor <- paste0("family_", name)
  exported <- getNamespaceExports(topenv())
  if (!constructor %in% exported) {
    known <- sort(sub("family_", "", exported[startsWith(exported, "family_")]))
    abort("No family is called ", backtick(name), ". The names are ", toString(known), ".")
  }
  get(constructor, topenv())
}

# One of the family's own hyperparameters, from the user's argument of that name.
own_hyper <- function(family, name, default, start, lower = 0, upper = Inf) {
  new_hyper(name, family$hypers[[name]], default, lower, upper, start, owner = family$name)
}

own_sd <- function(family, scale, start = 0.7 * scale) {
  sd_hyper(family$hypers[["sd"]], scale, start = start, owner = family$name)
}

probability_links <- c("logit", "probit", "cloglog")

apply_link <- function(family, mean) stats::make.link(family$link)$linkfun(mean)

# The "log_density", "cdf" (a matrix of P(Y < y) and P(Y <= y)), "derivatives" (of orders 0 to 3), "mean" or
# "sample" of a bound response's rows. `eta` has the same number of values for each of `rows`, row after row.
evaluate_family <- function(observed, parameters, eta, what, rows = seq_along(observed$columns[[1]]),
                            seed = 0) {
  values <- engine("family", threads = 1L, list(
    family = observed$task, response = observed$columns, parameters = as.double(parameters),
    eta = as.double(eta), rows = rows, what = what, seed = seed
  ))
  width <- switch(what, cdf = 2L, derivatives = 4L)
  if (is.null(width)) values else matrix(values, ncol = width, byrow = TRUE)
}
