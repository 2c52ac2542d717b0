#' Posterior of the predictor
#'
#' @param object A fit from [lgm()].
#' @param newdata Must be `NULL`: the rows are those of the fit's data. Give a row a missing response to
#'   have it predicted.
#' @param type `"link"`, the linear predictor. For a Cox model it leaves out the term `baseline`.
#' @param ... Must be empty.
#' @param offset Whether to include the offset.
#' @param response With several responses, the name of one.
#' @param conf.level The probability of the equal-tailed credible interval.
#' @return A data frame with the summary columns of [tidy.lgm_fit()] and one row for each row of the data,
#'   `NA` for those that were left out.
#' @examples
#' cars$dist[1] <- NA
#' head(predict(lgm(dist ~ speed, cars)))
#' @export
predict.lgm_fit <- function(object, newdata = NULL, type = "link", ..., offset = TRUE, response = NULL,
                            conf.level = 0.95) { # nolint
  reject_dots("predict", ...)
  check_fit(object)
  if (!is.null(newdata)) abort("`newdata` must be NULL. Add the rows to the data with a missing response.")
  check_option(type, "type", "link")
  check_switch(offset, "offset")
  response <- choose_response(object$model, response)
  summary <- summarise_predictors(object, response, interval_probabilities(conf.level))
  if (offset && !is.null(response$offset)) {
    located <- names(summary) != "std.error"
    summary[located] <- lapply(summary[located], `+`, response$offset)
  }
  list2DF(lapply(summary, by_user_row, response))
}

# The engine's targets for a response's rows in use.
predictor_targets <- function(fit, response) {
  fit$posterior$row_targets[design_layout(fit$model)$responses[[response$name %||% 1L]]$predictors]
}

# Rows with the same predictor are summarised once.
summarise_predictors <- function(fit, response, probabilities) {
  targets <- predictor_targets(fit, response)
  present <- tabulate(targets) > 0L
  if (sum(present) == length(targets)) return(summarise_targets(fit, targets, probabilities))
  lapply(summarise_targets(fit, which(present), probabilities), `[`, cumsum(present)[targets])
}

# Values at the rows in use, lined up with the user's rows.
by_user_row <- function(values, response) {
  if (length(values) == response$size) return(values)
  replace(rep(NA_real_, response$size), response$rows, values)
}
