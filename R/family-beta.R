#' Responses between 0 and 1
#'
#' A beta response with mean \eqn{\mu}, the inverse link of \eqn{\eta}, and variance
#' \eqn{\mu (1 - \mu) / (1 + \mathrm{precision})}.
#' @inheritParams family_binomial
#' @inherit family_gaussian return seealso
#' @export
#' @examples
#' lgm(Agriculture / 100 ~ Examination, swiss, family_beta())
family_beta <- function(precision = NULL, link = "logit") {
  new_family("beta", bind_beta, probability_links, link, list(precision = precision))
}

bind_beta <- function(family, response) {
  y <- numeric_response(family, response)
  refuse_responses(
    response, y <= 0 | y >= 1,
    response_of(family), " must lie strictly between 0 and 1. For successes in trials use `binomial()`."
  )
  list(
    columns = list(fill_missing(y, 0.5)), y = y, hypers = list(own_precision(family, y)),
    centre = apply_link(family, mean(y, na.rm = TRUE))
  )
}
