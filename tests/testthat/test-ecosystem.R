set.seed(1)

test_that("posterior and rstantools read a fit", {
  skip_if_not_installed("posterior")
  skip_if_not_installed("rstantools")
  fit <- lgm(v ~ x + iid(g), grouped_counts())
  summary <- posterior::summarise_draws(posterior::as_draws_df(fit, ndraws = 1e4), "mean", "sd")
  table <- data.frame(estimate = as.double(summary$mean), std.error = as.double(summary$sd))
  expect_same_posterior(table, everything(fit), 0.04)
  expect_identical(dim(posterior::as_draws_rvars(fit)[["iid(g)"]]), 12L)
  expect_identical(dim(posterior::as_draws_array(fit, effects = "hyper")), c(1000L, 1L, 2L))
  for (name in c("posterior_predict", "posterior_epred", "posterior_linpred", "log_lik")) {
    draw <- function(package) with_seed(1, getExportedValue(package, name)(fit, ndraws = 3))
    expect_identical(draw("rstantools"), draw("lapwing"))
  }
})

test_that("loo gives the exact leave-one-out densities of a Gaussian model", {
  skip_if_not_installed("loo")
  exact <- known_gaussian()
  a <- exact$design(exact$data)
  precision <- solve(a %*% diag(c(9, 4, rep(0.36, 14))) %*% t(a) + diag(0.25, 120))
  scores <- drop(precision %*% (exact$data$v - exact$data$z)) / sqrt(diag(precision))
  expected <- dnorm(scores, log = TRUE) + log(diag(precision)) / 2
  pointwise <- suppressWarnings(loo::loo(exact$fit))$pointwise
  expect_lt(max(pointwise[, "influence_pareto_k"]), 0.7)
  expect_lt(max(abs(pointwise[, "elpd_loo"] - expected)), 0.08)
  expect_equal(
    suppressWarnings(loo::waic(exact$fit))$estimates["elpd_waic", 1], sum(expected), tolerance = 0.005
  )
})

test_that("pp_check() compares the observations with their replicates", {
  skip_if_not_installed("bayesplot")
  d <- grouped_counts()
  d$y[1] <- NA
  fit <- lgm(y ~ x + iid(g), d, poisson())
  drawn <- bayesplot::pp_check(fit, ndraws = 4)$data
  expect_equal(drawn$value[drawn$is_y], d$y[-1])
  expect_identical(sum(!drawn$is_y), 4L * 119L)
  expect_s3_class(bayesplot::pp_check(two_responses(), "stat", stat = "max", response = "count"), "ggplot")
  expect_refused(bayesplot::pp_check(fit, "nothing"), "`fun`")
})

test_that("emmeans gives what it does for lm() and glm()", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("coda")
  d <- grouped_counts()
  degree <- 2
  peer <- lm(v ~ f * poly(x, degree) + factor(g > 6), d, subset = z > 0.1)
  fit <- lgm(
    formula(peer), d, family_gaussian(sigma(peer)), subset = z > 0.1, prior = flat(), prior_intercept = flat()
  )
  means <- function(model, ...) summary(suppressMessages(emmeans::emmeans(model, "f", ...)))
  expect_equal(means(fit)[2:3], means(peer, params = "degree")[2:3], tolerance = 1e-5, ignore_attr = TRUE)
  trends <- function(model, ...) summary(suppressMessages(emmeans::emtrends(model, "f", var = "x", ...)))[2:3]
  expect_equal(trends(fit), trends(peer, params = "degree"), tolerance = 1e-5, ignore_attr = TRUE)

  fit <- lgm(list(a = observe(v ~ x, d), b = observe(y ~ f, d, poisson())))
  rates <- as.vector(tapply(d$y, d$f, mean))
  expect_equal(means(fit, type = "response", response = "b")$rate, rates, tolerance = 0.02)
  expect_equal(means(fit, type = "response", response = "b", ndraws = 2000)$rate, rates, tolerance = 0.02)
})

test_that("emmeans counts offsets and walks, and refuses to drop a mean", {
  skip_if_not_installed("emmeans")
  d <- transform(grouped_counts(), t = round(10 * z))
  means <- function(model, ...) summary(suppressMessages(emmeans::emmeans(model, ...)))
  peer <- glm(y ~ f + offset(log(e)), poisson(), d)
  fit <- lgm(formula(peer), d, poisson())
  expect_equal(
    means(fit, "f", at = list(e = 3))$emmean, means(peer, "f", offset = log(3))$emmean, tolerance = 0.02
  )
  expect_equal(means(fit, "f", offset = 0)$emmean, means(peer, "f", offset = 0)$emmean, tolerance = 0.02)

  fit <- lgm(I(v + 100) ~ 0 + x + rw2(t, by = f) + (1 | g), d)
  table <- means(fit, c("f", "t"), at = list(t = c(2, 12), x = 1))
  expected <- predict(fit, cbind(table[c("f", "t")], x = 1), terms = c("fixed", "rw2(t):f"))
  expect_moments(expected, table$emmean, table$SE, 0.01)
  expect_equal(means(fit, "f", ndraws = 500)$emmean, means(fit, "f")$emmean, tolerance = 1e-3)
  expect_refused(means(lgm(v ~ 0 + x + besag(g, graph = cbind(1:11, 2:12)), d), "x"), "holds a mean")
})

test_that("marginaleffects averages over joint draws", {
  skip_if_not_installed("marginaleffects")
  d <- grouped_counts()
  fit <- lgm(y ~ x + f + iid(g), d, poisson())
  slope <- marginaleffects::avg_slopes(fit, variables = "x", type = "link")
  expected <- tidy(fit)[2, ]
  columns <- c("conf.low", "conf.high")
  expect_lt(max(abs(unlist(as.data.frame(slope)[columns] - expected[columns]))) / expected$std.error, 0.3)
  means <- marginaleffects::avg_predictions(fit, by = "f")
  expect_equal(means$estimate, as.vector(tapply(fitted(fit), d$f, mean)), tolerance = 0.02)
  ratios <- marginaleffects::avg_comparisons(fit, variables = "f", comparison = "ratio")
  expect_equal(ratios$estimate, tidy(fit, exponentiate = TRUE)$median[3:4], tolerance = 0.02)

  # Differences at the ends of a smooth reach beyond its nodes.
  smooth <- lgm(I(v + 3 * z) ~ x + rw2(z), d)
  slope <- marginaleffects::avg_slopes(smooth, variables = "z")
  peer <- confint(lm(I(v + 3 * z) ~ x + z, d))["z", ]
  expect_lt(max(abs(c(slope$conf.low, slope$conf.high) - peer)), 0.5)
})
