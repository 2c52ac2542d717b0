#' A prior from any R function
#'
#' The density is truncated to the parameter's range and normalised by [stats::integrate()]. Where that finds
#' no finite integral, the function is used as it stands, and the marginal likelihood lacks its constant.
#'
#' @param log_density A function of one value of the parameter, on the scale in which it is reported. It
#'   returns the log density, and should be smooth and finite between `lower` and `upper`.
#' @param lower,upper Where the density ends, if that is inside the parameter's own range.
#' @return An object of class `lgm_prior`.
#' @family priors
#' @examples
#' half_cauchy <- prior_custom(function(sd) dcauchy(sd, scale = 2, log = TRUE))
#' lgm(extra ~ group + iid(ID, sd = half_cauchy), sleep)
#' @export
prior_custom <- function(log_density, lower = -Inf, upper = Inf) {
  if (!is.function(log_density)) abort("`log_density` must be a function of the parameter.")
  support <- c(lower, upper)
  if (!is.numeric(support) || length(support) != 2L || !isTRUE(lower < upper)) {
    abort("`lower` and `upper` must be two numbers in increasing order.")
  }
  at_one <- function(x) {
    value <- log_density(x)
    if (!is.numeric(value) || length(value) != 1L || is.na(value)) {
      abort("`log_density` must return one number, and did not at ", format(x), ".")
    }
    value
  }
  new_prior("custom", log_density = function(x) vapply(x, at_one, 0), support = as.double(support))
}

# 1 where no integral is found. The search for the peak keeps the quadrature from missing a narrow density.
custom_prior_mass <- function(prior, bounds) {
  steps <- exp(seq(-20, 20, by = 0.25))
  probes <- c(bounds[1] + steps, bounds[2] - steps, -steps, steps)
  probes <- probes[probes > bounds[1] & probes < bounds[2]]
  heights <- prior$log_density(probes)
  spacing <- pmin(probes - bounds[1], bounds[2] - probes, abs(probes))
  peak <- which.max(heights + log(spacing))
  density <- function(z) exp(prior$log_density(probes[peak] + z * spacing[peak]) - heights[peak])
  ends <- (bounds - probes[peak]) / spacing[peak]
  cuts <- unique(c(ends[1], pmin(pmax(c(-10, 0, 10), ends[1]), ends[2]), ends[2]))
  piece <- function(from, to) {
    integral <- stats::integrate(density, from, to, rel.tol = 1e-8, stop.on.error = FALSE)
    if (integral$message == "OK") integral$value else NA
  }
  if (!is.finite(heights[peak])) return(0)
  mass <- sum(mapply(piece, cuts[-length(cuts)], cuts[-1])) * spacing[peak] * exp(heights[peak])
  if (is.finite(mass) && mass > 0) mass else 1
}
