density_of <- function(hyper) function(x) exp(prior_log_density(hyper, x))
mass_of <- function(hyper, from = hyper$lower, to = hyper$upper) {
  stats::integrate(density_of(hyper), from, to, rel.tol = 1e-8, subdivisions = 500L)$value
}
positive <- function(prior, ...) new_hyper("sd", prior, NULL, 0, Inf, 1, ...)
correlation <- function(prior, ...) new_hyper("rho", prior, NULL, -1, 1, 0.5, ...)

test_that("every prior integrates to one, and its quantiles agree with its density", {
  hypers <- list(
    positive(prior_normal(1, 2)), correlation(prior_normal(0.3, 0.5)), positive(prior_student_t(3, 1, 2)),
    new_hyper("scale", prior_student_t(30), NULL, -Inf, Inf, 1), positive(prior_gamma(2, 0.5)),
    new_hyper("df", prior_gamma(2, 0.1), NULL, 2, Inf, 5), positive(prior_lognormal(0.2, 0.7)),
    positive(prior_gamma_precision(2, 3)), correlation(prior_beta(20, 1.5)), correlation(prior_lkj(2)),
    new_hyper("power", prior_beta(2, 3), NULL, 1, 2, 1.5), positive(prior_pc_sd(2, 0.1)),
    positive(prior_pc_range(0.5, 0.1)), positive(prior_pc_range(0.5, 0.1), setting = list(dimension = 1)),
    correlation(prior_pc_cor(0.5, 0.05)), correlation(prior_pc_cor(0.5, 0.8, base = 1)),
    mixing_hyper(), positive(prior_custom(function(x) dunif(x, 0.5, 5, log = TRUE))),
    positive(prior_custom(function(x) -log1p(x^2))), positive(prior_custom(function(x) 5, 2, 3))
  )
  for (hyper in hypers) {
    label <- format(hyper$prior)
    expect_equal(mass_of(hyper), 1, tolerance = 1e-6, label = label)
    expect_equal(mass_of(hyper, to = prior_quantile(hyper, 0.3)), 0.3, tolerance = 1e-3, label = label)
  }
})

test_that("standard priors have R's densities", {
  x <- c(0.1, 0.8)
  expect_equal(density_of(positive(prior_normal(0, 2)))(x), 2 * dnorm(x, 0, 2))
  expect_equal(density_of(positive(prior_student_t(3, 0, 2)))(x), dt(x / 2, 3))
  expect_equal(density_of(positive(prior_gamma_precision(2, 3)))(x), dgamma(x^-2, 2, 3) * 2 / x^3)
  expect_equal(density_of(correlation(prior_beta(20, 1.5)))(x), dbeta((x + 1) / 2, 20, 1.5) / 2)
  expect_equal(density_of(positive(prior_lognormal(1, 2)))(c(-1, x)), dlnorm(c(-1, x), 1, 2))
})

test_that("penalised complexity priors meet their statements", {
  expect_equal(mass_of(positive(prior_pc_sd(2, 0.1)), from = 2), 0.1)
  expect_equal(mass_of(positive(prior_pc_range(0.5, 0.1)), to = 0.5), 0.1)
  expect_equal(mass_of(correlation(prior_pc_cor(0.5, 0.3)), -0.5, 0.5), 0.7)
  expect_equal(mass_of(correlation(prior_pc_cor(0.5, 0.8, base = 1)), to = 0.5), 0.2)
  expect_equal(mass_of(mixing_hyper(), to = 0.5), 2 / 3, tolerance = 1e-6)
  expect_equal(mass_of(mixing_hyper(prior_pc_mixing(0.8, 0.3)), to = 0.8), 0.3, tolerance = 1e-6)
})

test_that("the mixing prior agrees with the one from eigenvalues", {
  besag <- block_of(quote(besag(r, graph = small_adjacency())), list(r = 1:8))
  gamma <- eigen(reported_prior(besag, 1)$covariance)$values[1:6]
  distance <- Vectorize(function(phi) sqrt(sum(phi * (gamma - 1) - log1p(phi * (gamma - 1)))))
  cdf <- function(phi, rate) expm1(-rate * distance(phi)) / expm1(-rate * distance(1))
  rate <- uniroot(function(rate) cdf(0.5, rate) - 2 / 3, c(0.01, 100), tol = 1e-10)$root
  phi <- c(0.001, 0.05, 0.4, 0.9, 0.999)
  exact <- (cdf(phi + 1e-6, rate) - cdf(phi - 1e-6, rate)) / 2e-6
  expect_lt(max(abs(density_of(mixing_hyper())(phi) / exact - 1)), 0.005)
})

test_that("partial correlations give LKJ's marginals", {
  set.seed(1)
  hypers <- correlation_hypers(prior_lkj(2), letters[1:4], "term")
  correlations <- correlations_from_partials(sapply(hypers, prior_draws, 20000), 4)
  # Each is beta(eta + 1, eta + 1) on (-1, 1).
  expect_lt(max(abs(apply(correlations, 2, var) * 7 - 1)), 0.04)
})

test_that("bad priors and values are refused by name", {
  expect_error(prior_normal(0, -1), "`sd` must be one finite number above 0", class = "lapwing_error")
  expect_error(prior_pc_sd(1, 1), "`prob`")
  expect_error(prior_gamma(1), "`rate`")
  expect_error(prior_pc_cor(0.5, 0.2, base = 1), "`prob`")
  expect_error(positive(prior_beta(1, 1)), "two bounds")
  expect_error(positive(prior_lkj(1)), "correlations")
  expect_error(positive(prior_pc_mixing()), "bym2")
  expect_error(positive(prior_normal(-50, 1)), "almost no mass")
  expect_error(positive(0), "strictly between")
  expect_error(positive("a"), "must be a prior")
  expect_error(positive(prior_custom(function(x) c(1, 2))), "one number")
  expect_equal(format(prior_pc_sd(2, 0.1)), "prior_pc_sd(upper = 2, prob = 0.1)")
})

test_that("a posterior whose mode is the cusp of prior_pc_cor() matches quadrature", {
  prior <- prior_pc_cor(0.5, 0.1)
  rho <- seq(-0.9975, 0.9975, by = 0.005)
  for (seed in c(4, 9)) {
    set.seed(seed)
    d <- data.frame(t = 1:20, y = rnorm(20))
    evidence <- vapply(rho, function(r) {
      gaussian_posterior(d$y, diag(20), 0.25 * r^abs(outer(d$t, d$t, "-")), 1)$log_evidence
    }, 0)
    weights <- proportions(exp(evidence) * density_of(correlation(prior))(rho))
    mean <- sum(weights * rho)
    fit <- lgm(y ~ 0 + ar1(t, sd = 0.5, rho = prior), d, family_gaussian(sd = 1))
    exact <- list2DF(list(estimate = mean, std.error = sqrt(sum(weights * (rho - mean)^2))))
    expect_same_posterior(tidy(fit), exact, 0.04)
  }
})
