#' @rdname lgm_methods
#' @export
fitted.lgm_fit <- function(object, ..., response = NULL) {
  reject_dots("fitted", ...)
  by_response(object, response, function(response) by_user_row(mean_responses(object, response), response))
}

# The posterior mean of the mean response, at the rows in use.
mean_responses <- function(fit, response) {
  summarise_rows(fit, prediction_rows(fit, response$name), list(type = "response"))$estimate
}
