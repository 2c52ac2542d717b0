set.seed(1)

test_that("contrasts and vcov() match dense algebra", {
  exact <- known_gaussian()
  pairs <- rbind(first = c("iid(g)[1]" = 1, "iid(g)[2]" = -1), second = c(2, 1))
  table <- lgm_contrast(exact$fit, line = c(x = 2, "(Intercept)" = 1), pairs = pairs)
  expect_identical(
    table[1:2], data.frame(term = c("line", "pairs", "pairs"), level = c(NA, "first", "second"))
  )
  expect_combinations(table, exact, cbind(rbind(c(1, 2, 0, 0), cbind(0, 0, unname(pairs))), matrix(0, 3, 12)))
  expect_equal(unname(vcov(exact$fit)), exact$covariance[1:2, 1:2], tolerance = 1e-6)
  expect_refused(lgm_contrast(exact$fit, a = c(q = 1)), "`q`")
  expect_refused(lgm_contrast(exact$fit, c(x = 1)), "with a name")
  expect_refused(lgm_contrast(exact$fit, a = 1:2), "named by coefficient")
})

test_that("a contrast has its own skewness, and vcov() counts the hyperparameters' uncertainty", {
  d <- data.frame(y = c(3, 20), f = c("a", "b"))
  fit <- lgm(y ~ 0 + f, d, poisson(), prior = prior_normal(0, 100))
  # Under flat priors a ratio of rates is a ratio of gammas.
  table <- lgm_contrast(fit, ratio = c(fa = 1, fb = -1))
  limits <- qlogis(qbeta(c(0.025, 0.5, 0.975), 3, 20))
  expect_lt(max(abs(unlist(table[c("conf.low", "median", "conf.high")]) - limits)), 0.03)

  fit <- two_responses()
  expect_lt(max(abs(cov2cor(vcov(fit)) - cor(lgm_draws(fit, 4e4, "fixed")))), 0.02)
  expect_equal(unname(sqrt(diag(vcov(fit)))), tidy(fit, "fixed")$std.error)
})

test_that("functions of draws and exponentials are really transformed", {
  exact <- known_gaussian()
  ratio <- exp(exact$mean[2] + exact$sd[2]^2 / 2)
  expect_moments(tidy(exact$fit, exponentiate = TRUE)[2, ], ratio, ratio * sqrt(expm1(exact$sd[2]^2)))
  table <- lgm_derive(
    exact$fit, ratio = exp(x), effects = `iid(g)`[, 1:2], gap = effects[, "1"] - effects[, "2"], ndraws = 2e4
  )
  expect_identical(table$level, c(NA, "1", "2", NA))
  expect_same_posterior(table[1, ], tidy(exact$fit, exponentiate = TRUE)[2, ], 0.03)
  expect_same_posterior(table[4, ], lgm_contrast(exact$fit, gap = c("iid(g)[1]" = 1, "iid(g)[2]" = -1)), 0.03)
  expect_refused(lgm_derive(exact$fit, a = mean(x)), "for each draw")
  expect_refused(lgm_derive(exact$fit, a = nothing_here), "`nothing_here`")
})

test_that("a weighted sample gives the marginal of the distribution that it stands for", {
  values <- qexp(ppoints(2000), 0.5)
  weights <- proportions(dgamma(values, 3) / dexp(values, 0.5))
  found <- engine("smooth_sample", list(values = rev(values), weights = rev(weights)))
  expect_equal(c(found$mean, found$sd), c(3, sqrt(3)), tolerance = 0.003)
  expect_lt(max(abs(found$cdf - pgamma(found$x, 3))), 5e-4)
  expect_equal(sum(found$density) * diff(found$x[1:2]), 1)
  expect_equal(sum(found$x * found$density) / sum(found$density), 3, tolerance = 0.003)
  expect_lt(sum(abs(found$density - dgamma(found$x, 3))) * diff(found$x[1:2]), 0.1)

  faint <- engine("smooth_sample", list(values = 1:50, weights = proportions(exp(-(1:50)))))
  expect_false(is.unsorted(faint$cdf))

  # A plain kernel estimate would fall to a half at a bound.
  level <- engine("smooth_sample", list(values = ppoints(2000), weights = rep(1 / 2000, 2000)))
  expect_gt(min(level$density), 0.75)
})

test_that("the functions on a marginal match closed forms", {
  exact <- known_gaussian()
  mean <- exact$mean[3]
  sd <- exact$sd[3]
  lognormal <- tmarginal(function(x) exp(-x), marginal(exact$fit, "iid(g)[1]"))
  p <- c(0.001, 0.3, 0.9, NA)
  x <- qlnorm(p, -mean, sd)
  expect_equal(qmarginal(p, lognormal), x, tolerance = 1e-5)
  expect_equal(pmarginal(c(-1, x, 1e9), lognormal), c(0, p, 1), tolerance = 1e-5)
  expect_equal(dmarginal(c(-1, x), lognormal), dlnorm(c(-1, x), -mean, sd), tolerance = 1e-4)
  expect_equal(emarginal(function(x) x^2, lognormal), exp(2 * (sd^2 - mean)), tolerance = 1e-4)
  limits <- hpdmarginal(lognormal, 0.9)
  expect_equal(diff(plnorm(unname(limits), -mean, sd)), 0.9, tolerance = 1e-5)
  expect_equal(dlnorm(limits[[1]], -mean, sd), dlnorm(limits[[2]], -mean, sd), tolerance = 1e-3)
  set.seed(1)
  expect_gt(ks.test(rmarginal(2000, lognormal), plnorm, -mean, sd)$p.value, 0.01)
  expect_equal(emarginal(identity, marginal(exact$fit, c(x = 3))), 3 * exact$mean[2], tolerance = 1e-6)
  expect_refused(tmarginal(function(x) (x - exp(-mean))^2, lognormal), "monotone")
  expect_refused(marginal(exact$fit, "iid(g)"), "iid(g)[1]")

  # With a flat prior on the coefficients, a gamma prior on the precision is conjugate.
  family <- family_gaussian(sd = prior_gamma_precision(1, 1))
  fit <- lgm(dist ~ speed, cars, family, prior = flat(), prior_intercept = flat())
  precision <- tmarginal(function(sd) sd^-2, marginal(fit, "gaussian.sd"))
  rate <- 1 + deviance(lm(dist ~ speed, cars)) / 2
  expect_equal(qmarginal(p, precision) * rate, qgamma(p, 25), tolerance = 3e-3)
  expect_equal(dmarginal(25 / rate, precision), dgamma(25 / rate, 25, rate), tolerance = 3e-3)
})
