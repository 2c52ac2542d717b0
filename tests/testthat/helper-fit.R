flat <- function() prior_normal(0, 1e4)

at_mode <- function() lgm_control("gaussian", "mode")

everything <- function(fit) tidy(fit, c("fixed", "hyper", "random"))

# The exact posterior of x ~ N(mean, covariance) given y ~ N(a x, diag(noise^2)).
gaussian_posterior <- function(y, a, covariance, noise, mean = numeric(ncol(a))) {
  marginal <- a %*% covariance %*% t(a) + diag(noise^2, length(y))
  gain <- covariance %*% t(a) %*% solve(marginal)
  residual <- drop(y - a %*% mean)
  covariance <- unname(covariance - gain %*% a %*% covariance)
  list(
    mean = unname(drop(mean + gain %*% residual)), covariance = covariance, sd = sqrt(diag(covariance)),
    log_evidence = -sum(determinant(2 * pi * marginal)$modulus, residual * solve(marginal, residual)) / 2
  )
}

indicators <- function(x, levels = sort(unique(x))) outer(x, levels, "==") + 0

expect_moments <- function(table, mean, sd, tolerance = 1e-6) {
  testthat::expect_equal(table$estimate, unname(drop(mean)), tolerance = tolerance)
  testthat::expect_equal(table$std.error, unname(drop(sd)), tolerance = tolerance)
}

# Means within `tolerance` posterior sds of each other, and sds within that share.
expect_same_posterior <- function(a, b, tolerance = 1e-3) {
  testthat::expect_identical(nrow(a), nrow(b))
  testthat::expect_lt(max(abs(a$estimate - b$estimate) / b$std.error), tolerance)
  testthat::expect_lt(max(abs(a$std.error / b$std.error - 1)), tolerance)
}

# Each named value lies within `sds` posterior sds of its estimate.
expect_recovered <- function(fit, truth, sds = 3) {
  table <- tidy(fit)
  table <- table[match(names(truth), table$term), ]
  testthat::expect_lt(max(abs(table$estimate - truth) / table$std.error), sds)
  testthat::expect_lt(max(table$std.error / abs(truth)), 0.5)
}

expect_refused <- function(code, text) {
  error <- testthat::expect_error(code, class = "lapwing_error")
  testthat::expect_match(conditionMessage(error), text, fixed = TRUE)
}

grouped_counts <- function(rows = 120, groups = 12) {
  set.seed(1)
  d <- data.frame(x = rnorm(rows), z = runif(rows), g = rep_len(seq_len(groups), rows), e = runif(rows, 1, 3))
  d$f <- rep_len(c("a", "b", "c", "b", "a"), rows)
  eta <- 0.5 + 0.4 * d$x + rnorm(groups, sd = 0.6)[d$g]
  d$y <- rpois(rows, d$e * exp(eta))
  d$v <- eta + rnorm(rows, sd = 0.5)
  d
}

# The mean, sd and 95% limits of a quantity with `values` on a regular grid that has these log densities.
grid_summary <- function(values, log_density) {
  mass <- tapply(exp(log_density - max(log_density)), values, sum)
  mass <- as.vector(mass / sum(mass))
  x <- sort(unique(values))
  mean <- sum(mass * x)
  limits <- approx(cumsum(mass) - mass / 2, x, c(0.025, 0.975), ties = "ordered")$y
  c(mean, sqrt(sum(mass * (x - mean)^2)), limits)
}

expect_summary <- function(row, exact, within) {
  found <- unlist(row[c("estimate", "std.error", "conf.low", "conf.high")])
  testthat::expect_lt(max(abs(found - exact) / exact[2] / c(1, 1, 3, 3)), within)
}
