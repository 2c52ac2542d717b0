#' The priors of a fit
#'
#' Lists every prior in force, defaults included. This is also a method for the generic of rstantools,
#' to which it passes other objects on.
#'
#' @param object A fit from [lgm()].
#' @param ... Must be empty.
#' @return A data frame with `effect`, `term` and `level` as in [tidy.lgm_fit()], the `prior` as text, and
#'   whether it is the `default`. The default priors of coefficients are joint, and shown by their
#'   marginals: see [default_priors].
#' @examples
#' prior_summary(lgm(weight ~ Time + (1 | Chick), ChickWeight, prior = prior_normal(0, 10)))
#' @export
prior_summary <- function(object, ...) {
  if (inherits(object, "lgm_fit")) return(prior_summary.lgm_fit(object, ...))
  rstantools::prior_summary(object, ...)
}

#' @rawNamespace S3method(rstantools::prior_summary, lgm_fit)
prior_summary.lgm_fit <- function(object, ...) { # nolint
  reject_dots("prior_summary", ...)
  check_fit(object)
  hypers <- object$model$hypers
  describe <- function(hyper) {
    if (is.null(hyper$prior)) paste("fixed at", format(hyper$start, digits = 4L)) else format(hyper$prior)
  }
  hyper_rows <- hyper_table(
    hypers, prior = vapply(hypers, describe, ""), default = vapply(hypers, `[[`, NA, "is_default")
  )
  centred <- unlist(lapply(object$model$blocks, centred_hypers))
  hyper_rows$prior[centred] <- paste(hyper_rows$prior[centred], "at the covariates' means")
  list2DF(stack_tables(c(lapply(object$model$responses, coefficient_priors), list(hyper_rows))))
}

coefficient_priors <- function(response) {
  priors <- response$fixed$priors
  text <- vapply(seq_along(priors$sd), function(k) format(prior_normal(priors$mean[k], priors$sd[k])), "")
  centred <- is_prior_centred(response)
  text[centred] <- paste(text[centred], "at the covariates' means")
  terms <- coefficient_names(response)
  new_quantities("fixed", terms, NA_character_, prior = text, default = priors$is_default)
}

# The intercept's default prior is for the predictor at the covariates' means.
is_prior_centred <- function(response) {
  names <- response$fixed$names
  response$fixed$priors$is_default & names == "(Intercept)" & length(names) > 1L
}

# So are the default priors of a random intercept's sd and of its correlations with the slopes.
centred_hypers <- function(block) {
  slopes <- length(block$sides$scale$centres)
  if (slopes > 0L) block$hyper_index[c(1L, slopes + 1L + seq_len(slopes))]
}
