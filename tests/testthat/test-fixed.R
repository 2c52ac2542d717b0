d <- grouped_counts()

test_that("flat priors give glm()'s coefficients, names and standard errors", {
  d$k <- rep_len(1:3, nrow(d))
  formulas <- list(
    y ~ x * f + offset(log(e)), y ~ 0 + f + poly(z, 2), y ~ splines::ns(x, 3) + I(z > 0.5) + ordered(k),
    y ~ x - 1, y ~ f / x, y ~ (x + z + f)^2 - x:z
  )
  for (formula in formulas) {
    reference <- glm(formula, poisson(), d, weights = k, subset = g > 1, epsilon = 1e-12)
    intercept <- if ("(Intercept)" %in% names(coef(reference))) flat()
    fit <- lgm(
      formula, d, poisson(), weights = k, subset = g > 1, prior = flat(), prior_intercept = intercept,
      control = at_mode()
    )
    expect_identical(tidy(fit)$term, names(coef(reference)))
    expect_moments(tidy(fit), coef(reference), sqrt(diag(vcov(reference))), 1e-4)
    link <- predict(reference, se.fit = TRUE)
    expect_moments(predict(fit), link$fit, link$se.fit, 1e-4)
  }
})

test_that("given priors give the conjugate posterior and evidence", {
  fit <- lgm(
    v ~ x + z + iid(g, sd = 0.7), d, family_gaussian(sd = 0.5), prior_intercept = prior_normal(1, 0.3),
    prior = list(z = prior_normal(-1, 0.2), x = prior_normal(0, 2))
  )
  a <- cbind(1, d$x, d$z, indicators(d$g))
  exact <- gaussian_posterior(d$v, a, diag(c(0.3, 2, 0.2, rep(0.7, 12))^2), 0.5, c(1, 0, -1, numeric(12)))
  table <- tidy(fit, c("fixed", "random"), conf.level = 0.8)
  expect_moments(table, exact$mean, exact$sd)
  expect_equal(table$conf.low, qnorm(0.1, exact$mean, exact$sd), tolerance = 1e-4)
  expect_moments(predict(fit), a %*% exact$mean, sqrt(rowSums(a %*% exact$covariance * a)))
  expect_equal(summary(fit)$log_marginal_likelihood, exact$log_evidence, tolerance = 1e-7)
})

test_that("the default prior is the documented one, and coefficients that are not named keep it", {
  d <- d[1:6, ]
  x <- cbind(d$x, d$z, d$e)
  s <- sd(d$v)
  covariance <- diag(c(100 * s^2, 0, 0, 0))
  covariance[-1, -1] <- 25 * s^2 * solve(cov(x) * 5 / 6)
  uncentre <- rbind(c(1, -colMeans(x)), cbind(0, diag(3)))
  expect_default <- function(prior, covariance, mean) {
    fit <- lgm(v ~ x + z + e, d, family_gaussian(sd = 9), prior = prior)
    covariance <- uncentre %*% covariance %*% t(uncentre)
    exact <- gaussian_posterior(d$v, cbind(1, x), covariance, 9, uncentre %*% mean)
    expect_moments(tidy(fit), exact$mean, exact$sd)
  }
  expect_default(NULL, covariance, c(mean(d$v), 0, 0, 0))
  covariance[3, ] <- covariance[, 3] <- c(0, 0, 4, 0)
  expect_default(list(z = prior_normal(1, 2)), covariance, c(mean(d$v), 0, 1, 0))
})

test_that("units and origins change the answer by that unit alone", {
  base <- lgm(v ~ x + z + (1 | g), d)
  for (unit in c(1e-6, 1e6)) {
    moved <- tidy(lgm(I((v + 1e3) * unit) ~ I(x * unit) + I(z + 1e6) + (1 | g), d))[-1, ]
    moved[4:5] <- moved[4:5] / c(1, unit, unit, unit)
    expect_same_posterior(moved, tidy(base)[-1, ])
  }
  d$year <- 2000 + d$g
  curve <- function(formula, ...) predict(lgm(formula, d, poisson(), ...))
  expect_same_posterior(curve(y ~ year + I(year^2)), curve(y ~ poly(year, 2)))
  expect_same_posterior(
    curve(y ~ year + I(year^2), control = at_mode()), curve(y ~ poly(year, 2), control = at_mode()), 1e-6
  )
  expect_same_posterior(curve(y ~ 0 + f + x), curve(y ~ f + x), 1e-4)
})

test_that("given priors survive columns of very different size", {
  fit <- lgm(
    v ~ I(x * 1e6) + I(z / 1e6), d, family_gaussian(sd = 0.5), prior_intercept = prior_normal(0, 1),
    prior = prior_normal(0, 1)
  )
  a <- cbind(1, d$x, d$z)
  covariance <- solve(crossprod(a) / 0.25 + diag(c(1, 1e-12, 1e12)), tol = 0)
  units <- c(1, 1e-6, 1e6)
  exact <- list(estimate = drop(covariance %*% crossprod(a, d$v)) * 4, std.error = sqrt(diag(covariance)))
  expect_same_posterior(tidy(fit), list2DF(lapply(exact, `*`, units)), 1e-4)
})

test_that("defaults leave strong effects alone, and keep separation finite", {
  reference <- lm(Employed ~ ., longley)
  expect_lt(max(abs(coef(lgm(Employed ~ ., longley)) - coef(reference)) / sqrt(diag(vcov(reference)))), 0.02)
  slope <- tidy(lgm(am ~ wt, mtcars, binomial()))[2, ]
  expect_lt(abs(slope$estimate - coef(glm(am ~ wt, binomial(), mtcars))[[2]]), 0.4 * slope$std.error)
  slope <- tidy(lgm(I(x > 0) ~ x, d, binomial()))[2, ]
  expect_gt(slope$conf.low, 2)
  expect_lt(slope$conf.high, 30)
})

test_that("aliased columns are named, and leave the predictor alone", {
  d$w <- d$x - 2 * d$z
  d$one <- 0.1
  expect_message(fit <- lgm(y ~ x + z + w + one, d, poisson()), "`w`, `one`", class = "lapwing_message")
  expect_same_posterior(predict(fit), predict(lgm(y ~ x + z, d, poisson())))
})

test_that("more coefficients than rows give the ridge posterior", {
  wide <- matrix(sin((1:60)^2), 5)
  y <- d$v[1:5]
  fit <- suppressMessages(lgm(y ~ 0 + wide, family = family_gaussian(sd = 0.5), prior = prior_normal(0, 2)))
  exact <- gaussian_posterior(y, wide, diag(4, 12), 0.5)
  expect_moments(tidy(fit), exact$mean, exact$sd)
  expect_true(all(is.finite(tidy(suppressMessages(lgm(y ~ wide)))$estimate)))
})

test_that("a factor with many levels goes sparse and gives the same posterior", {
  d$many <- factor(rep_len(1:60, nrow(d)))
  fit <- lgm(v ~ x + many, d, family_gaussian(sd = 0.5), prior = prior_normal(0, 2), prior_intercept = flat())
  expect_length(fit$model$responses[[1]]$fixed$sparse, 59)
  a <- model.matrix(~ x + many, d)
  covariance <- solve(crossprod(a) * 4 + diag(c(1e-8, rep(0.25, 60))))
  expect_moments(tidy(fit), covariance %*% crossprod(a, d$v) * 4, sqrt(diag(covariance)))
})

test_that("bad priors and oversized factors are refused", {
  expect_refused(lgm(v ~ x, d, prior = list(w = flat())), "`prior` names `w`")
  expect_refused(lgm(v ~ x, d, prior = list(flat())), "must name each coefficient once")
  expect_refused(lgm(v ~ x, d, prior = prior_gamma(1, 1)), "must be a `prior_normal()`")
  expect_refused(lgm(v ~ 0 + x, d, prior_intercept = flat()), "has no intercept")
  expect_refused(lgm(v ~ f, d, subset = f == "a"), "`f` has the single level \"a\"")
  expect_refused(lgm(v ~ factor(x), d, control = lgm_control(max_bytes = 1e4)), "effect `factor(x)`")
})
