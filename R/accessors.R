#' Standard methods for a fit
#'
#' Point estimates are posterior means, and intervals are equal-tailed credible intervals. `fixef()` and
#' `ranef()` are also methods for nlme's generics, which lme4 shares, and pass other objects on to them.
#'
#' @param object,x,formula A fit from [lgm()].
#' @param parm Names or positions among the fixed effects and then the hyperparameters. By default, the
#'   fixed effects.
#' @param level The probability of the interval.
#' @param response With several responses, the name of one. Without it `nobs()` gives the total, and
#'   `formula()`, `family()`, `model.frame()` and `fitted()` a named list.
#' @param ... Must be empty.
#' @return
#' * `coef()`, `fixef()`: the fixed effects, as a named vector.
#' * `vcov()`: their posterior covariance matrix.
#' * `ranef()`: a list with a data frame for each latent term, as from `tidy(object, "random")`.
#' * `confint()`: a matrix of lower and upper limits.
#' * `fitted()`: the mean response of each row of the data, `NA` for those that were left out. It is
#'   the `estimate` of `predict(object, type = "response")`.
#' * `nobs()`: the number of rows that have a response and a positive weight.
#' * `model.frame()`: the response and variables at the rows in use.
#' @examples
#' fit <- lgm(weight ~ Time + (1 | Chick), ChickWeight)
#' coef(fit)
#' confint(fit, c("Time", "gaussian.sd"), level = 0.9)
#' head(ranef(fit)[["iid(Chick)"]])
#' @importFrom stats coef confint family formula model.frame nobs predict update
#' @name lgm_methods
NULL

#' @rdname lgm_methods
#' @export
coef.lgm_fit <- function(object, ...) {
  reject_dots("coef", ...)
  table <- tidy(object, "fixed")
  stats::setNames(table$estimate, table$term)
}

#' @rdname lgm_methods
#' @export
fixef <- function(object, ...) {
  if (inherits(object, "lgm_fit")) fixef.lgm_fit(object, ...) else nlme::fixef(object, ...)
}

#' @rawNamespace S3method(nlme::fixef, lgm_fit)
fixef.lgm_fit <- function(object, ...) coef.lgm_fit(object, ...) # nolint: object_name_linter.

#' @rdname lgm_methods
#' @export
ranef <- function(object, ...) {
  if (inherits(object, "lgm_fit")) ranef.lgm_fit(object, ...) else nlme::ranef(object, ...)
}

#' @rawNamespace S3method(nlme::ranef, lgm_fit)
ranef.lgm_fit <- function(object, ...) { # nolint: object_name_linter.
  reject_dots("ranef", ...)
  table <- tidy(object, "random")
  rows <- split(seq_len(nrow(table)), factor(table$term, block_labels(object$model$blocks)))
  lapply(rows, function(rows) list2DF(lapply(table[-(1:2)], `[`, rows)))
}

#' @rdname lgm_methods
#' @export
confint.lgm_fit <- function(object, parm = NULL, level = 0.95, ...) {
  reject_dots("confint", ...)
  headings <- percent_labels(interval_probabilities(level, "level")[-2L], " ")
  table <- tidy(object, conf.level = level)
  limits <- cbind(table$conf.low, table$conf.high)
  dimnames(limits) <- list(row_labels(table), headings)
  if (is.numeric(parm)) parm <- rownames(limits)[parm]
  if (!is.null(parm)) check_option(parm, "parm", rownames(limits), several = TRUE)
  limits[parm %||% (table$effect == "fixed"), , drop = FALSE]
}

#' @rdname lgm_methods
#' @export
nobs.lgm_fit <- function(object, ..., response = NULL) {
  sum(unlist(by_response(object, response, function(response) length(response$informative))))
}

#' @rdname lgm_methods
#' @export
formula.lgm_fit <- function(x, ..., response = NULL) {
  by_response(x, response, function(response) response$observation$formula)
}

#' @rdname lgm_methods
#' @export
family.lgm_fit <- function(object, ..., response = NULL) {
  reject_dots("family", ...)
  by_response(object, response, function(response) response$observation$family)
}

#' @rdname lgm_methods
#' @export
model.frame.lgm_fit <- function(formula, ..., response = NULL) {
  reject_dots("model.frame", ...)
  by_response(formula, response, function(response) {
    y <- stats::setNames(list(response$y), expression_name(response$observation$formula[[2L]]))
    columns <- c(y, part_columns(response$parts))
    columns[["(offset)"]] <- response$offset
    columns[["(weights)"]] <- response$weights
    rows <- data_rows(response, seq_along(response$rows))
    if (anyDuplicated(rows)) rows <- make.unique(as.character(rows))
    structure(columns[!duplicated(names(columns))], class = "data.frame", row.names = rows)
  })
}
