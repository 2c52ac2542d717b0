# With ample data and default priors, each posterior should sit on the maximum likelihood estimate.

fit_data <- local({
  set.seed(20)
  n <- 1200
  x <- rnorm(n)
  data.frame(x, eta = 0.4 + 0.6 * x, group = gl(3, 1, n), is_extra_zero = runif(n) < 0.3)
})
n <- nrow(fit_data)
mu <- exp(fit_data$eta)

fit_response <- function(y, family, formula = y ~ x) {
  data <- fit_data
  data$y <- y
  tidy(lgm(formula, data, family))
}

# Each of `values`, in the order of the estimates, lies within `sds` posterior standard deviations.
expect_estimates <- function(estimates, values, sds = 0.25) {
  testthat::expect_identical(nrow(estimates), length(values))
  testthat::expect_lt(max(abs(estimates$estimate - values) / estimates$std.error), sds)
}

expect_like_peer <- function(estimates, coefficients, covariance, hypers = NULL) {
  errors <- sqrt(diag(covariance))
  expect_estimates(estimates, c(coefficients, hypers))
  testthat::expect_lt(max(abs(estimates$std.error[seq_along(errors)] / errors - 1)), 0.05)
}

test_that("the families of glm() agree with it", {
  set.seed(1)
  successes <- rbinom(n, 5, plogis(fit_data$eta))
  cases <- c(
    list(list(rpois(n, mu), poisson()), list(rnorm(n, 5 * mu), gaussian("log"))),
    lapply(c("logit", "probit", "cloglog"), \(link) list(cbind(successes, 5 - successes), binomial(link)))
  )
  for (case in cases) {
    y <- case[[1]]
    is_gaussian <- case[[2]]$family == "gaussian"
    peer <- glm(y ~ x, case[[2]], fit_data, start = c(1, 0))
    expect_like_peer(fit_response(y, case[[2]]), coef(peer), vcov(peer), if (is_gaussian) sigma(peer))
  }
})

test_that("known standard errors give weighted least squares", {
  set.seed(2)
  se <- exp(fit_data$x / 2)
  y <- rnorm(n, fit_data$eta, se)
  peer <- summary(lm(y ~ x, fit_data, weights = se^-2))
  expect_like_peer(fit_response(y, family_gaussian(se = exp(x / 2))), coef(peer)[, 1], peer$cov.unscaled)
  further <- fit_response(y + rnorm(n, 0, 0.8), family_gaussian(prior_pc_sd(3), se = exp(x / 2)))
  expect_estimates(further, c(0.4, 0.6, 0.8), sds = 3.5)
})

test_that("counts, amounts and proportions agree with glmmTMB", {
  skip_if_not_installed("glmmTMB")
  set.seed(3)
  p <- plogis(fit_data$eta)
  proportions <- rbeta(n, 6 * p, 6 * (1 - p))
  pairs <- function(successes) cbind(successes, 10 - successes)
  kept <- !fit_data$is_extra_zero
  flat <- prior_beta(1, 1)
  check <- function(y, family, peer_family, zeros = ~0) {
    data <- fit_data
    data$y <- y
    peer <- suppressWarnings(glmmTMB::glmmTMB(y ~ x, data, peer_family, ziformula = zeros))
    parameters <- split(peer$fit$par, sub("betadisp", "betad", names(peer$fit$par)))
    hypers <- c(
      if (family$name == "tweedie") 1 + plogis(parameters$psi),
      if (length(parameters$betad)) sigma(peer)^(if (family$name == "gamma") -2 else 1),
      if (length(parameters$betazi)) plogis(parameters$betazi)
    )
    expect_like_peer(fit_response(y, family), parameters$beta, vcov(peer)$cond, hypers)
  }
  counts <- rnbinom(n, 2, mu = 3 * mu)
  check(counts, family_negbinomial(), glmmTMB::nbinom2())
  check(counts * kept, family_negbinomial(zero_inflation = flat), glmmTMB::nbinom2(), ~1)
  check(counts * kept, family_hurdle(family_negbinomial()), glmmTMB::truncated_nbinom2(), ~1)
  check(rpois(n, mu) * kept, family_poisson(flat), poisson(), ~1)
  check(qpois(runif(n, dpois(0, mu)), mu), family_truncated(), glmmTMB::truncated_poisson())
  check(pairs(rbinom(n, 10, p) * kept), family_binomial(flat), binomial(), ~1)
  check(pairs(rbinom(n, 10, proportions)), family_betabinomial(), glmmTMB::betabinomial())
  check(proportions, family_beta(), glmmTMB::beta_family())
  check(rgamma(n, 3, 3 / mu), family_gamma(), Gamma("log"))
  check(rgamma(n, rpois(n, 2 * sqrt(mu)), 2 / sqrt(mu)), family_tweedie(), glmmTMB::tweedie())
})

test_that("heavy tails and volatility are recovered", {
  set.seed(4)
  errors <- rt(n, 5) * sqrt(3 / 5)
  expect_estimates(fit_response(fit_data$eta + 2 * errors, family_student()), c(0.4, 0.6, 5, 2), sds = 3.5)
  expect_estimates(fit_response(sqrt(mu) * errors, family_stochvol_t()), c(0.4, 0.6, 5), sds = 3.5)
  expect_estimates(fit_response(sqrt(mu) * rnorm(n), family_stochvol()), c(0.4, 0.6), sds = 3.5)
})

test_that("ordered categories agree with MASS::polr()", {
  skip_if_not_installed("MASS")
  set.seed(5)
  y <- cut(fit_data$eta + rlogis(n), c(-Inf, -1, 0, 1.5, Inf), ordered_result = TRUE)
  for (link in c("logit", "probit", "cloglog")) {
    peer <- MASS::polr(y ~ x, fit_data, method = sub("logit", "logistic", link), Hess = TRUE)
    estimates <- fit_response(y, family_ordinal(link = link))
    expect_like_peer(estimates, c(-peer$zeta[1], coef(peer)), vcov(peer)[2:1, 2:1], diff(peer$zeta))
  }
})

test_that("censored times agree with survival::survreg()", {
  skip_if_not_installed("survival")
  set.seed(6)
  time <- rweibull(n, 1.5, mu)
  visit <- floor(2 * time) / 2
  responses <- list(
    survival::Surv(pmin(time, 2), time < 2),
    survival::Surv(ifelse(visit > 0, visit, NA), ifelse(visit < 3, visit + 0.5, NA), type = "interval2")
  )
  for (y in responses) {
    for (name in c("exponential", "weibull", "lognormal", "loglogistic")) {
      peer <- survival::survreg(y ~ x, fit_data, dist = name)
      is_hazard <- name %in% c("exponential", "weibull")
      hyper <- switch(name, exponential = NULL, lognormal = peer$scale, 1 / peer$scale)
      expect_estimates(fit_response(y, name), c(coef(peer) * if (is_hazard) -1 / peer$scale else 1, hyper))
    }
  }
})

test_that("Cox models agree with survival::coxph(), and late entry biases nothing", {
  skip_if_not_installed("survival")
  set.seed(7)
  strata <- survival::strata
  shape <- c(0.7, 1, 2)[fit_data$group]
  entry <- runif(n, 0, 0.5)
  after <- function(shape) (entry^shape + rexp(n, mu))^(1 / shape)
  observe_until <- function(time) survival::Surv(entry, pmin(time, 2), time < 2)
  y <- observe_until(after(shape))
  peer <- survival::coxph(y ~ x + strata(group), fit_data)
  estimates <- fit_response(y, family_cox(strata = group))
  expect_like_peer(estimates[estimates$term == "x", ], coef(peer), vcov(peer))
  expect_estimates(fit_response(observe_until(after(2)), family_weibull()), c(0.4, 0.6, 2), sds = 3.5)

  in_days <- tidy(lgm(survival::Surv(time, status) ~ sex, survival::lung, family_cox()))
  peer <- survival::coxph(survival::Surv(time, status) ~ sex, survival::lung)
  expect_like_peer(in_days[2, ], coef(peer), vcov(peer))
  in_seconds <- tidy(lgm(survival::Surv(time * 86400, status) ~ sex, survival::lung, family_cox()))
  expect_estimates(in_seconds, in_days$estimate - c(log(86400), 0, 0), sds = 1e-3)
})

test_that("a custom family gives the posterior of the built-in one that it copies", {
  size <- prior_gamma(2, 0.5)
  log_density <- function(y, eta, size) dnbinom(y, size, mu = exp(eta), log = TRUE)
  custom <- family_custom(log_density, size = size, link = "log", log_concave = TRUE)
  fit <- function(family) tidy(lgm(breaks ~ wool + (1 | tension), warpbreaks, family))
  expect_estimates(fit(custom), fit(family_negbinomial(size))$estimate, sds = 0.02)
})

test_that("the few expanded rows that identify a Cox model's terms span all of them", {
  set.seed(3)
  family <- family_cox(breaks = seq(0, 6, 0.5), strata = s)
  for (size in c(8, 15, 40, 200)) {
    d <- data.frame(entry = runif(size, 0, 4), s = sample(3, size, TRUE), x = rnorm(size))
    d$w <- rep_len(0:3, size)
    d$y <- survival::Surv(d$entry, d$entry + runif(size, 0, 2), rep_len(0:1, size))
    model <- build_model(list(observe(y ~ x + (1 | w), d, family, weights = w)), lgm_control())
    columns <- function(model) {
      design <- likelihood_design(model)
      Reduce(cbind, lapply(block_columns(design, model), sparse_to_dense), fixed_columns(design, model))
    }
    whole <- columns(model)
    model$responses <- lapply(model$responses, with_spanning_expansion)
    thin <- columns(model)
    expect_identical(c(qr(thin)$rank, qr(rbind(thin, whole))$rank), rep(qr(whole)$rank, 2))
  }
  expect_lt(nrow(thin), 0.7 * nrow(whole))
})
