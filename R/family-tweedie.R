#' Positive responses with exact zeros
#'
#' A Tweedie response is the sum of a Poisson number of gamma amounts, as are catches, claims and
#' rainfall. Its mean is \eqn{\mu = e^\eta} and its variance
#' \eqn{\mathrm{dispersion} \cdot \mu^{\mathrm{power}}}.
#' @param power Between 1 and 2: a prior or a number. The default is `prior_beta(2, 2)` on that range.
#' @param dispersion A prior or a number. Its unit is the response's to the power 2 - `power`. The
#'   default is `prior_lognormal((2 - p) * log(mean(y)), 3)`, where `p` is `power` if that is fixed,
#'   and otherwise 1.5.
#' @inherit family_gaussian return seealso
#' @export
#' @examples
#' set.seed(1)
#' hauls <- data.frame(depth = runif(200))
#' hauls$kg <- rgamma(200, shape = 2 * rpois(200, exp(hauls$depth)))
#' lgm(kg ~ depth, hauls, family_tweedie())
family_tweedie <- function(power = NULL, dispersion = NULL) {
  new_family("tweedie", bind_tweedie, "log", hypers = list(power = power, dispersion = dispersion))
}

bind_tweedie <- function(family, response) {
  y <- numeric_response(family, response)
  refuse_responses(response, y < 0, response_of(family), " cannot be negative.")
  seen <- without_missing(y)
  typical <- if (any(seen > 0)) mean(seen) else 1
  power <- own_hyper(family, "power", prior_beta(2, 2), start = 1.5, lower = 1, upper = 2)
  unit <- typical^(2 - power$start)
  start <- unit * start_within(stats::var(seen / typical), 0.01, 10)
  dispersion <- own_hyper(family, "dispersion", prior_lognormal(log(unit), 3), start)
  list(columns = list(y), hypers = list(power, dispersion), centre = log(typical))
}
