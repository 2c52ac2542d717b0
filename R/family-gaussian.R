#' Gaussian responses
#'
#' \eqn{y \sim N(\mu, \mathrm{sd}^2)}, with \eqn{\mu = \eta} or \eqn{\mu = e^\eta}.
#'
#' With known standard errors, as in meta-analysis and small-area estimation, the variance is
#' \eqn{\mathrm{se}^2} and the family has no `sd`. Give `sd` as well for the variance
#' \eqn{\mathrm{se}^2 + \mathrm{sd}^2}.
#' @param sd The residual standard deviation: a prior or a number. The default is
#'   `prior_pc_sd(3 * sd(y), 0.05)`.
#' @param se Each row's known standard error: a column of the data, or an expression in its columns.
#' @param link `"identity"` or `"log"`.
#' @return A family for [lgm()].
#' @seealso [families]
#' @export
#' @examples
#' lgm(dist ~ speed, cars, family_gaussian(sd = prior_pc_sd(50, 0.01)))
#'
#' schools <- data.frame(
#'   effect = c(28, 8, -3, 7, -1, 1, 18, 12),
#'   se = c(15, 10, 16, 11, 9, 11, 10, 18)
#' )
#' lgm(effect ~ 1, schools, family_gaussian(se = se, sd = prior_normal(0, 10)))
family_gaussian <- function(sd = NULL, se = NULL, link = "identity") {
  new_family("gaussian", bind_gaussian, c("identity", "log"), link, list(sd = sd), list(se = substitute(se)))
}

bind_gaussian <- function(family, response) {
  y <- numeric_response(family, response)
  seen <- without_missing(y)
  sd <- family$hypers[["sd"]]
  has_no_sd <- is.null(sd) || (is_number(sd) && sd == 0)
  se <- known_column(response, "se", allow_zero = !has_no_sd)
  without_sd <- has_no_sd && !is.null(se)
  typical_se <- if (!is.null(se)) stats::median(se, na.rm = TRUE)
  spread <- max(spread_of(seen, c(typical_se, abs(seen[1]))), typical_se, na.rm = TRUE)
  is_identity <- family$link == "identity"
  list(
    columns = c(list(y), if (!is.null(se)) list(se)),
    hypers = if (without_sd) list() else list(own_sd(family, spread)),
    task = list(without_sd = without_sd),
    centre = if (is_identity) mean(seen) else log(mean(abs(seen))),
    scale = if (is_identity) spread else 1
  )
}
