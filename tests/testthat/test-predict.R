set.seed(1)

test_that("new rows, terms, totals and new observations match dense algebra", {
  exact <- known_gaussian()
  fit <- exact$fit
  new <- data.frame(
    x = c(0.3, -2, 1, 0, exact$data$x[5]), z = 1:5, g = c(2, 13, 13, 14, 5), w = c(1, 2, 3, 4, 5)
  )
  a <- exact$design(new)
  link <- predict(fit, new, above = 3)
  expect_combinations(link, exact, a, new$z)
  expect_equal(link$exceedance, pnorm(3, link$estimate, link$std.error, lower.tail = FALSE))
  expect_combinations(predict(fit, new[-2], offset = FALSE), exact, a)
  expect_combinations(predict(fit, new, "predictive"), exact, a, new$z, noise = 0.5)
  only <- function(columns) a * (col(a) %in% columns)
  expect_combinations(predict(fit, new["x"], terms = "x"), exact, only(2))
  expect_combinations(predict(fit, new[1:2], terms = "fixed"), exact, only(1:2), new$z)
  expect_combinations(predict(fit, new["g"], terms = "iid(g)"), exact, only(3:16))
  totals <- predict(fit, new, by = "g", weights = w)
  expect_identical(totals$g, c(2, 5, 13, 14))
  expect_combinations(totals, exact, rowsum(a * new$w, new$g), rowsum(new$z * new$w, new$g))
})

test_that("rows that are solved for agree with those that join the model", {
  set.seed(2)
  d <- data.frame(g = rep(1:400, 2), y = rpois(800, 2 * exp(rnorm(400, sd = 0.5))))
  fit <- lgm(y ~ iid(g), d, poisson())
  total <- predict(fit, weights = 1 / 800)
  expect_equal(total$estimate, mean(predict(fit)$estimate), tolerance = 1e-3)
  expect_draws_match(as.matrix(rowMeans(posterior_linpred(fit, ndraws = 8000))), total)

  fit <- lgm(y ~ iid(g, sd = 0.5), d, family_gaussian(sd = 1), prior_intercept = prior_normal(0, 3))
  a <- cbind(1, indicators(d$g))
  expect_combinations(
    predict(fit, weights = 1), gaussian_posterior(d$y, a, diag(c(9, rep(0.25, 400))), 1), t(colSums(a))
  )
})

test_that("the training data give the fitted values, however they are cut", {
  d <- grouped_counts()
  fit <- lgm(y ~ poly(x, 2) + splines::ns(z, 2) + scale(e) + f + offset(log(e)) + iid(g, by = z), d,
    family_poisson(zero_inflation = prior_beta(1, 9))
  )
  own <- predict(fit, type = "response")
  expect_identical(own$estimate, fitted(fit))
  expect_identical(predict(fit, d[names(d) != "y"], "response"), own)
  expect_identical(predict(fit, d[7, ], "response")$estimate, fitted(fit)[7])
  mixed <- rbind(d[9, ], transform(d[1:2, ], x = c(NA, 5)), d[3, ])
  expect_identical(predict(fit, mixed, "response")$estimate[-3], c(fitted(fit)[9], NA, fitted(fit)[3]))
  expect_identical(dim(predict(fit, d[0, ], "response")), c(0L, 6L))
  expect_true(all(is.na(predict(fit, mixed[2, ], "predictive"))))
})

test_that("forecasts and unseen levels agree with a refit that has those rows", {
  set.seed(3)
  d <- data.frame(t = 1:70, g = c(rep(1:6, 10), rep(6:7, 5)))
  d$y <- replace(rpois(70, exp(1.5 + sin(d$t / 5) + rnorm(7, sd = 0.3)[d$g])), 61:70, NA)
  fit_to <- function(d) lgm(y ~ ar1(t) + iid(g), d, poisson())
  forecast <- predict(fit_to(d[1:60, ]), d[61:70, ])
  expect_same_posterior(forecast, predict(fit_to(d))[61:70, ], 0.02)
  expect_true(all(diff(forecast$std.error[c(1, 3, 5, 7)]) > 0))

  walk <- lgm(y ~ rw1(t, sd = 1), d[1:60, ], family_gaussian(sd = 1))
  ahead <- predict(walk, data.frame(t = c(60:63, 30, 30.5, 31)))
  expect_equal(ahead$estimate[2:4], rep(ahead$estimate[1], 3))
  step <- 1 / exp(mean(log(diag(MASS::ginv(crossprod(diff(diag(60))))))))
  expect_equal(diff(ahead$std.error[1:4]^2), rep(step, 3), tolerance = 1e-5)
  expect_equal(ahead$estimate[6], mean(ahead$estimate[c(5, 7)]))
})

test_that("the response and a new observation match quadrature", {
  d <- data.frame(y = c(3, 7, 4, 9, 5, 6))
  fit <- lgm(y ~ 1, d, poisson(), prior_intercept = prior_normal(0, 100))
  # Under a flat prior the rate is gamma, and a new count negative binomial.
  rate <- predict(fit, d[1, , drop = FALSE], "response", above = 7)
  expected <- c(34 / 6, sqrt(34) / 6, qgamma(c(0.025, 0.5, 0.975), 34, 6), 33 / 6, 1 - pgamma(7, 34, 6))
  expect_equal(unlist(rate, use.names = FALSE), expected, tolerance = 2e-3)
  count <- predict(fit, d[1, , drop = FALSE], "predictive", above = 7.5)
  expected <- c(
    34 / 6, sqrt(34 * 7) / 6, qnbinom(c(0.025, 0.5, 0.975), 34, 6 / 7), 5, 1 - pnbinom(7, 34, 6 / 7)
  )
  expect_equal(unlist(count, use.names = FALSE), expected, tolerance = 2e-3)

  fit <- lgm(
    dist ~ speed, cars, family_gaussian(sd = prior_lognormal(3, 10)), prior = flat(), prior_intercept = flat()
  )
  new <- data.frame(speed = c(5, 21))
  classical <- predict(lm(dist ~ speed, cars), new, interval = "prediction")
  limits <- as.matrix(predict(fit, new, "predictive")[c("median", "conf.low", "conf.high")])
  expect_lt(max(abs(limits - classical)), 0.1)

  fit <- lgm(dist ~ speed, cars, family_lognormal(sd = 1.2))
  link <- predict(fit, new)
  variance <- link$std.error^2 + 1.2^2
  mean <- exp(link$estimate + variance / 2)
  expect_moments(predict(fit, new, "predictive"), mean, mean * sqrt(expm1(variance)), 5e-3)
})

test_that("a mean that depends on hyperparameters matches a grid over the exact posterior", {
  set.seed(4)
  time <- rweibull(60, 1.5, 300)
  fit <- lgm(time ~ 1, family = family_weibull(prior_lognormal(0, 1)), prior_intercept = prior_normal(0, 100))
  grid <- expand.grid(shape = seq(0.7, 2.8, length.out = 200), log_scale = seq(5.1, 6.4, length.out = 400))
  log_density <- Reduce(`+`, lapply(time, dweibull, grid$shape, exp(grid$log_scale), log = TRUE))
  weights <- proportions(exp(log_density - max(log_density)) * dlnorm(grid$shape) * grid$shape)
  expect_grid <- function(table, values) {
    mean <- sum(weights * values)
    limits <- approx(cumsum(weights[order(values)]), sort(values), c(0.025, 0.975), ties = min)$y
    sd <- sqrt(sum(weights * (values - mean)^2))
    expect_same_posterior(table, data.frame(estimate = mean, std.error = sd), 0.02)
    expect_lt(max(abs(c(table$conf.low, table$conf.high) - limits)) / sd, 0.05)
  }
  one <- data.frame(id = 1)
  scale <- exp(grid$log_scale)
  survival <- pweibull(400, grid$shape, scale, lower.tail = FALSE)
  expect_grid(predict(fit, one, "response"), scale * gamma(1 + 1 / grid$shape))
  expect_grid(predict(fit, one, "survival", times = 400), survival)
  expect_grid(predict(fit, one, "hazard", times = 400), dweibull(400, grid$shape, scale) / survival)
  expect_equal(
    predict(fit, one, "predictive", above = 400)$exceedance, sum(weights * survival), tolerance = 5e-3
  )
})

test_that("each family's summaries match its draws", {
  d <- grouped_counts()
  d <- transform(d, n = y + 6, p = plogis(v), big = y * 500 + 3, k = ordered(pmin(y, 3)), s = z + 0.5)
  models <- list(
    list(cbind(y, n - y) ~ x, family_betabinomial()), list(y ~ x, family_hurdle()),
    list(k ~ x, family_ordinal()), list(exp(v) ~ x, family_gamma()),
    list(big ~ x, family_negbinomial()), list(p ~ x, family_beta()), list(exp(v) ~ x, family_lognormal()),
    list(I(y * z) ~ x, family_tweedie()), list(v ~ x, family_student(df = 8)),
    list(v ~ x, family_gaussian(se = s)), list(y ~ x, family_poisson(exposure = s))
  )
  new <- data.frame(x = 0.5, n = 40, s = 2)
  for (model in models) {
    fit <- lgm(model[[1]], d, model[[2]], control = lgm_control("simplified_laplace"))
    expect_draws_match(posterior_epred(fit, new, ndraws = 2e4), predict(fit, new, "response"))
    expect_draws_match(posterior_predict(fit, new, ndraws = 5e4), predict(fit, new, "predictive"), 0.05)
  }
})

test_that("a Cox model's curves are near those of coxph()", {
  skip_if_not_installed("survival")
  strata <- survival::strata
  new <- data.frame(age = c(50, NA, 70), sex = c(1, 1, 2))
  fit <- lgm(survival::Surv(time, status) ~ age, survival::lung, family_cox(strata = sex))
  curves <- predict(fit, new, "survival", times = c(200, 400))
  peer <- survival::coxph(survival::Surv(time, status) ~ age + strata(sex), survival::lung)
  peer <- summary(survival::survfit(peer, new[-2, ]), times = c(200, 400))
  expect_identical(is.na(curves$estimate), rep(c(FALSE, TRUE, FALSE), each = 2))
  expect_lt(max(abs(curves$estimate[-(3:4)] - peer$surv) / peer$std.err), 0.7)
  expect_equal(curves$std.error[-(3:4)], peer$std.err, tolerance = 0.2)

  set.seed(1)
  cumulative <- -log(predict(fit, new[1, ], "survival", times = 400)$median)
  expect_equal(sum(predict(fit, new[1, ], "hazard", times = 1:400)$estimate), cumulative, tolerance = 0.02)
})

test_that("joint models predict by response", {
  fit <- two_responses()
  new <- data.frame(x = 0, e = 2, g = c(3, 99))
  expect_refused(predict(fit, new), "`response`")
  for (response in c("size", "count")) {
    draws <- posterior_linpred(fit, new, response = response, ndraws = 2e4)
    expect_draws_match(draws, predict(fit, new, response = response))
  }
  expect_identical(predict(fit, grouped_counts(), "response", response = "count")$estimate, fitted(fit)$count)
  total <- predict(fit, type = "response", weights = 1, response = "count")
  expect_equal(total$estimate, sum(fitted(fit)$count), tolerance = 0.01)
})

test_that("sf data give sf", {
  skip_if_not_installed("sf")
  d <- sf::st_as_sf(grouped_counts(), coords = c("z", "e"))
  fit <- lgm(v ~ x, d, subset = g < 4)
  expect_identical(sf::st_geometry(predict(fit, d[5:1, ])), sf::st_geometry(d[5:1, ]))
  expect_identical(sf::st_geometry(predict(fit)), sf::st_geometry(d[d$g < 4, ]))
})

test_that("a saved fit predicts and draws in a new process", {
  d <- grouped_counts()
  degree <- 2
  fit <- lgm(y ~ poly(x, degree) + offset(log(e)) + iid(g), d, poisson())
  uses <- quote({
    set.seed(1)
    new <- data.frame(x = 0.1, e = 2, g = c(1, 50))
    list(
      predict(fit, new, "predictive"), posterior_predict(fit, new), lgm_draws(fit, 10), vcov(fit),
      log_lik(fit)
    )
  })
  path <- tempfile()
  saveRDS(list(fit = fit, uses = uses), path)
  script <- "library(lapwing); path <- commandArgs(TRUE); x <- readRDS(path); saveRDS(eval(x$uses, x), path)"
  system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(script), shQuote(path)))
  expect_identical(readRDS(path), eval(uses))
})

test_that("bad requests are refused", {
  d <- grouped_counts()
  x <- 1:2
  fit <- lgm(y ~ x + f + offset(log(e)) + iid(g), d, poisson())
  expect_refused(predict(fit, d[1:2, names(d) != "x"]), "needs the column `x`")
  expect_refused(predict(fit, d[names(d) != "e"]), "offset = FALSE")
  expect_refused(predict(fit, transform(d, f = "q")), "without a coefficient: q")
  expect_refused(predict(fit, transform(d, x = Inf)), "`x` is infinite")
  expect_refused(predict(fit, transform(d, x = as.character(x))), "type it had")
  expect_refused(predict(fit, transform(d, x = NA), weights = 1), "without missing values")
  expect_identical(predict(fit, transform(d[1, ], x = 2000), "predictive")$estimate, Inf)
  expect_refused(predict(fit, 1:3), "data frame")
  expect_refused(predict(fit, terms = "g"), "iid(g)")
  expect_refused(predict(fit, above = 1:2), "`above`")
  expect_refused(predict(fit, by = "year"), "`by`")
  expect_refused(predict(fit, weights = 1:2), "`weights`")
  expect_refused(predict(fit, type = "survival", times = 1), "survival models")
  expect_refused(predict(fit, se.fit = TRUE), "`se.fit`")
  expect_refused(predict(lgm(cbind(y, g) ~ x, d, binomial()), d["x"], "predictive"), "needs the column")
  expect_warning(
    predict(fit, transform(d, x = replace(x, 2, NA)), weights = 1), class = "lapwing_warning_missing"
  )
})

test_that("a polynomial in two variables is predicted at one row", {
  d <- grouped_counts()
  fit <- lgm(v ~ poly(x, z, degree = 2), d)
  expect_same_posterior(predict(fit, d[3, ]), predict(fit)[3, ])
})
