#' Positive responses
#'
#' A gamma response has mean \eqn{\mu = e^\eta} and variance \eqn{\mu^2 / \mathrm{shape}}.
#' @param shape A prior or a number. The default is `prior_lognormal(1, 2.5)`.
#' @inheritParams family_poisson
#' @inherit family_gaussian return
#' @seealso [family_lognormal()], [family_tweedie()], [families]
#' @export
#' @examples
#' lgm(Volume ~ log(Girth) + log(Height), trees, family_gamma())
family_gamma <- function(shape = NULL, link = "log") {
  new_family("gamma", bind_gamma, "log", link, list(shape = shape))
}

bind_gamma <- function(family, response) {
  y <- numeric_response(family, response)
  refuse_responses(response, y <= 0, response_of(family), " must be positive; `family_tweedie()` allows 0.")
  seen <- without_missing(y)
  shape <- start_within(1 / stats::var(seen / mean(seen)), 0.3, 1e4)
  list(
    columns = list(y), hypers = list(own_hyper(family, "shape", prior_lognormal(1, 2.5), shape)),
    centre = log(mean(seen))
  )
}
