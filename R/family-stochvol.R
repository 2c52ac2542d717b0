#' Stochastic volatility
#'
#' The response has mean 0 and variance \eqn{e^\eta}: \eqn{y = e^{\eta / 2} \epsilon}. In
#' `family_stochvol()` \eqn{\epsilon} is standard normal. In `family_stochvol_t()` it is Student's t,
#' scaled to variance 1. Predict on the link scale for the log variance.
#' @inheritParams family_student
#' @inherit family_gaussian return seealso
#' @export
#' @examples
#' dax <- data.frame(day = 1:300, change = 100 * diff(log(EuStockMarkets[1:301, "DAX"])))
#' lgm(change - mean(change) ~ ar1(day), dax, family_stochvol_t(df = 5))
family_stochvol <- function() new_family("stochvol", bind_stochvol, "log")

#' @rdname family_stochvol
#' @export
family_stochvol_t <- function(df = NULL) {
  new_family("stochvol_t", bind_stochvol, "log", hypers = list(df = df))
}

bind_stochvol <- function(family, response) {
  y <- numeric_response(family, response)
  list(
    columns = list(y), hypers = if (family$name == "stochvol_t") list(own_df(family)) else list(),
    centre = log(mean(y^2, na.rm = TRUE))
  )
}
