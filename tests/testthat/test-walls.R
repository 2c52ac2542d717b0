# Level "z" has no events. The other rows fix everything else so well that its effect is a quadrature.
eventless <- function(rows, zeros) {
  d <- data.frame(f = rep(c("z", "a"), c(zeros, rows - zeros)), x = rnorm(rows))
  d$g <- sample(rows / 10, rows, replace = TRUE)
  d$y <- rpois(rows, exp(0.3 * d$x + rnorm(rows / 10, sd = 0.3)[d$g])) * (d$f == "a")
  d
}

test_that("a level with no events has its prior up to a wall, however many rows build that wall", {
  withr::local_seed(1)
  for (case in list(c(zeros = 100, sd = 50), c(zeros = 3, sd = 1000), c(zeros = 1, sd = 30))) {
    d <- eventless(5000, case[["zeros"]])
    wide <- prior_normal(0, case[["sd"]])
    fit <- expect_no_warning(lgm(y ~ f + x + (1 | g), d, poisson(), prior = wide, prior_intercept = wide))
    found <- tidy(fit)[2, ]
    rates <- exp(predict(fit)$estimate[d$f == "z"] - found$estimate)
    effect <- seq(-6 * case[["sd"]], 6, length.out = 30000)
    log_density <- dnorm(effect, 0, case[["sd"]], log = TRUE) - sum(rates) * exp(effect)
    exact <- grid_summary(effect, log_density)
    expect_summary(found, exact, 0.015)
    expect_equal(sqrt(vcov(fit)["fz", "fz"]), exact[2], tolerance = 0.02)
    draws <- as.data.frame(lgm_draws(fit, 2000))$fz
    expect_equal(c(mean(draws), sd(draws)), exact[1:2], tolerance = 0.06)
    expect_lt(max(draws), exact[4] + 0.1 * exact[2])
    # Mass beyond the wall would give an enormous mean.
    expect_lt(predict(fit, d[1, ], type = "response")$estimate, 0.1)
  }
})

test_that("a full Laplace marginal follows a cliff", {
  effect <- seq(-150, 5, 0.01)
  exact <- grid_summary(effect, dnorm(effect, 0, 25, log = TRUE) - 4 * exp(effect))
  fit <- suppressWarnings(lgm(
    y ~ 1, data.frame(y = numeric(4)), poisson(),
    prior_intercept = prior_normal(0, 25), control = lgm_control("laplace")
  ))
  expect_moments(tidy(fit), exact[1], exact[2], 0.01)
})

test_that("rows on both sides of a separating covariate build one wall", {
  withr::local_seed(1)
  d <- data.frame(x = rep(c(-1, 1), 20), y = 0:1)
  fit <- expect_no_warning(lgm(y ~ 0 + x, d, binomial(), prior = prior_normal(0, 50)))
  effect <- seq(-5, 300, 0.01)
  exact <- grid_summary(effect, dnorm(effect, 0, 50, log = TRUE) + 40 * plogis(effect, log.p = TRUE))
  expect_summary(tidy(fit), exact, 0.02)
  expect_gt(min(as.data.frame(lgm_draws(fit))$x), 0)
})
