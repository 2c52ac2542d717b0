# A Gaussian model with known hyperparameters, and its exact posterior over the intercept, the slope and
# the effects of 14 groups, of which the data have 12.
known_gaussian <- function() {
  d <- grouped_counts()
  fit <- lgm(v ~ x + offset(z) + iid(g, sd = 0.6), d, family_gaussian(sd = 0.5),
    prior = prior_normal(0, 2), prior_intercept = prior_normal(0, 3)
  )
  design <- function(d) cbind(1, d$x, indicators(d$g, 1:14))
  exact <- gaussian_posterior(d$v - d$z, design(d), diag(c(9, 4, rep(0.36, 14))), 0.5)
  c(exact, list(fit = fit, data = d, design = design))
}

expect_combinations <- function(table, exact, a, offset = 0, noise = 0) {
  expect_moments(table, a %*% exact$mean + offset, sqrt(diag(a %*% exact$covariance %*% t(a)) + noise^2))
}

# Each column of draws has the mean, sd and limits of its row of the table, within `tolerance` sds.
expect_draws_match <- function(draws, table, tolerance = 0.04) {
  limits <- apply(draws, 2L, stats::quantile, c(0.025, 0.975))
  worst <- function(errors) max(abs(errors) / table$std.error)
  testthat::expect_lt(worst(colMeans(draws) - table$estimate), tolerance)
  testthat::expect_lt(worst(apply(draws, 2L, stats::sd) - table$std.error), tolerance)
  testthat::expect_lt(worst(c(limits[1L, ] - table$conf.low, limits[2L, ] - table$conf.high)), 3 * tolerance)
}

two_responses <- function() {
  d <- grouped_counts()
  lgm(list(
    size = observe(v ~ x + iid(g, name = "group"), d),
    count = observe(y ~ offset(log(e)) + shared("group", g, scale = prior_normal(1, 1)), d, poisson())
  ))
}
