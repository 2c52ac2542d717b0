#' Penalised complexity priors
#'
#' Each is exponential in the distance \eqn{d = \sqrt{2\,\mathrm{KLD}}} from a simpler base model, with the
#' rate set by one probability. Where the distance is bounded the exponential is truncated.
#'
#' | prior | base model | distance | statement |
#' |---|---|---|---|
#' | `prior_pc_sd()` | sd = 0 | sd | P(sd > upper) = prob |
#' | `prior_pc_range()` | infinite range | \eqn{\mathrm{range}^{-D/2}} | P(range < lower) = prob |
#' | `prior_pc_cor(base = 0)` | rho = 0 | \eqn{\sqrt{-\log(1 - \rho^2)}} | P(abs(rho) > upper) = prob |
#' | `prior_pc_cor(base = 1)` | rho = 1 | \eqn{\sqrt{1 - \rho}} | P(rho > upper) = prob |
#' | `prior_pc_mixing()` | phi = 0 | see below | P(phi < lower) = prob |
#'
#' \eqn{D} is the dimension of the term's space. For the `phi` of [bym2()],
#' \eqn{d^2 = \sum_i \phi(\gamma_i - 1) - \log(1 + \phi(\gamma_i - 1))}, over the nonzero eigenvalues
#' \eqn{\gamma_i} of the scaled Besag model's covariance.
#'
#' @param upper,lower,prob The probability statement in the table.
#' @param base The correlation to shrink towards, 0 or 1.
#' @return An object of class `lgm_prior`.
#' @references Simpson et al. (2017), Statistical Science 32(1). Fuglstad et al. (2019), JASA 114(525).
#'   Sorbye and Rue (2017), Journal of Time Series Analysis 38(6). Riebler et al. (2016), Statistical Methods
#'   in Medical Research 25(4).
#' @family priors
#' @examples
#' lake <- data.frame(level = c(LakeHuron), year = 1875:1972)
#' lgm(level ~ ar1(year, sd = prior_pc_sd(5, 0.01), rho = prior_pc_cor(0.5, 0.75, base = 1)), lake)
#' @export
prior_pc_sd <- function(upper, prob = 0.01) {
  prior <- new_prior("pc_sd",
    upper = check_between(upper, "upper", 0), prob = check_between(prob, "prob", 0, 1)
  )
  prior$rate <- -log(prob) / upper
  prior
}

#' @rdname prior_pc_sd
#' @export
prior_pc_range <- function(lower, prob = 0.05) {
  new_prior("pc_range", lower = check_between(lower, "lower", 0), prob = check_between(prob, "prob", 0, 1))
}

#' @rdname prior_pc_sd
#' @export
prior_pc_cor <- function(upper, prob, base = 0) {
  if (!is_number(base) || !base %in% 0:1) abort("`base` must be 0 or 1.")
  upper <- check_between(upper, "upper", -base, 1)
  farthest <- sqrt((1 - upper) / 2)
  prob <- check_between(prob, "prob", base * farthest, 1)
  prior <- new_prior("pc_cor", upper = upper, prob = prob, base = base, support = c(-Inf, Inf))
  prior$rate <- if (base == 0) -log(prob) / sqrt(-log1p(-upper^2)) else unit_exponential_rate(farthest, prob)
  prior
}

#' @rdname prior_pc_sd
#' @export
prior_pc_mixing <- function(lower = 0.5, prob = 2 / 3) {
  new_prior("pc_mixing",
    lower = check_between(lower, "lower", 0, 1), prob = check_between(prob, "prob", 0, 1)
  )
}

# The rate at which an exponential truncated to (0, 1) has probability `prob` below `at`.
unit_exponential_rate <- function(at, prob) {
  if (prob < at) return(-unit_exponential_rate(1 - at, 1 - prob))
  miss <- function(rate) expm1(-rate * at) / expm1(-rate) - prob
  if (miss(1e-6) >= 0) return(1e-6)
  stats::uniroot(miss, c(1e-6, 1 - log1p(-prob) / at), tol = 1e-10)$root
}

bind_pc_range <- function(prior, dimension) {
  prior$power <- dimension / 2
  prior$rate <- -log(prior$prob) * prior$lower^prior$power
  prior
}

# `distance` holds logit(d / d(1)) at evenly spaced `knots` of logit(phi). That curve is nearly straight, and
# exactly so in the tails, which suits a natural spline.
bind_pc_mixing <- function(prior, distance) {
  curve <- stats::splinefun(distance$knots, distance$values, method = "natural")
  prior$knots <- distance$knots
  prior$values <- distance$values
  prior$slopes <- curve(distance$knots, deriv = 1)
  prior$rate <- unit_exponential_rate(stats::plogis(curve(stats::qlogis(prior$lower))), prior$prob)
  prior
}
