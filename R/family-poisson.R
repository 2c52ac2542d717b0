#' Counts
#'
#' The mean is \eqn{\mu = e^\eta}. The Poisson variance is \eqn{\mu}, and the negative binomial one
#' \eqn{\mu + \mu^2 / \mathrm{size}}. A count's time or area at risk goes in the formula, as
#' `offset(log(area))`.
#' @param zero_inflation The probability \eqn{p} of an extra zero: a prior, such as
#'   `prior_beta(1, 1)`, or a number. The probability of \eqn{y} is then
#'   \eqn{p [y = 0] + (1 - p) f(y)}.
#' @param size A prior or a number. The default is `prior_lognormal(1, 2)`.
#' @param link `"log"`.
#' @param exposure For point patterns: a column \eqn{E \ge 0} of the data. Each row then adds
#'   \eqn{y \eta - E e^\eta} to the log-likelihood of a Poisson process, and the mean is the rate
#'   \eqn{e^\eta}. Unlike an offset's, this exposure may be 0.
#' @inherit family_gaussian return
#' @seealso [family_hurdle()], [families]
#' @export
#' @examples
#' lgm(count ~ spray, InsectSprays, family_poisson(zero_inflation = prior_beta(1, 1)))
#' lgm(breaks ~ wool + tension, warpbreaks, family_negbinomial())
family_poisson <- function(zero_inflation = 0, link = "log", exposure = NULL) {
  variables <- list(exposure = substitute(exposure))
  with_zero_inflation(new_family("poisson", bind_poisson, "log", link, variables = variables), zero_inflation)
}

#' @rdname family_poisson
#' @export
family_negbinomial <- function(size = NULL, zero_inflation = 0, link = "log") {
  family <- new_family("negbinomial", bind_negbinomial, "log", link, list(size = size))
  with_zero_inflation(family, zero_inflation)
}

bind_poisson <- function(family, response) {
  y <- as_counts(
    numeric_response(family, response), response,
    response_of(family), " must be whole numbers from 0. For a rate, model the count with an `offset()`."
  )
  events <- max(sum(y, na.rm = TRUE), 0.5)
  exposure <- known_column(response, "exposure", allow_zero = TRUE)
  if (is.null(exposure)) return(list(columns = list(y), centre = log(events / sum(!response$missing))))
  list(
    columns = list(y, exposure), y = replace(y / exposure, which(exposure == 0), NA),
    centre = log(events / sum(exposure[!response$missing]))
  )
}

bind_negbinomial <- function(family, response) {
  bound <- bind_poisson(family, response)
  seen <- without_missing(bound$columns[[1]])
  size <- mean(seen)^2 / max(stats::var(seen) - mean(seen), 0)
  c(bound, list(hypers = list(own_hyper(family, "size", prior_lognormal(1, 2), start_within(size, 0.5, 20)))))
}
