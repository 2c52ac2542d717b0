#' A prior from any R function
#'
#' The density is truncated to the parameter's range and normalised by [stats::integrate()]. Where that finds
#' no finite integral, the function is used as it stands, and the marginal likelihood lacks its constant.
#'
#' @param log_density A function of one value of the parameter, on the scale in which it is reported. It
#'   returns the log density, which should be smooth on one interval and `-Inf` outside it.
#' @param lower,upper Where to truncate the density. Give them too for an interval that is narrow for its
#'   distance from zero, which a search would miss.
#' @return An object of class `lgm_prior`.
#' @family priors
#' @examples
#' half_cauchy <- prior_custom(function(sd) dcauchy(sd, scale = 2, log = TRUE))
#' lgm(extra ~ group + iid(ID, sd = half_cauchy), sleep)
#' @export
prior_custom <- function(log_density, lower = -Inf, upper = Inf) {
  if (!is.function(log_density)) abort("`log_density` must be a function of the parameter.")
  log_density <- detach_function(log_density)
  support <- c(lower, upper)
  if (!is.numeric(support) || length(support) != 2L || !isTRUE(lower < upper)) {
    abort("`lower` and `upper` must be two numbers in increasing order.")
  }
  at_one <- function(x) {
    value <- log_density(x)
    if (!is.numeric(value) || length(value) != 1L) {
      abort("`log_density` must return one number, and did not at ", format(x), ".")
    }
    if (is.na(value)) -Inf else value
  }
  new_prior("custom", log_density = function(x) vapply(x, at_one, 0), support = as.double(support))
}

# Increasing points within the bounds, at every order of magnitude.
probe_points <- function(bounds) {
  steps <- exp(seq(-20, 20, by = 0.25))
  probes <- sort(c(bounds[1] + steps, bounds[2] - steps, -steps, steps))
  probes[probes > bounds[1] & probes < bounds[2]]
}

# The interval in which the log density is finite, by bisection from the outermost probes at which it is.
custom_prior_support <- function(prior, bounds) {
  probes <- probe_points(bounds)
  is_finite <- function(x) is.finite(suppressWarnings(prior$log_density(x)))
  finite <- which(is_finite(probes))
  if (length(finite) == 0L) return(bounds)
  edge <- function(inside, outside) {
    for (step in 1:55) {
      middle <- (inside + outside) / 2
      if (is_finite(middle)) inside <- middle else outside <- middle
    }
    inside
  }
  first <- min(finite)
  last <- max(finite)
  c(
    if (first > 1L) edge(probes[first], probes[first - 1L]) else bounds[1],
    if (last < length(probes)) edge(probes[last], probes[last + 1L]) else bounds[2]
  )
}

# 1 where no integral is found. The search for the peak keeps the quadrature from missing a narrow density.
custom_prior_mass <- function(prior, bounds) {
  probes <- probe_points(bounds)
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
