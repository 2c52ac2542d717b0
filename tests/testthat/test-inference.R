# The engine's approximations against differences, quadrature and each other.

log_posterior <- function(fit, theta, method) {
  task <- list(
    model = engine_model(fit$model), control = fit$control["max_bytes"], method = method, theta = theta
  )
  engine("log_posterior", task)
}

expect_gradient <- function(fit, method, tolerance) {
  theta <- fit$posterior$design$centre + 0.3
  differences <- vapply(seq_along(theta), function(k) {
    step <- 0.02 * (seq_along(theta) == k)
    (log_posterior(fit, theta + step, method)$value - log_posterior(fit, theta - step, method)$value) / 0.04
  }, 0)
  testthat::expect_equal(log_posterior(fit, theta, method)$gradient, differences, tolerance = tolerance)
}

test_that("the gradient is that of the log posterior, for random terms and families", {
  fits <- lapply(
    1:25, function(seed) suppressWarnings(fit_random(random_model(seed, 150), control = at_mode()))
  )
  for (fit in Filter(function(fit) length(fit$posterior$design$centre) > 0, fits)) {
    expect_gradient(fit, "simplified_laplace", 5e-3)
  }
})

test_that("the gradient covers shared scales and expectation propagation", {
  set.seed(1)
  d <- data.frame(g = rep(1:25, 4), x = rnorm(100))
  u <- rnorm(25)[d$g]
  d <- transform(d, count = rnbinom(100, 3, mu = exp(u + x)), seen = rbinom(100, 1, plogis(0.7 * u)))
  fit <- lgm(list(
    a = observe(count ~ x + rw1(g, name = "u"), d, family_negbinomial()),
    b = observe(seen ~ shared("u", g, scale = prior_normal(1, 1)), d, binomial())
  ))
  expect_gradient(fit, "simplified_laplace", 2e-3)
  expect_gradient(fit, "expectation_propagation", 0.03)
})

test_that("each strategy does what it promises on a skewed posterior with two coefficients", {
  d <- data.frame(x = c(-2, -1, -1, 0, 0, 1, 1, 2), y = c(0, 0, 1, 0, 2, 1, 4, 3))
  grid <- expand.grid(a = seq(-4, 2, 0.02), b = seq(-1.5, 3.5, 0.02))
  eta <- outer(grid$a, rep(1, 8)) + outer(grid$b, d$x)
  log_density <- drop(eta %*% d$y) - rowSums(exp(eta)) - sum(lfactorial(d$y)) +
    dnorm(grid$a, 0, 3, log = TRUE) + dnorm(grid$b, 0, 3, log = TRUE)
  fit_by <- function(strategy) {
    vague <- prior_normal(0, 3)
    suppressWarnings(
      lgm(y ~ x, d, poisson(), prior = vague, prior_intercept = vague, control = lgm_control(strategy))
    )
  }
  for (case in list(list("auto", 0.02), list("laplace", 0.02), list("simplified_laplace", 0.08))) {
    fit <- fit_by(case[[1]])
    expect_summary(tidy(fit)[1, ], grid_summary(grid$a, log_density), case[[2]])
    expect_summary(tidy(fit)[2, ], grid_summary(grid$b, log_density), case[[2]])
    expect_summary(predict(fit)[6, ], grid_summary(round(grid$a + grid$b, 2), log_density), case[[2]])
  }
  mode <- unlist(grid[which.max(log_density), ])
  expect_lt(max(abs(tidy(fit_by("gaussian"))$estimate - mode)), 0.015)
  evidence <- log(sum(exp(log_density)) * 0.02^2)
  expect_lt(abs(fit_by("auto")$posterior$log_marginal_likelihood - evidence), 0.01)
})

test_that("a variance near zero has the posterior that quadrature gives, under every rule", {
  d <- data.frame(y = c(28, 8, -3, 7, -1, 1, 18, 12), se = c(15, 10, 16, 11, 9, 11, 10, 18), school = 1:8)
  sds <- seq(0.005, 90, 0.01)
  exact <- lapply(sds[seq(1, length(sds), 5)], function(sd) {
    gaussian_posterior(d$y, cbind(1, diag(8)), diag(c(50, rep(sd, 8))^2), d$se)
  })
  thinned <- sds[seq(1, length(sds), 5)]
  log_joint <- vapply(exact, `[[`, 0, "log_evidence") + dexp(thinned, -log(0.05) / 30, log = TRUE)
  weights <- exp(log_joint - max(log_joint))
  first <- vapply(exact, function(point) c(point$mean[2], point$sd[2]), c(0, 0))
  effects <- seq(-60, 90, 0.1)
  density <- vapply(effects, function(u) sum(weights * dnorm(u, first[1, ], sqrt(first[2, ]^2 + 0.05^2))), 0)
  for (integration in c("auto", "grid", "ccd")) {
    fit <- lgm(
      y ~ iid(school, sd = prior_pc_sd(30, 0.05)), d, family_gaussian(se = se),
      prior_intercept = prior_normal(0, 50), control = lgm_control(integration = integration)
    )
    expect_summary(tidy(fit, "hyper"), grid_summary(thinned, log_joint), 0.015)
    expect_summary(tidy(fit, "random")[1, ], grid_summary(effects, log(density)), 0.03)
  }
})

test_that("binary clusters with a large sd agree with quadrature over each cluster", {
  set.seed(3)
  successes <- rbinom(80, 5, plogis(-1 + rnorm(80, sd = 3)))
  # A covariate with a negligible prior keeps a cluster's rows from being merged.
  d <- data.frame(g = rep(1:80, each = 5), y = c(outer(1:5, successes, "<=")) + 0, x = rnorm(400))
  fit <- lgm(
    y ~ x + iid(g, sd = prior_pc_sd(10, 0.01)), d, binomial(),
    prior = prior_normal(0, 1e-3), prior_intercept = prior_normal(0, 10)
  )
  grid <- expand.grid(intercept = seq(-4, 2, 0.05), sd = seq(1, 8, 0.05))
  z <- seq(-6, 6, 0.1)
  p <- plogis(grid$intercept + outer(grid$sd, z))
  by_count <- vapply(0:5, function(k) log(drop((p^k * (1 - p)^(5 - k)) %*% dnorm(z)) * 0.1), grid$sd)
  log_density <- drop(by_count %*% tabulate(successes + 1, 6)) +
    dnorm(grid$intercept, 0, 10, log = TRUE) + dexp(grid$sd, -log(0.01) / 10, log = TRUE)
  expect_summary(tidy(fit, "fixed")[1, ], grid_summary(grid$intercept, log_density), 0.05)
  expect_summary(tidy(fit, "hyper"), grid_summary(grid$sd, log_density), 0.05)
  expect_lt(abs(fit$posterior$log_marginal_likelihood - log(sum(exp(log_density)) * 0.05^2)), 0.1)
})

test_that("two variances that only the prior tells apart agree with quadrature", {
  set.seed(4)
  d <- data.frame(y = rnorm(400, sd = 2), row = 1:400)
  prior <- prior_pc_sd(5, 0.05)
  fit <- suppressWarnings(lgm(y ~ 0 + iid(row, sd = prior), d, family_gaussian(prior)))
  grid <- expand.grid(a = seq(0.0025, 2.6, 0.005), b = seq(0.0025, 2.6, 0.005))
  variance <- grid$a^2 + grid$b^2
  log_density <- -200 * log(variance) - sum(d$y^2) / variance / 2 + log(0.05) / 5 * (grid$a + grid$b)
  for (k in 1:2) expect_summary(tidy(fit, "hyper")[k, ], grid_summary(grid$a, log_density), 0.06)
})

test_that("a series that may be a constant, with any sd, agrees with quadrature", {
  # The intercept absorbs a series whose rho is near one, so there the sd has a long spur.
  sds <- seq(0.005, 20, 0.01)
  series <- function(seed, n) {
    set.seed(seed)
    noise <- rnorm(n)
    sd <- runif(1, 0, 1.5)
    rho <- runif(1, 0.5, 0.98)
    data.frame(t = 1:n, y = noise + sd * sqrt(1 - rho^2) * c(arima.sim(list(ar = rho), n)))
  }
  # The spur continues the sd's own ridge in the first, and lies apart from it in the second.
  for (d in list(series(116, 40), series(29, 80))) {
    fit <- lgm(
      y ~ ar1(t, sd = prior_pc_sd(10), rho = prior_beta(1, 1)), d, family_gaussian(sd = 1),
      prior_intercept = prior_normal(0, 30)
    )
    given_rho <- function(logit) {
      modes <- eigen(toeplitz(tanh(logit / 2)^(d$t - 1)), symmetric = TRUE)
      variances <- 1 + outer(modes$values, sds^2)
      ones <- colSums(modes$vectors)
      y <- drop(d$y %*% modes$vectors)
      precision <- colSums(ones^2 / variances) + 1 / 30^2
      mean <- colSums(ones * y / variances) / precision
      deviance <- colSums(log(variances) + y^2 / variances) + log(precision) - mean^2 * precision
      log_density <- dlogis(logit, log = TRUE) + log(0.01) / 10 * sds - deviance / 2
      data.frame(sd = sds, mean, precision, log_density)
    }
    grid <- do.call(rbind, lapply(seq(-8, 14, 0.25), given_rho))
    expect_summary(tidy(fit, "hyper")[1, ], grid_summary(grid$sd, grid$log_density), 0.06)
    weights <- proportions(exp(grid$log_density))
    variance <- sum(weights * (1 / grid$precision + grid$mean^2)) - sum(weights * grid$mean)^2
    expect_equal(tidy(fit)$std.error[1] / sqrt(variance), 1, tolerance = 0.06)
  }
})

test_that("a category without events has its exact marginal among many rows and coefficients", {
  set.seed(5)
  d <- data.frame(f = factor(c(rep(1, 12), sample(2:30, 3000, replace = TRUE))))
  d$y <- rbinom(nrow(d), 1, 0.3) * (d$f != 1)
  fit <- lgm(y ~ 0 + f, d, binomial(), prior = prior_normal(0, 5))
  values <- seq(-25, 3, 0.01)
  exact <- grid_summary(values, 12 * plogis(-values, log.p = TRUE) + dnorm(values, 0, 5, log = TRUE))
  expect_summary(tidy(fit)[1, ], exact, 0.05)
  expect_summary(predict(fit)[1, ], exact, 0.05)
})

test_that("a rare event beside a random intercept agrees with quadrature", {
  d <- data.frame(g = 1:60, exposed = rep(0:1, each = 30), y = c(rep(c(0, 1, 2, 5, 1), 6), 1, numeric(29)))
  fit <- lgm(y ~ 0 + exposed + iid(g, sd = 0.8), d, poisson(), prior = prior_normal(0, 10))
  values <- seq(-16, 0, 0.01)
  z <- seq(-6, 6, 0.1)
  mass <- function(y) drop(dpois(y, exp(outer(values, 0.8 * z, "+"))) %*% dnorm(z))
  exact <- grid_summary(values, log(mass(1)) + 29 * log(mass(0)) + dnorm(values, 0, 10, log = TRUE))
  expect_identical(fit$posterior$design$best_method, "cubature")
  expect_summary(tidy(fit)[1, ], exact, 0.04)
})

test_that("outliers leave their neighbours' leave-one-out densities as refits give them", {
  skip_if_not_installed("lme4")
  refit <- function(d) lgm(Reaction ~ Days + (Days | Subject), d, family_student(3, 30))
  d <- lme4::sleepstudy
  elpd <- suppressWarnings(lgm_cv(refit(d)))$elpd[50]
  eta <- predict(refit(replace(d, "Reaction", list(replace(d$Reaction, 50, NA)))))[50, ]
  scale <- 30 / sqrt(3)
  density <- function(x) dnorm(x, eta$estimate, eta$std.error) * dt((d$Reaction[50] - x) / scale, 3) / scale
  expect_lt(abs(elpd - log(integrate(density, 200, 500)$value)), 0.1)
})

test_that("expectation propagation recovers where the Laplace approximation is nearly singular", {
  # Zeros that either part of the model can explain: at the hyperparameters' mode a latent mode is vanishing.
  fit <- expect_no_warning(fit_random(random_model(3598)))
  expect_identical(fit$posterior$design$method, "expectation_propagation")
  expect_lt(max(predict(fit)$std.error), 10)
})

test_that("a range that the data leave open is followed only as far as its precision is sound", {
  set.seed(8)
  d <- data.frame(east = runif(40), north = runif(40), y = rnorm(40))
  fit <- lgm(y ~ matern(east, north, sd = 0.1), d, family_gaussian(sd = 1))
  longest <- fit$model$hypers[[2]]$ceiling
  expect_equal(max(fit$posterior$hypers[[2]]$x), longest)
  expect_lte(max(hyper_points(fit, fit$posterior$design)[2, ]), longest * (1 + 1e-9))
  expect_gt(longest, 100)
  # So long a field is a constant whose sd grows as the range. That and the prior each give a slope of -1.
  expect_lt(abs(log_posterior(fit, log(longest), "gaussian")$gradient + 2), 0.15)
  prior <- prior_lognormal(log(longest), 0.1)
  at_ceiling <- tidy(update(fit, . ~ matern(east, north, sd = 0.1, range = prior)), "hyper")
  expect_equal(at_ceiling$median, longest, tolerance = 0.02)
})
