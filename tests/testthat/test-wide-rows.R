# Each row has up to four neighbouring nodes in each of four groups of 30, and mostly the last node.
wide_design <- function(rows) {
  z <- matrix(0, rows, 121)
  for (group in 0:3) {
    first <- 30 * group + ceiling(27 * runif(rows)^2)
    for (k in 0:3) z[cbind(seq_len(rows), first + k)] <- runif(rows) * (runif(rows) < 0.95)
  }
  z[, 121] <- rnorm(rows) * (runif(rows) < 0.9)
  z
}

test_that("rows that join many nodes have the posterior that dense algebra gives", {
  withr::local_seed(1)
  z <- wide_design(2300)
  d <- data.frame(x = rnorm(2300), se = runif(2300))
  d$y <- replace(d$x + drop(z %*% rnorm(121)) + rnorm(2300), c(5, 1500), NA)
  a <- cbind(1, d$x, z)
  # With `se` the rows' precisions are no multiple of their weights.
  for (case in list(list(family_gaussian(sd = 0.7), 0), list(family_gaussian(sd = 0.7, se = se), d$se))) {
    unit <- prior_normal(0, 1)
    fit <- lgm(y ~ x + generic(design = z, sd = 1), d, case[[1]], prior = unit, prior_intercept = unit)
    weights <- (!is.na(d$y)) / (0.7^2 + case[[2]]^2)
    covariance <- solve(crossprod(a * sqrt(weights)) + diag(123))
    mean <- covariance %*% crossprod(a, weights * replace(d$y, is.na(d$y), 0))
    expect_moments(tidy(fit, c("fixed", "random")), mean, sqrt(diag(covariance)))
    expect_moments(predict(fit), a %*% mean, sqrt(rowSums(a * (a %*% covariance))))
  }
})

test_that("the estimated skewness of many rows is the sum over all sites", {
  withr::local_seed(2)
  z <- wide_design(1500)
  d <- data.frame(y = rpois(1500, exp(drop(z %*% rnorm(121, sd = 0.4)) - 2)))
  fit_by <- function(formula, strategy) lgm(formula, d, poisson(), control = lgm_control(strategy))
  formula <- y ~ 0 + generic(design = z, sd = 1)
  rates <- exp(predict(suppressWarnings(fit_by(formula, "gaussian")))$estimate)
  covariances <- z %*% solve(crossprod(z * sqrt(rates)) + diag(121), t(z))
  exact <- -drop(covariances^3 %*% rates) / diag(covariances)^1.5
  expect_gt(sqrt(mean(exact^2)), 0.1)
  # A long series of next to nothing makes the field large, so that fewer draws are made at once.
  d$t <- c(1, 15 * 2:1500)
  for (formula in c(formula, y ~ 0 + generic(design = z, sd = 1) + ar1(t, sd = 1e-3, rho = 0.5))) {
    posterior <- fit_by(formula, "simplified_laplace")$posterior
    found <- posterior$marginals$skew[posterior$marginals$ends[posterior$row_targets]]
    expect_lt(sqrt(mean((found - exact)^2)), 0.04)
  }
})
