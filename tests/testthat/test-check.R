checked_data <- function(sd = 1, rows = 120, groups = 20) {
  set.seed(1)
  d <- data.frame(x = rnorm(rows), g = rep_len(seq_len(groups), rows), id = seq_len(rows))
  d$eta <- 0.5 * d$x + rnorm(groups, 0, sd)[d$g]
  d$y <- d$eta + rnorm(rows)
  d$b <- rbinom(rows, 1, plogis(d$eta))
  d
}

check_row <- function(fit, check, ...) {
  table <- lgm_check(fit, ...)
  table[table$check == check, ]
}

# The fit warns with `text`, and lgm_check() and summary() agree with it.
expect_distrusted <- function(code, check, text) {
  warnings <- list()
  fit <- withCallingHandlers(code, lapwing_warning = function(warning) {
    warnings[[class(warning)[1]]] <<- conditionMessage(warning)
    invokeRestart("muffleWarning")
  })
  found <- check_row(fit, check)
  testthat::expect_identical(found$status, "problem")
  testthat::expect_identical(warnings[[paste0("lapwing_warning_", check)]], found$message)
  testthat::expect_match(found$message, text, fixed = TRUE)
  testthat::expect_output(print(summary(fit)), "do not trust")
  invisible(fit)
}

test_that("ordinary fits pass in silence, also after a large correction", {
  d <- checked_data()
  expect_silent(fit <- lgm(y ~ x + (1 | g), d))
  table <- lgm_check(fit, thorough = TRUE)
  expect_identical(unique(table$status), "ok")
  expect_output(print(table), "Verdict: no problem found.")
  expect_output(print(table[c("check", "value")]), "convergence")
  expect_output(print(summary(fit)), "no problem found")
  expect_silent(lgm(b ~ x, d, binomial()))
  expect_silent(lgm(y ~ rw1(t), data.frame(y = c(Nile), t = 1:100)))
  expect_silent(fit <- lgm(b ~ x + (1 | g), checked_data(4, 600, 100), binomial()))
  expect_gt(check_row(fit, "correction")$value, 0.3)
  expect_refused(lgm_check(fit, thorough = "yes"), "`thorough`")
  expect_refused(lgm_check(d), "`fit`")
})

test_that("variances that only add up are named", {
  d <- checked_data()
  expect_distrusted(lgm(y ~ x + (1 | id), d), "identification", "`iid(id).sd` from `gaussian.sd`: an")
  d$site <- letters[d$g]
  expect_distrusted(lgm(y ~ x + (1 | g) + (1 | site), d), "identification", "the same groups")
  long <- checked_data(rows = 2000)
  expect_distrusted(lgm(y ~ x + ar1(id, rho = 0.01), long), "identification", "`ar1(id).sd`")
  expect_silent(lgm(y ~ x + (1 | id), d, family_gaussian(sd = 0.5)))
  expect_silent(lgm(y ~ x + (1 | id), d, family_gaussian(se = rep(0.5, 120))))
  expect_silent(lgm(b ~ x + (1 | id), d, binomial()))
  d$h <- rep(1:20, each = 6)
  expect_silent(lgm(y ~ x + (1 | g) + (1 | h), d))
})

test_that("a cheap strategy is unsafe only where the posterior is far from Gaussian", {
  cheap <- lgm_control("gaussian")
  d <- checked_data(0.5, 400, 400)
  d$n <- rpois(400, exp(1 + d$eta))
  fit <- expect_distrusted(lgm(n ~ x + (1 | id), d, poisson(), control = cheap), "strategy", "`(Intercept)`")
  best <- tidy(lgm(n ~ x + (1 | id), d, poisson()))[1, ]
  error <- abs(tidy(fit)$estimate[1] - best$estimate) / best$std.error
  expect_equal(check_row(fit, "strategy")$value, error, tolerance = 0.15)
  expect_equal(check_row(fit, "divergence", thorough = TRUE)$value, error^2 / 2, tolerance = 0.3)
  expect_silent(lgm(n ~ x, d, poisson(), control = cheap))
})

test_that("the paper's checks match a Poisson mean's closed forms", {
  # With a flat prior and a count of 20, the mean is exactly gamma.
  fit <- lgm(y ~ 1, data.frame(y = c(8, 12)), poisson(), prior_intercept = flat())
  table <- lgm_check(fit, thorough = TRUE)
  value <- function(check) table$value[table$check == check]
  expect_equal(value("effective_parameters"), 0.5, tolerance = 0.01)
  change <- qnorm(ppoints(1e4), 0, sqrt(1 / 20))
  remainder <- 20 * (expm1(change) - change - change^2 / 2) / 2
  expect_equal(value("remainder") / quantile(abs(remainder), 0.95, names = FALSE), 1, tolerance = 0.35)
  eta <- seq(-1.5, 1.5, 0.001)
  p <- dgamma(exp(eta), 20, 20) * exp(eta)
  q <- dnorm(eta, 0, sqrt(1 / 20))
  expect_equal(value("divergence_gaussian") / (sum((p - q) * log(p / q)) / 2000), 1, tolerance = 0.1)
  expect_lt(value("divergence_simplified_laplace"), 1e-3)
})

test_that("a correction that fails is reported", {
  d <- data.frame(g = rep(1:60, each = 2), y = 40 * qnorm(ppoints(120))[order(sin(1:120))])
  cauchy <- family_custom(function(y, eta) dcauchy(y, eta, log = TRUE))
  expect_distrusted(lgm(y ~ iid(g, sd = 30), d, cauchy), "correction", "`iid(g)`")
})

test_that("a posterior that the integration cannot follow or contain is reported", {
  d <- checked_data(0)
  expect_distrusted(lgm(y ~ x + iid(g, sd = prior_lognormal(0, 30)), d), "edge", "`iid(g).sd`")
  ccd <- lgm_control(integration = "ccd")
  expect_distrusted(lgm(y ~ x + ar1(id), d, control = ccd), "integration", "`ar1(id).rho`")
})

test_that("a search that did not converge is reported", {
  # No model is known on which the search gives up, so the engine's flag is set here.
  fit <- lgm(y ~ x + iid(g), checked_data())
  fit$posterior$diagnostics$converged <- 0L
  expect_warning(warn_about_trust(fit), "`iid(g).sd`", fixed = TRUE, class = "lapwing_warning_convergence")
})

test_that("a second mode is weighed, whether or not the fit found it", {
  # One group says next to nothing about the sd, so its posterior is its prior.
  d <- checked_data(0, 6, 1)
  fit_with <- function(width) {
    prior <- prior_custom(function(s) log(0.7 * dlnorm(s, log(0.2), width) + 0.3 * dlnorm(s, log(2), width)))
    lgm(y ~ iid(g, sd = prior), d, family_gaussian(sd = 1), prior_intercept = flat())
  }
  fit <- expect_distrusted(fit_with(0.5), "second_mode", "`iid(g).sd`")
  expect_equal(check_row(fit, "second_mode")$value, 0.3, tolerance = 0.1)
  missed <- check_row(fit_with(0.15), "missed_mode", thorough = TRUE)
  expect_equal(missed$value, 0.3, tolerance = 0.02)
  expect_match(missed$message, "`iid(g).sd` near 2,", fixed = TRUE)
})

test_that("priors that conflict with the data or outweigh them are noted", {
  d <- checked_data()
  fit <- lgm(y ~ 0 + x, d, family_gaussian(sd = 1), prior = prior_normal(3, 0.5))
  conflict <- check_row(fit, "prior_conflict")
  estimate <- sum(d$x * d$y) / sum(d$x^2)
  expect_equal(conflict$value, (3 - estimate) / sqrt(0.25 + 1 / sum(d$x^2)), tolerance = 1e-4)
  expect_identical(c(conflict$term, conflict$status), c("x", "note"))
  expect_output(print(lgm_check(fit)), "no problem found, but see the notes (prior conflict)", fixed = TRUE)

  conflict <- check_row(lgm(y ~ x, d, family_gaussian(sd = prior_pc_sd(0.3, 0.01))), "prior_conflict")
  expect_identical(c(conflict$term, conflict$status), c("gaussian.sd", "note"))
  weight <- check_row(lgm(y ~ iid(g), checked_data(0, 6, 1), prior_intercept = flat()), "prior_weight")
  expect_identical(c(weight$term[1], weight$status[1]), c("iid(g).sd", "note"))
  expect_equal(weight$value[1], 1, tolerance = 0.1)
})

test_that("a fit falls back, with a warning, where its best method fails around the mode", {
  skip_on_cran() # where a sweep diverges may depend on the platform's rounding
  skip_if_not_installed("survival")
  model <- random_model(1744)
  warnings <- capture_warnings(fit <- fit_random(model))
  expect_match(warnings, "neither checked nor corrected", all = FALSE)
  asked <- suppressWarnings(fit_random(model, control = lgm_control("simplified_laplace")))
  expect_identical(tidy(fit), tidy(asked))
})
