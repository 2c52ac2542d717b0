#' Contrasts and other derived quantities
#'
#' `lgm_contrast()` gives the posterior of linear combinations of the coefficients and of the values of latent
#' terms, without simulation. `lgm_derive()` gives that of any function of the fit's quantities, from
#' [lgm_draws()].
#' @param fit A fit from [lgm()].
#' @param ... One argument for each quantity, whose name labels it.
#'
#'   For `lgm_contrast()`, a vector of weights, or a matrix with a row for each combination. Weights are
#'   named by coefficient, or as `term[level]`.
#'
#'   For `lgm_derive()`, an expression in the `term`s of [tidy.lgm_fit()], in backticks where they need them.
#'   Each stands for a vector of draws or, if it has levels, a matrix with a named column for each. The
#'   expression must give such a vector or matrix, and may use those before it.
#' @param conf.level The probability of the equal-tailed credible interval.
#' @param above A threshold, or one for each row of the result. The column `exceedance` is then the
#'   probability of a greater value.
#' @param ndraws The number of draws.
#' @return A data frame with `term`, `level` and the summary columns of [tidy.lgm_fit()].
#' @seealso [marginal()] for a contrast's whole distribution, [predict.lgm_fit()] for totals over rows
#' @examples
#' fit <- lgm(weight ~ Time + Diet + (1 | Chick), ChickWeight)
#' lgm_contrast(fit,
#'   diets = c(Diet3 = 1, Diet2 = -1),
#'   chicks = c("iid(Chick)[1]" = 1, "iid(Chick)[2]" = -1)
#' )
#' lgm_derive(fit,
#'   icc = `iid(Chick).sd`^2 / (`iid(Chick).sd`^2 + gaussian.sd^2),
#'   best = apply(`iid(Chick)`, 1, max)
#' )
#' @export
lgm_contrast <- function(fit, ..., conf.level = 0.95, above = NULL) { # nolint
  check_fit(fit)
  combinations <- lapply(check_labelled(list(...), "lgm_contrast"), as_weights)
  table <- derived_labels(lapply(combinations, t))
  request <- list(
    probabilities = interval_probabilities(conf.level), above = checked_above(above, length(table$term))
  )
  posterior <- combination_marginals(fit, combinations)
  list2DF(c(table, summarise_link(fit, posterior, posterior$targets, NULL, request)))
}

check_labelled <- function(arguments, caller) {
  if (length(arguments) == 0L || is.null(names(arguments)) || !all(nzchar(names(arguments)))) {
    abort("`", caller, "()` needs one or more quantities, each with a name, as in `difference = ...`.")
  }
  arguments
}

as_weights <- function(weights) {
  if (is.numeric(weights) && is.null(dim(weights))) weights <- t(weights)
  if (!is.numeric(weights) || !is.matrix(weights) || is.null(colnames(weights)) || !all(is.finite(weights))) {
    abort("Weights must be finite numbers named by coefficient or `term[level]`, as in `c(a = 1, b = -1)`.")
  }
  weights
}

# The `term` and `level` of the columns of named matrices.
derived_labels <- function(values) {
  levels <- lapply(values, function(x) colnames(x) %||% if (ncol(x) == 1L) NA else seq_len(ncol(x)))
  list(term = rep(names(values), lengths(levels)), level = as.character(unlist(levels)))
}

combination_marginals <- function(fit, combinations) {
  quantities <- latent_quantities(fit, c("fixed", "random"))
  labels <- row_labels(quantities)
  weights <- Reduce(sparse_rbind, lapply(combinations, function(weights) {
    columns <- match(colnames(weights), labels)
    if (anyNA(columns)) {
      unknown <- enumerate(backtick(colnames(weights)[is.na(columns)]))
      abort(
        "The fit has no coefficient or latent value ", unknown, ". It has ", enumerate(backtick(labels), 10L),
        "."
      )
    }
    sparse_product(as_sparse(weights), sparse_indicator(columns, length(labels)))
  }))
  new_marginals(fit, fit$model, design_product(weights, quantities$design))
}

#' @rdname lgm_contrast
#' @export
lgm_derive <- function(fit, ..., conf.level = 0.95, above = NULL, ndraws = 4000) { # nolint
  check_fit(fit)
  expressions <- check_labelled(as.list(substitute(list(...)))[-1L], "lgm_derive")
  request <- list(probabilities = interval_probabilities(conf.level))
  has_random <- any(block_labels(fit$model$blocks) %in% all.vars(as.expression(expressions)))
  scope <- list()
  for (effect in draw_effects(fit, ndraws, c("fixed", "hyper", if (has_random) "random"), FALSE)) {
    for (term in unique(effect$term)) {
      at <- effect$term == term
      draws <- structure(effect$draws[, at, drop = FALSE], dimnames = list(NULL, effect$level[at]))
      scope[[term]] <- if (anyNA(effect$level[at])) draws[, 1L] else draws
    }
  }
  values <- list()
  for (name in names(expressions)) {
    value <- scope[[name]] <- look_up(expressions[[name]], scope, parent.frame())
    if (!(is.numeric(value) || is.logical(value)) || NROW(value) != ndraws || length(dim(value)) > 2L) {
      abort("`", name, "` must give a number for each draw, or a matrix with a row for each.")
    }
    values[[name]] <- as.matrix(value) + 0
  }
  table <- derived_labels(values)
  request$above <- checked_above(above, length(table$term))
  list2DF(c(table, summarise_draws(unname(do.call(cbind, unname(values))), request)))
}

#' @rdname lgm_methods
#' @importFrom stats vcov
#' @export
vcov.lgm_fit <- function(object, ...) {
  reject_dots("vcov", ...)
  table <- tidy(object, "fixed")
  size <- nrow(table)
  if (size == 0L) return(matrix(0, 0L, 0L))
  covariance <- design_covariance(object, object$model, latent_quantities(object, "fixed")$design)
  # The marginals' sds have corrections that the Gaussian approximations lack.
  factors <- table$std.error / sqrt(diag(covariance))
  structure(covariance * tcrossprod(factors), dimnames = list(table$term, table$term))
}

design_covariance <- function(fit, model, design) {
  matrix(run_on_model(model, "covariance", revisit_task(fit, model, design), fit$control), design$rows)
}
