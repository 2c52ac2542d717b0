eta <- 0.4

# Within 4.5 standard errors.
expect_sample_mean <- function(x, expected) expect_lt(abs(mean(x) - expected), 4.5 * sd(x) / sqrt(length(x)))

for (case in family_cases(eta)) {
  test_that(paste(format(case$family), "is the distribution that R knows"), {
    at <- function(what, ...) family_at(case$family, case$response(case$y), eta, what, case$values, ...)
    if (is.null(case$mass)) {
      density <- case$density(case$y)
      cdf <- cbind(case$cdf(case$y), case$cdf(case$y))
      moment <- function(k) {
        integrate(\(y) y^k * case$density(y), case$range[1], case$range[2], rel.tol = 1e-9)$value
      }
    } else {
      density <- case$mass
      cdf <- cbind(cumsum(density) - density, cumsum(density))
      moment <- function(k) sum(case$y^k * density)
    }
    expect_equal(at("log_density"), log(density), tolerance = 1e-11)
    expect_equal(at("cdf"), cdf, tolerance = 1e-10)
    expect_equal(at("mean", rows = 1), moment(1) / case$per, tolerance = 1e-7)
    draws <- at("sample", rows = rep(1, 40000))
    expect_sample_mean(draws, moment(1))
    expect_sample_mean(draws^2, moment(2))
  })
}

test_that("the Tweedie is a Poisson sum of gamma amounts", {
  for (setting in list(c(1.4, 0.7), c(1.05, 2), c(1.9, 0.3), c(1.5, 0.002))) {
    power <- setting[1]
    dispersion <- setting[2]
    at <- function(...) family_at(family_tweedie(power, dispersion), ...)
    mu <- exp(eta)
    j <- 1:3000
    weights <- dpois(c(0, j), mu^(2 - power) / (dispersion * (2 - power)))
    series <- Vectorize(function(y, f) {
      scale <- dispersion * (power - 1) * mu^(power - 1)
      sum(weights[-1] * f(y, j * (2 - power) / (power - 1), scale = scale))
    }, "y")
    y <- mu * exp(c(-1, 0, 2) * sqrt(dispersion))
    expect_equal(at(y, eta, "log_density"), log(series(y, dgamma)), tolerance = 1e-10)
    expect_equal(exp(at(0, eta, "log_density")), weights[1])
    expect_equal(at(c(0, y), eta, "cdf")[, 2], weights[1] + c(0, series(y, pgamma)), tolerance = 1e-9)
    draws <- at(1, eta, "sample", rows = rep(1, 40000))
    expect_sample_mean(draws, mu)
    expect_sample_mean((draws - mu)^2, dispersion * mu^power)
  }
})

test_that("censored and late-entering rows have the probabilities of their intervals", {
  skip_if_not_installed("survival")
  for (case in survival_cases(eta)) {
    at <- function(y, what, ...) family_at(case$family, y, eta, what, ...)
    lower <- c(NA, 0, 0.8, 1.2, 1.7)
    upper <- c(1.1, 1.3, 1.6, 1.9, NA)
    ends <- cbind(case$cdf(replace(lower, 1, 0)), case$cdf(replace(upper, 5, Inf)))
    intervals <- survival::Surv(lower, upper, type = "interval2")
    expect_equal(at(intervals, "log_density"), log(ends[, 2] - ends[, 1]))
    expect_equal(at(intervals, "cdf"), ends)
    early <- survival::Surv(c(1.5, 1.5), 0:1, type = "left")
    expect_equal(at(early, "log_density"), log(c(case$cdf(1.5), case$density(1.5))))
    outcomes <- c(1 - case$cdf(1.5), case$density(1.5))
    expect_equal(at(survival::Surv(c(1.5, 1.5), 0:1), "log_density"), log(outcomes))
    late <- survival::Surv(c(1, 1), c(1.5, 1.5), 0:1)
    expect_equal(at(late, "log_density"), log(outcomes / (1 - case$cdf(1))))
    expect_sample_mean(at(late, "sample", rows = rep(1, 20000)) > 1.5, outcomes[1] / (1 - case$cdf(1)))
  }
})

test_that("huge counts and sizes keep their accuracy", {
  y <- 1e9 + c(-5e4, 0, 3e4)
  expect_equal(family_at(family_poisson(), y, log(1e9), "log_density"), dpois(y, 1e9, log = TRUE))
  expect_equal(family_at(family_poisson(), y, log(1e9), "cdf")[, 2], ppois(y, 1e9), tolerance = 1e-7)
  pairs <- cbind(y, 4e9 - y)
  expect_equal(family_at(family_binomial(), pairs, -log(3), "log_density"), dbinom(y, 4e9, 0.25, log = TRUE))
  expect_equal(family_at(family_binomial(), pairs, -log(3), "cdf")[, 2], pbinom(y, 4e9, 0.25))
  for (size in c(0.01, 5, 1e8)) {
    for (counts in list(y, 0:2)) {
      at <- function(what) family_at(family_negbinomial(size), counts, log(counts[2]), what)
      expect_equal(at("log_density"), dnbinom(counts, size, mu = counts[2], log = TRUE))
      expect_equal(at("cdf")[, 2], pnbinom(counts, size, mu = counts[2]), tolerance = 1e-5)
    }
  }
})

test_that("the Poisson distribution function holds for middling counts and extreme means", {
  for (mean in c(1e-9, 45, 61, 90, 2000)) {
    expected <- cbind(ppois(-1:99, mean), ppois(0:100, mean))
    expect_equal(family_at(family_poisson(), 0:100, log(mean), "cdf"), expected, tolerance = 1e-12)
  }
})

test_that("the beta-binomial keeps its accuracy for many trials and for any precision", {
  at <- \(precision, y, n) family_at(family_betabinomial(precision), cbind(y, n - y), eta, "log_density")
  p <- plogis(eta)
  y <- c(0, 1, 9, 6e5, 1e6)
  for (precision in c(1e-6, 0.5, 16.5, 25, 3000)) {
    expected <- lchoose(1e6, y) + lbeta(y + p * precision, 1e6 - y + (1 - p) * precision) -
      lbeta(p * precision, (1 - p) * precision)
    expect_equal(at(precision, y, 1e6), expected, tolerance = 1e-9)
  }
  expect_equal(at(1e13, 0:20, 20), dbinom(0:20, 20, p, log = TRUE), tolerance = 1e-10)
})

test_that("a truncated count is drawn correctly when zeros would dominate", {
  draws <- family_at(family_truncated(family_negbinomial(0.001)), 1, -5, "sample", rows = rep(1, 20000))
  expect_sample_mean(draws, exp(-5) / pnbinom(0, 0.001, mu = exp(-5), lower.tail = FALSE))
  expect_equal(family_at(family_truncated(), 1, -600, "sample"), 1)
})

test_that("a truncated beta-binomial sums to 1 however rare a success is", {
  for (eta in c(-60, -3, 2)) {
    density <- exp(family_at(family_truncated(family_betabinomial(3)), cbind(1:90, 89:0), eta, "log_density"))
    expect_equal(sum(density), 1, tolerance = 1e-11)
  }
})

test_that("an exposure gives the likelihood of a Poisson process", {
  y <- c(0, 1, 3, 0)
  exposure <- c(0.3, 0, 2, 0)
  density <- family_at(family_poisson(exposure = exposure), y, eta, "log_density", list(exposure = exposure))
  expect_equal(density, y * eta - exposure * exp(eta))
})

test_that("a Cox model's rows add up to the likelihood of its times", {
  skip_if_not_installed("survival")
  y <- survival::Surv(c(0, 0, 1, 0.5, 0), c(0.4, 1, 2.5, 3, NA), c(1, 1, 0, 1, 1))
  observed <- bind_response(family_cox(breaks = 0:3), y)
  expansion <- observed$expansion
  hazard <- c(0.5, 2, 3)
  observed$columns <- expansion$columns
  terms <- evaluate_family(observed, NULL, log(hazard[expansion$values[[1]][[1]]]), "log_density")
  expect_equal(
    as.vector(rowsum(terms, expansion$row)), c(log(0.5) - 0.2, log(0.5) - 0.5, -3.5, log(3) - 5.25)
  )
})
