# A Gaussian model with fixed sds, for which everything is dense algebra.
gaussian_case <- function(d) {
  d$x <- round(d$x) # so that some rows share their predictor
  d$o <- d$z
  fit <- lgm(
    v ~ x + offset(o) + iid(g, sd = 0.7), d, family_gaussian(sd = 0.5),
    prior = prior_normal(0, 3), prior_intercept = prior_normal(0, 3)
  )
  a <- cbind(1, d$x, diag(8)[d$g, ])
  prior <- diag(c(9, 9, rep(0.49, 8)))
  list(d = d, fit = fit, a = a, prior = prior, y = d$v - d$o)
}

# log p(y_G | y_-G) as the difference of two marginal likelihoods.
refitted_elpd <- function(fit_to, d, rows, response = "y") {
  evidence <- function(d) fit_to(d)$posterior$log_marginal_likelihood
  without <- d
  without[[response]][rows] <- NA
  evidence(d) - evidence(without)
}

vague_fit <- function(formula, d, family, ...) {
  lgm(formula, d, family, prior = prior_normal(0, 3), prior_intercept = prior_normal(0, 3), ...)
}

test_that("a Gaussian model's criteria match their closed forms", {
  case <- gaussian_case(grouped_counts(40, 8))
  exact <- gaussian_posterior(case$y, case$a, case$prior, 0.5)
  error <- case$y - drop(case$a %*% exact$mean)
  variance <- rowSums((case$a %*% exact$covariance) * case$a)
  lppd <- dnorm(error, 0, sqrt(variance + 0.25), log = TRUE)
  spread <- (variance^2 / 2 + error^2 * variance) / 0.25^2
  precision <- solve(case$a %*% case$prior %*% t(case$a) + diag(0.25, 40))
  z <- drop(precision %*% case$y) / sqrt(diag(precision))
  log_cpo <- dnorm(z, log = TRUE) + log(diag(precision)) / 2
  expected <- list(
    nobs = 40, log_marginal_likelihood = exact$log_evidence, effective_parameters = sum(variance) / 0.25,
    dic = -2 * sum(dnorm(error, 0, 0.5, log = TRUE)) + 2 * sum(variance) / 0.25,
    waic = -2 * sum(lppd - spread), elpd_loo = sum(log_cpo)
  )
  expect_equal(as.list(glance(case$fit)), expected, tolerance = 1e-5)
  rows <- augment(case$fit)
  expect_equal(rows$.cpo, exp(log_cpo), tolerance = 1e-5)
  expect_equal(rows$.pit, pnorm(z), tolerance = 1e-5)
  expect_equal(rows$.fitted, case$d$v - error, tolerance = 1e-6)
  expect_equal(residuals(case$fit), error, tolerance = 1e-5)
  expect_equal(residuals(case$fit, "quantile"), z, tolerance = 1e-4)
})

test_that("Gaussian groups match dense algebra, whether or not they follow the model's", {
  case <- gaussian_case(grouped_counts(40, 8))
  evidence <- function(rows) gaussian_posterior(case$y[rows], case$a[rows, ], case$prior, 0.5)$log_evidence
  for (labels in list(case$d$g, case$d$f)) {
    exact <- vapply(unique(labels), function(label) evidence(TRUE) - evidence(labels != label), 0)
    expect_equal(lgm_cv(case$fit, labels)$elpd, unname(exact), tolerance = 1e-7)
  }
  table <- lgm_cv(case$fit, ~ g + f)
  expect_identical(as.character(table$group), unique(paste(case$d$g, case$d$f, sep = ",")))
  expect_identical(lgm_cv(case$fit, replace(case$d$f, case$d$f == "a", NA))$rows, c(16L, 8L))
})

test_that("a row with an effect of its own is predicted from that effect's prior", {
  d <- data.frame(y = c(0, 1, 3, 12, 150, 4000), id = 1:6)
  fit <- lgm(y ~ 0 + iid(id, sd = 3), d, poisson())
  eta <- seq(-25, 25, 0.001)
  average <- function(f, y) vapply(y, function(y) sum(f(y, exp(eta)) * dnorm(eta, 0, 3)) / 1000, 0)
  scores <- pointwise_criteria(fit, fit$model$responses[[1]], pit = TRUE)
  expect_equal(scores$log_cpo, log(average(dpois, d$y)), tolerance = 1e-4)
  expect_equal(scores$up_to, average(ppois, d$y), tolerance = 1e-4)
  expect_equal(scores$below, average(ppois, d$y - 1), tolerance = 1e-4)
})

test_that("weights, offsets and equal rows at one predictor match quadrature", {
  d <- data.frame(y = c(2, 2, 2, 0, 7, NA, 4), w = c(1, 1, 2.5, 1, 0.5, 1, 0), e = c(1, 1, 1, 2, 3, 1, 1))
  fit <- lgm(y ~ offset(log(e)), d, poisson(), weights = w, prior_intercept = prior_normal(0, 3))
  eta <- seq(-5, 3, 0.002)
  l <- vapply(1:5, function(i) d$w[i] * dpois(d$y[i], d$e[i] * exp(eta), log = TRUE), eta)
  p <- proportions(exp(rowSums(l)) * dnorm(eta, 0, 3))
  expect_equal(augment(fit)$.cpo, c(1 / colSums(p * exp(-l)), NA, NA), tolerance = 1e-4)
  waic <- -2 * sum(log(colSums(p * exp(l))) - colSums(p * l^2) + colSums(p * l)^2)
  expect_equal(glance(fit)$waic, waic, tolerance = 1e-4)
  together <- -log(sum(p * exp(-l[, 1] - l[, 3])))
  expect_equal(lgm_cv(fit, c(1, 2, 1, 2, 3, 3, 3))$elpd[1], together, tolerance = 1e-3)
})

test_that("binary clusters with a large sd match quadrature", {
  d <- data.frame(g = rep(1:6, each = 6), y = c(outer(1:6, c(0, 0, 1, 3, 5, 6), "<=")) + 0, o = (1:6 - 3) / 4)
  fit <- lgm(y ~ 0 + o + iid(g, sd = 4), d, binomial(), prior = prior_normal(1, 1e-3))
  u <- seq(-30, 30, 0.01)
  exact <- vapply(split(d, d$g), FUN.VALUE = numeric(3), function(d) {
    l <- vapply(1:6, function(i) dbinom(d$y[i], 1, plogis(u + d$o[i]), log = TRUE), u)
    joint <- exp(rowSums(l)) * dnorm(u, 0, 4) / 100
    p <- proportions(joint)
    waic <- -2 * sum(log(colSums(p * exp(l))) - colSums(p * l^2) + colSums(p * l)^2)
    c(log(sum(joint)), -sum(log(colSums(p * exp(-l)))), waic)
  })
  expect_lt(max(abs(lgm_cv(fit, ~g)$elpd - exact[1, ])), 0.02)
  expect_lt(max(abs(unlist(glance(fit)[c("elpd_loo", "waic")]) - rowSums(exact)[2:3])), 0.05)
})

test_that("a small skewed regression matches quadrature", {
  d <- data.frame(x = c(scale(mtcars$wt)), y = mtcars$am)
  fit <- lgm(y ~ x, d, binomial(), prior = prior_normal(0, 10), prior_intercept = prior_normal(0, 10))
  grid <- expand.grid(a = seq(-8, 5, 0.1), b = seq(-20, 2, 0.1))
  l <- plogis((grid$a + outer(grid$b, d$x)) * rep(2 * d$y - 1, each = nrow(grid)), log.p = TRUE)
  joint <- exp(rowSums(l)) * dnorm(grid$a, 0, 10) * dnorm(grid$b, 0, 10) / 100
  p <- proportions(joint)
  found <- glance(fit)
  expect_lt(abs(found$log_marginal_likelihood - log(sum(joint))), 0.02)
  expect_lt(abs(found$elpd_loo + sum(log(colSums(p * exp(-l))))), 0.1)
  expect_lt(abs(found$waic + 2 * sum(log(colSums(p * exp(l))) - colSums(p * l^2) + colSums(p * l)^2)), 0.1)
})

test_that("the evidence of a long series matches a forward filter", {
  set.seed(1)
  d <- data.frame(t = 1:1000)
  d$y <- rnorm(1000, 0, exp(arima.sim(list(ar = 0.95), 1000, sd = 0.3) / 2))
  eta <- seq(-6, 6, 0.1)
  step <- outer(eta, 0.95 * eta, dnorm, sd = sqrt(1 - 0.95^2)) / 10
  p <- dnorm(eta) / 10
  exact <- 0
  for (y in d$y) {
    p <- p * dnorm(y, 0, exp(eta / 2))
    exact <- exact + log(sum(p))
    p <- drop(step %*% p) / sum(p)
  }
  fit <- lgm(y ~ 0 + ar1(t, sd = 1, rho = 0.95), d, family_stochvol())
  expect_lt(abs(fit$posterior$log_marginal_likelihood - exact), 0.06)
})

test_that("rows and groups match refits when there are hyperparameters", {
  d <- grouped_counts(60, 15)
  d$id <- 1:60
  for (formula in c(y ~ x + offset(log(e)) + iid(g, sd = prior_pc_sd(2, 0.01)), y ~ x + iid(id))) {
    fit_to <- function(d) vague_fit(formula, d, poisson())
    fit <- fit_to(d)
    rows <- c(which.max(d$y), 1:5)
    errors <- abs(lgm_cv(fit)$elpd[rows] - vapply(rows, function(i) refitted_elpd(fit_to, d, i), 0))
    expect_lt(max(errors[-1]), 0.03)
    # The largest count lies in its cavity's far tail, which is the least Gaussian part.
    expect_lt(errors[1], 0.15)
    refits <- vapply(1:4, function(g) refitted_elpd(fit_to, d, d$g == g), 0)
    expect_lt(max(abs(lgm_cv(fit, ~g)$elpd[1:4] - refits)), 0.1)
  }
})

test_that("a Cox row is scored as a whole", {
  skip_if_not_installed("survival")
  d <- survival::kidney
  d$time <- d$time / 100
  family <- family_cox(breaks = c(0, 0.2, 0.5, 1, 2, 6), sd = 0.5)
  fit_to <- function(d) vague_fit(survival::Surv(time, status) ~ sex + iid(id, sd = 0.6), d, family)
  fit <- fit_to(d)
  rows <- c(1, 4, 19, 42)
  scores <- pointwise_criteria(fit, fit$model$responses[[1]], pit = TRUE)
  refits <- vapply(rows, function(i) refitted_elpd(fit_to, d, i, "time"), 0)
  expect_lt(max(abs(scores$log_cpo[rows] - refits)), 0.05)
  # Surviving to a time is what a row censored there observes.
  survival <- vapply(rows, function(i) refitted_elpd(fit_to, within(d, status[i] <- 0), i, "time"), 0)
  expect_lt(max(abs(scores$below[rows] - (1 - exp(survival)))), 0.01)
  expect_identical(scores$up_to == 1, d$status == 0)
  expect_lt(abs(lgm_cv(fit, ~id)$elpd[1] - refitted_elpd(fit_to, d, 1:2, "time")), 0.05)
  expect_refused(residuals(fit), "type = \"quantile\"")

  # Without a varying baseline it is the exponential model, whose rows are not split.
  formula <- survival::Surv(time, status) ~ sex + iid(id, sd = 0.6)
  constant <- vague_fit(formula, d, family_cox(breaks = c(0, 0.5, 2, 6), sd = 1e-3))
  exponential <- vague_fit(formula, d, family_weibull(shape = 1))
  expect_lt(max(abs(unlist(glance(constant)[4:6] - glance(exponential)[4:6]))), 0.2)
  expect_identical(is.na(residuals(exponential)), d$status == 0)
})

test_that("responses that share nothing keep their own criteria", {
  d <- grouped_counts(60, 10)
  a <- observe(y ~ x + iid(g, sd = 0.6), d, poisson())
  b <- observe(v ~ x, d[1:30, ], family_gaussian(sd = 0.7))
  joint <- lgm(list(a = a, b = b))
  apart <- list(lgm(list(a = a)), lgm(list(b = b)))
  expect_lt(max(abs(glance(joint) - glance(apart[[1]]) - glance(apart[[2]]))), 0.05)
  expect_equal(glance(joint, response = "b")[-(2:3)], glance(apart[[2]])[-(2:3)], tolerance = 1e-5)
  expect_equal(augment(joint)$b, augment(apart[[2]]), tolerance = 1e-5)
  expect_equal(residuals(joint, "quantile")$b, residuals(apart[[2]], "quantile"), tolerance = 1e-5)
  together <- lgm_cv(joint, ~g)
  expect_equal(together$elpd, lgm_cv(apart[[1]], ~g)$elpd + lgm_cv(apart[[2]], ~g)$elpd, tolerance = 2e-3)
  expect_identical(lgm_cv(joint, list(a = d$g, b = d$g[1:30])), together)
  expect_identical(lgm_cv(joint)$group[c(1, 61)], c("a.1", "b.1"))
  expect_refused(lgm_cv(joint, d$g), "a list named by response")
  table <- compare(joint, alone = lgm(v ~ x, d[1:30, ], family_gaussian(sd = 0.7)), response = "b")
  expect_lt(abs(table$elpd_diff[2]), 1e-4)
  expect_identical(table$log_bayes_factor, c(0, NA))
})

test_that("results line up with the user's rows, from a saved fit and with any number of threads", {
  d <- grouped_counts(60, 10)
  d$y[3] <- d$x[5] <- NA
  fit <- suppressMessages(lgm(y ~ x + (1 | g), d, poisson(), subset = -1))
  rows <- augment(fit)
  expect_identical(rows[names(d)], d[-1, ])
  expect_identical(which(is.na(rows$.cpo)), c(2L, 4L))
  expect_identical(which(is.na(rows$.fitted)), 4L)
  expect_identical(which(is.na(residuals(fit))), c(2L, 4L))
  expect_identical(lgm_cv(fit)$group, (1:60)[-c(1, 3, 5)])
  expect_identical(lgm_cv(fit, d$g)$group, c(2L, 4L, 6:10, 1L, 3L, 5L))
  expect_equal(augment(fit, newdata = d[2, ])$.fitted, rows$.fitted[1], tolerance = 0.01)
  path <- tempfile()
  saveRDS(fit, path)
  saved <- readRDS(path)
  saved$control$threads <- 1L
  expect_identical(augment(saved), rows)
  expect_identical(lgm_cv(saved, ~g), lgm_cv(fit, ~g))
  expect_refused(augment(fit, data = d[1:5, ]), "60 rows")
  expect_refused(lgm_cv(fit, 1:5), "60 rows")
  expect_refused(lgm_cv(fit, ~absent), "`absent`")
  expect_refused(glance(fit, typo = 1), "`typo`")
  speed <- cars$speed
  expect_identical(names(augment(lgm(speed ~ 1)))[1:2], c("speed", ".fitted"))
})

test_that("the PIT of counts is uniform, and only residuals() uses R's random stream", {
  d <- grouped_counts(1000, 50)
  fit <- lgm(y ~ x + offset(log(e)) + (1 | g), d, poisson())
  before <- .Random.seed
  expect_gt(ks.test(augment(fit)$.pit, "punif")$p.value, 0.01)
  expect_identical(.Random.seed, before)
  draws <- lapply(c(1, 1, 2), function(seed) {
    set.seed(seed)
    residuals(fit, "quantile")
  })
  expect_identical(draws[[1]], draws[[2]])
  expect_false(identical(draws[[1]], draws[[3]]))
  expect_gt(sd(residuals(lgm(y ~ 1, d, poisson()), "quantile")), 1.3)
})

test_that("a group that decides the hyperparameters is flagged", {
  d <- grouped_counts(60, 6)
  d$v[d$g == 2] <- 10 * d$v[d$g == 2]
  expect_warning(lgm_cv(lgm(v ~ x, d), ~g), "group 2 ", class = "lapwing_warning_cross_validation")
  expect_warning(
    compare(free = lgm(v ~ x, d), fixed = lgm(v ~ x, d, family_gaussian(sd = 5)), groups = ~g),
    "^`free` changes"
  )
})

test_that("compare() ranks fits by paired differences", {
  d <- grouped_counts()
  plain <- lgm(y ~ x, d, poisson())
  mixed <- lgm(y ~ x + (1 | g), d, poisson())
  table <- compare(plain, mixed)
  difference <- log(augment(plain)$.cpo / augment(mixed)$.cpo)
  expect_identical(table$model, c("mixed", "plain"))
  expect_equal(table$elpd_diff, c(0, sum(difference)))
  expect_equal(table$se_diff, c(0, sqrt(120) * sd(difference)))
  expect_equal(table$log_bayes_factor[2], glance(plain)[[2]] - glance(mixed)[[2]])
  expect_identical(compare(list(plain = plain, mixed = mixed)), table)
  expect_equal(compare(plain, mixed, criterion = "waic")$elpd[1], -glance(mixed)$waic / 2)
  expect_equal(compare(plain, mixed, groups = ~g)$elpd[1], sum(lgm_cv(mixed, ~g)$elpd))

  expect_refused(compare(plain, lgm(y ~ x, d[-1, ], poisson())), "120 and 119")
  expect_refused(compare(plain, lgm(y ~ x, d[120:1, ], poisson())), "values of the response")
  expect_refused(compare(plain, lgm(y ~ x, d, poisson(), weights = e)), "weights")
  expect_refused(compare(plain), "two or more")
  expect_refused(compare(plain, mixed, critrion = "waic"), "`critrion`")
})

test_that("there is a Bayes factor only between equal flat directions", {
  d <- grouped_counts()
  smooth <- lgm(v ~ x + rw2(g), d)
  expect_message(table <- compare(smooth, lgm(v ~ x + rw1(g), d)), class = "lapwing_message_flat_directions")
  expect_identical(table$log_bayes_factor, c(0, NA))
  expect_false(anyNA(compare(smooth, lgm(v ~ rw2(g, name = "other"), d))$log_bayes_factor))
  expect_false(anyNA(compare(lgm(v ~ x, d), lgm(v ~ x + rw1(g), d))$log_bayes_factor))
})
