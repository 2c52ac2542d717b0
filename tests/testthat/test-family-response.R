expect_refusal <- function(family, y, pattern, ...) {
  testthat::expect_error(bind_response(as_lgm_family(family), y, ...), pattern, class = "lapwing_error_input")
}

test_that("a family may be given as glm() takes it", {
  for (given in list("poisson", poisson, poisson(), family_poisson, family_poisson())) {
    expect_identical(format(as_lgm_family(given)), "poisson (log link)")
  }
  expect_identical(format(as_lgm_family(binomial("cloglog"))), "binomial (cloglog link)")
  expect_identical(format(as_lgm_family(Gamma("log"))), "gamma (log link)")
  expect_output(print(family_gaussian(sd = 2, se = sqrt(v))), "sd = 2\n  se = sqrt(v)", fixed = TRUE)
  skip_if_not_installed("MASS")
  expect_identical(as_lgm_family(MASS::negative.binomial(1 / 3))$hypers$size, 1 / 3)
})

test_that("a family or link that is not there is an error with a remedy", {
  expect_refusal(Gamma(), 1, "no `inverse` link. Use `link = \"log\"`")
  expect_refusal("Gamma", 1, "no `inverse` link")
  expect_refusal(poisson("identity"), 1, "no `identity` link")
  expect_refusal(quasipoisson(), 1, "family_negbinomial")
  expect_refusal("poison", 1, "poisson")
  expect_refusal(3, 1, "must be a family")
  expect_refusal(family_hurdle(gaussian()), 1, "count family")
  expect_refusal(family_truncated(family_poisson(0.2)), 1, "count family")
  expect_refusal(family_poisson(0.2, exposure = area), 1, "offset")
  expect_refusal(family_student(df = 2), 1:3, "`df` of `student`")
  expect_refusal(family_cox(breaks = c(0, 2, 1)), 1, "increasing")
  expect_refusal(family_custom(\(y, eta) y, sdd = 1), 1, "`sdd`")
  expect_refusal(family_custom(\(y, eta, s) y, s = 1, lower = 0), 1, "named after")
})

test_that("bad responses are errors that name the user's rows", {
  refused <- list(
    gaussian = Inf, student = -Inf, stochvol = Inf, poisson = -1, negbinomial = 0.5, binomial = 2, gamma = 0,
    tweedie = -1, ordinal = 0, weibull = 0, lognormal = -1, cox = 0, truncated = 0
  )
  for (name in names(refused)) expect_refusal(name, c(1, refused[[name]], NA), "row 20\\.", rows = 1:3 * 10)
  expect_refusal("beta", c(0, 0.5, 1), "rows 1, 3\\.")
  expect_refusal("binomial", cbind(1:2, c(3, -1)), "more successes than trials. See row 2")
  expect_refusal("binomial", c(0.5, 0.3), "whole number. See row 2", weights = c(2, 2))
  expect_refusal("binomial", factor(1:3), "3 levels")
  expect_refusal("gaussian", factor(1:3), "numeric")
  expect_refusal("ordinal", factor(c("low", "high")), "ordered")
  expect_refusal("gaussian", 1:2, "`se`.*row 2", values = list(se = c(1, 0)))
  skip_if_not_installed("survival")
  expect_refusal("poisson", survival::Surv(1:2, 0:1), "family_weibull")
  expect_refusal("cox", survival::Surv(1:2, 0:1, type = "left"), "on the right.*row 1")
  expect_refusal("cox", survival::Surv(1:2, 0:1), "`strata`.*row 2", values = list(strata = c("a", NA)))
  expect_refusal(family_cox(0:2), survival::Surv(c(1, 3), c(1, 1)), "cover.*row 2")
})

test_that("every form of a binomial response gives successes and trials", {
  bound <- function(...) bind_response(family_binomial(), ...)[c("columns", "weights", "missing")]
  for (y in list(c(FALSE, TRUE, NA), factor(c("no", "yes", NA)), cbind(c(0, 1, NA), c(1, 0, 2)))) {
    expect_identical(bound(y), bound(c(0, 1, NA)))
  }
  expect_identical(bound(c(1 / 3, 1), weights = c(3, 5)), bound(cbind(c(1, 5), c(2, 0))))
  expect_identical(bound(0:1, weights = c(0.5, 2))$weights, c(0.5, 2))
})

test_that("degenerate responses still get finite scales and starts", {
  zeros <- c("gaussian", "student", "stochvol_t", "poisson", "negbinomial", "betabinomial", "tweedie")
  responses <- c(
    sapply(zeros, \(name) 0), gaussian = 7, gamma = 2, beta = 0.3, weibull = 2, lognormal = 2, ordinal = 3
  )
  for (k in seq_along(responses)) {
    for (y in list(responses[[k]], rep(responses[[k]], 4), c(responses[[k]], NA))) {
      observed <- bind_response(as_lgm_family(names(responses)[k]), y)
      starts <- vapply(observed$hypers, \(hyper) hyper$start, 0)
      density <- evaluate_family(observed, starts, rep(observed$centre, length(y)), "log_density")
      expect_true(all(is.finite(c(log(c(observed$scale, starts)), density))), label = names(responses)[k])
    }
  }
})

test_that("defaults follow the response's unit and origin", {
  y <- c(0.3, 1.9, 4, 2.2, 11)
  summarise <- function(family, y, unit = 1, origin = 0) {
    observed <- bind_response(family, origin + unit * y)
    sd <- observed$hypers[[length(observed$hypers)]]
    c(observed$centre - origin, observed$scale, sd$start, prior_quantile(sd, 0.5)) / unit
  }
  for (family in list(family_gaussian(), family_student())) {
    expect_equal(summarise(family, y, 1e6, -3e7), summarise(family, y))
    expect_equal(summarise(family, y, 1e-6, 1e-3), summarise(family, y))
  }
  for (family in list(family_weibull(), family_loglogistic(), family_lognormal())) {
    expect_equal(bind_response(family, 1e6 * y)$hypers, bind_response(family, y)$hypers)
  }
  expect_equal(bind_response(family_cox(), 1e6 * y)$breaks, 1e6 * bind_response(family_cox(), y)$breaks)
})

test_that("a custom family's mistakes come back as errors", {
  expect_error(family_at(family_custom(\(y, eta) stop("my own")), 1:2, 0, "log_density"), "my own")
  expect_error(family_at(family_custom(\(y, eta) sum(y)), 1:2, 0, "log_density"), "one number for each")
  expect_error(family_at(family_custom(\(y, eta) y), 1:2, 0, "sample"), "`quantile`")
  expect_equal(family_at(family_custom(\(y, eta) y[, 2] * eta), cbind(1:2, 3:4), 2, "log_density"), c(6, 8))
})
