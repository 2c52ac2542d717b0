set.seed(1)

test_that("draws have the exact joint distribution of a Gaussian model", {
  exact <- known_gaussian()
  draws <- lgm_draws(exact$fit, 4e4)
  expect_identical(colnames(draws), c("(Intercept)", "x", paste0("iid(g)[", 1:12, "]")))
  expect_draws_match(draws, everything(exact$fit), 0.02)
  expect_lt(max(abs(cor(draws) - cov2cor(exact$covariance[1:14, 1:14]))), 0.02)
  unseen <- posterior_linpred(exact$fit, data.frame(g = c(13, 13, 14)), terms = "iid(g)", ndraws = 1e4)
  expect_identical(unseen[, 1], unseen[, 2])
  expect_lt(max(abs(cov(unseen[, -1]) - diag(0.36, 2))), 0.02)
})

test_that("skewed draws match the marginals and meet the constraints", {
  set.seed(5)
  d <- data.frame(t = rep(1:20, 3), g = rep(1:12, each = 5))
  d$y <- rbinom(60, 1, plogis(1 + sin(d$t / 3) + rnorm(12, sd = 2)[d$g]))
  fit <- lgm(y ~ rw1(t) + iid(g), d, binomial())
  draws <- lgm_draws(fit, 4e4)
  expect_draws_match(draws, everything(fit), 0.06)
  expect_lt(max(abs(rowSums(draws[, startsWith(colnames(draws), "rw1(t)[")]))), 1e-9)
  expect_gt(length(unique(draws[, "iid(g).sd"])), 39000)

  separated <- lgm(am ~ wt + hp, mtcars, binomial())
  expect_draws_match(lgm_draws(separated, 2e4), tidy(separated))
})

test_that("draws keep most of the dependence between effects and their sd", {
  d <- grouped_counts(36)
  fit <- lgm(v ~ 0 + iid(g, sd = prior_gamma(2, 2)), d, family_gaussian(sd = 0.5))
  sds <- seq(0.02, 3, by = 0.02)
  given <- lapply(sds, function(sd) gaussian_posterior(d$v, indicators(d$g), diag(sd^2, 12), 0.5))
  weights <- proportions(exp(vapply(given, `[[`, 0, "log_evidence")) * dgamma(sds, 2, 2))
  squares <- vapply(given, function(exact) mean(exact$mean^2 + exact$sd^2), 0)
  draws <- lgm_draws(fit, 4e4)
  expected <- cov.wt(cbind(sds, squares), weights, method = "ML")$cov[1, 2]
  # Unpaired draws would have none of it; pairing with a few points cannot keep all.
  kept <- cov(draws[, 1], rowMeans(draws[, -1]^2)) / expected
  expect_gt(kept, 0.75)
  expect_lt(kept, 1.05)
})

test_that("draws at new nodes match their marginals, and leave the other draws as they were", {
  set.seed(6)
  d <- expand.grid(t = 1:8, site = 1:4, copy = 1:2)
  d$y <- rpois(64, exp(1 + sin(d$t + d$site)))
  line <- as_graph(abs(outer(1:4, 1:4, "-")) == 1)
  new <- data.frame(t = c(2, 11, -1, 9), site = c(1, 2, 3, 4))
  check <- function(formula, new, is_separable = TRUE) {
    fit <- lgm(formula, d, poisson())
    expect_draws_match(posterior_linpred(fit, new, ndraws = 2e4), predict(fit, new))
    first <- function(new) with_seed(1, posterior_linpred(fit, new, ndraws = 5)[, 1])
    if (is_separable) expect_equal(first(new), first(new[1, ]))
  }
  check(y ~ rw2(t) + iid(site), transform(new, site = c(1, 2, 7, 7)))
  check(y ~ besag(site, graph = line, group = ar1(t)), new)
  check(y ~ rw1(t, group = iid(site)), transform(new, site = c(1, 2, 7, 7)))
  check(y ~ besag(site, graph = line, group = rw1(t)), new, FALSE)
})

test_that("set.seed() alone repeats draws, at any number of threads", {
  d <- grouped_counts()
  draws <- function(threads, seed) {
    fit <- lgm(y ~ x + iid(g), d, family_negbinomial(), control = lgm_control(threads = threads))
    set.seed(seed)
    list(lgm_draws(fit, 200), posterior_predict(fit, ndraws = 200), lgm_draws(fit, 20, prior = TRUE))
  }
  expect_identical(draws(1, 1), draws(3, 1))
  expect_false(any(draws(1, 1)[[1]] == draws(1, 2)[[1]]))
})

test_that("predictors, means and log-likelihoods rest on the same draws", {
  d <- grouped_counts()
  d$y[2] <- NA
  d$x[3] <- NA
  fit <- suppressMessages(lgm(y ~ x + offset(log(e)) + iid(g), d, family_negbinomial(), weights = z))
  draw <- function(f, ...) {
    set.seed(1)
    unname(f(fit, ..., ndraws = 5))
  }
  draws <- draw(lgm_draws)
  eta <- draws[, c(1:2, 5:16)] %*% t(cbind(1, d$x, indicators(d$g))) + rep(log(d$e), each = 5)
  expect_equal(draw(posterior_linpred), eta)
  expect_equal(draw(posterior_epred), exp(eta))
  log_density <- dnbinom(rep(d$y, each = 5), size = draws[, 4], mu = exp(eta), log = TRUE) * rep(
    d$z, each = 5
  )
  expect_equal(draw(log_lik), matrix(log_density, 5)[, -(2:3)])
  expect_equal(draw(log_lik, d[1:6, ]), draw(log_lik)[, 1:4])

  state <- .Random.seed
  expect_identical(unname(t(simulate(fit, 5, seed = 1))), {
    expect_identical(.Random.seed, state)
    draw(posterior_predict)
  })
  expect_identical(dim(log_lik(two_responses(), ndraws = 3)), c(3L, 240L))
})

test_that("a Cox model's log-likelihood is that of its times", {
  skip_if_not_installed("survival")
  d <- survival::veteran
  breaks <- c(0, 50, 200, 1000)
  fit <- lgm(survival::Surv(time, status) ~ karno, d, family_cox(breaks))
  set.seed(1)
  x <- lgm_draws(fit, 1, c("fixed", "random"))
  hazards <- exp(outer(x[1] + x[2] * d$karno, x[3:5], "+"))
  exposures <- pmax(outer(d$time, breaks[-1], pmin) - rep(breaks[-4], each = nrow(d)), 0)
  at_end <- hazards[cbind(seq_len(nrow(d)), cut(d$time, breaks))]
  expected <- d$status * log(at_end) - rowSums(hazards * exposures)
  set.seed(1)
  expect_equal(drop(log_lik(fit, ndraws = 1)), expected)
  set.seed(1)
  expect_equal(drop(log_lik(fit, d[c(2, 9), ], ndraws = 1)), expected[c(2, 9)])
})

test_that("prior draws follow the priors", {
  d <- transform(grouped_counts(), t = rep(1:10, 12))
  fit <- lgm(y ~ x + iid(g, sd = prior_gamma(4, 2)) + rw2(t, sd = 0.5), d, poisson(),
    prior = prior_normal(1, 2), prior_intercept = prior_normal(-1, 0.5)
  )
  draws <- lgm_draws(fit, 1e4, prior = TRUE)
  expect_lt(max(abs(colMeans(draws[, 1:3]) - c(-1, 1, 2))), 0.06)
  expect_equal(unname(apply(draws[, 1:3], 2, sd)), c(0.5, 2, 1), tolerance = 0.03)
  expect_equal(sd(draws[, 4:15] / draws[, 3]), 1, tolerance = 0.01)
  walk <- draws[, 16:25]
  expect_equal(exp(mean(log(apply(walk, 2, sd)))), 0.5, tolerance = 0.03)
  expect_lt(max(abs(walk %*% cbind(1, 1:10))), 1e-8)
  expect_equal(
    sd(posterior_linpred(fit, d[1, ], terms = "x", prior = TRUE, ndraws = 1e4)), 2 * abs(d$x[1]),
    tolerance = 0.03
  )
})

test_that("bad requests for draws are refused", {
  fit <- lgm(dist ~ speed, cars, control = lgm_control(max_bytes = 1e7))
  expect_refused(lgm_draws(fit, 0), "`ndraws`")
  expect_refused(lgm_draws(fit, effects = "all"), "`effects`")
  expect_refused(posterior_predict(fit, draws = 5), "`draws`")
  expect_refused(posterior_predict(fit, ndraws = 2e4), "fewer `ndraws`")
  expect_refused(log_lik(fit, cars["speed"]), "`dist`")
})
