# Each term in a fit, against another package or simulated truth.
estimates <- function(fit) tidy(fit, "hyper")$estimate
lattice <- function(side) unname(as.matrix(dist(expand.grid(seq_len(side), seq_len(side)))) == 1) + 0
draw <- function(covariance) {
  spectrum <- eigen(covariance, symmetric = TRUE)
  drop(spectrum$vectors %*% (sqrt(pmax(spectrum$values, 0)) * rnorm(nrow(covariance))))
}
noisy <- function(signal, sd = 0.2) signal + rnorm(length(signal), 1, sd)
known_noise <- function() family_gaussian(sd = 0.2)

test_that("bars match lme4", {
  skip_if_not_installed("lme4")
  set.seed(1)
  d <- expand.grid(row = 1:6, b = 1:3, a = 1:150)
  d[c("x", "z")] <- list(rnorm(nrow(d)), rnorm(nrow(d)))
  u <- matrix(rnorm(450), 150) %*% chol(matrix(c(1, 0.3, -0.2, 0.3, 0.5, 0.1, -0.2, 0.1, 0.4), 3))
  d$y <- noisy(rowSums(u[d$a, ] * cbind(1, d$x, d$z)) + rnorm(450, 0, 0.5)[3 * d$a + d$b - 3], 0.5)
  for (formula in c(y ~ x + (1 | a / b), y ~ x + (x || a), y ~ x + z + (x + z | a))) {
    fit <- lgm(formula, d)
    peer <- lme4::lmer(formula, d)
    components <- as.data.frame(lme4::VarCorr(peer))$sdcor
    expect_lt(max(abs(sort(tidy(fit, "hyper")$estimate) - sort(components))), 0.02)
    expect_lt(max(abs(predict(fit)$estimate - fitted(peer))), 0.02)
    expect_equal(tidy(fit, "fixed")$std.error, sqrt(unname(diag(as.matrix(vcov(peer))))), tolerance = 0.03)
  }
})

test_that("rw2 on an irregular covariate matches mgcv", {
  skip_if_not_installed("mgcv")
  set.seed(2)
  d <- data.frame(x = runif(2000), f = factor(1:2))
  d$y <- noisy(ifelse(d$f == 1, sin(6 * d$x), cos(6 * d$x)))
  peer <- mgcv::gam(y ~ f + s(x, by = f, bs = "cr", k = 40, id = 1), data = d, method = "REML")
  peer <- predict(peer, se.fit = TRUE)
  ours <- predict(lgm(y ~ f + rw2(x, by = f), d))
  expect_lt(max(abs(ours$estimate - peer$fit) / peer$se.fit), 0.25)
  expect_equal(ours$std.error, as.vector(peer$se.fit), tolerance = 0.05)
})

test_that("autoregressions match arima()", {
  set.seed(3)
  d <- data.frame(t = 1:2000, y = c(arima.sim(list(ar = c(0.9, -0.4)), 2000)))
  d$y[50:60] <- NA
  exact <- family_gaussian(sd = 1e-3)
  first <- estimates(lgm(y ~ ar1(t), d[!is.na(d$y), ], exact))
  peer <- arima(d$y, c(1, 0, 0))
  rho <- peer$coef[[1]]
  expect_equal(first, c(sqrt(peer$sigma2 / (1 - rho^2)), rho), tolerance = 0.005)
  second <- estimates(lgm(y ~ ar(t, order = 2), d, exact))
  partials <- ARMAacf(arima(d$y, c(2, 0, 0))$coef[1:2], lag.max = 2, pacf = TRUE)
  expect_equal(second[2:3], partials, tolerance = 0.005)
})

test_that("series recover their hyperparameters", {
  set.seed(4)
  t <- 1:300
  y <- noisy(2 * draw(unit_covariance(crossprod(diff(diag(300))))))
  expect_hypers_near(lgm(y ~ rw1(t), family = known_noise()), 2)
  y <- noisy(c(stats::filter(rnorm(300, 0, 0.5), rep(-1, 3), "recursive")))
  expect_hypers_near(lgm(y ~ seasonal(t, period = 4), family = known_noise()), 0.5)
  t <- runif(500, 0, 200)
  y <- noisy(draw(exp(-2 * as.matrix(dist(t)) / 3)))
  expect_hypers_near(lgm(y ~ ou(t), family = known_noise()), c(1, 3))
})

test_that("spatial terms recover their hyperparameters", {
  set.seed(5)
  w <- lattice(18)
  r <- seq_len(nrow(w))
  laplacian <- diag(rowSums(w)) - w
  icar <- unit_covariance(laplacian)
  recovers <- function(term, covariance, truth) {
    y <- noisy(draw(covariance))
    expect_hypers_near(lgm(eval(bquote(y ~ .(substitute(term)))), family = known_noise()), truth)
  }
  recovers(besag(r, graph = w), 4 * icar, 2)
  recovers(bym2(r, graph = w), 4 * (0.7 * icar + 0.3 * diag(r^0)), c(2, 0.7))
  recovers(leroux(r, graph = w), 4 * solve(0.8 * laplacian + 0.2 * diag(r^0)), c(2, 0.8))
  recovers(car(r, graph = w), 4 * solve(diag(rowSums(w)) - 0.9 * w), c(2, 0.9))
  recovers(generic(r, covariance = icar + diag(0.1, 324)), 4 * (icar + diag(0.1, 324)), 2)
  bends <- lapply(1:2, function(order) crossprod(diff(diag(18), differences = order)))
  plate <- diag(18) %x% bends[[2]] + 2 * bends[[1]] %x% bends[[1]] + bends[[2]] %x% diag(18)
  recovers(rw2d((r - 1) %% 18, (r - 1) %/% 18), 9 * unit_covariance(plate), 3)
})

test_that("a custom term equals the built-in one that it spells out", {
  set.seed(6)
  w <- lattice(6)
  d <- data.frame(r = 1:36, y = rpois(36, 5 * exp(sin(1:36 / 4))))
  custom <- lgm(y ~ term_custom(r,
    matrices = list(diag(rowSums(w)), w), coefficients = function(rho) c(1, -rho),
    hypers = list(rho = prior_beta(2, 2)), sd = prior_pc_sd(2)
  ), d, poisson())
  built_in <- lgm(y ~ car(r, graph = w, rho = prior_beta(2, 2), sd = prior_pc_sd(2)), d, poisson())
  expect_equal(tidy(custom)$estimate, tidy(built_in)$estimate, tolerance = 1e-3)
  failing <- function() stop("my own error")
  expect_error(lgm(y ~ term_custom(r, matrices = list(diag(36)), coefficients = failing), d), "my own error")
})

test_that("each type of interaction gives the exact Gaussian posterior", {
  set.seed(7)
  w <- small_adjacency()
  d <- expand.grid(r = 1:8, t = 1:5)
  d$y <- rnorm(40)
  calls <- expression(
    iid(r, sd = 0.8, group = iid(t)), iid(r, sd = 0.8, group = rw1(t)),
    besag(r, graph = w, sd = 0.8, group = iid(t)), besag(r, graph = w, sd = 0.8, group = rw1(t)),
    bym2(r, graph = w, sd = 0.8, phi = 0.6, group = rw2(t))
  )
  for (call in calls) {
    fit <- lgm(eval(bquote(y ~ .(call))), d, family_gaussian(sd = 0.5), prior_intercept = prior_normal(0, 2))
    prior <- reported_prior(block_of(call, d))$covariance
    gain <- prior %*% solve(prior + 4 + diag(0.25, 40))
    rows <- tidy(fit, "random")
    expect_equal(rows$level, paste(d$r, d$t, sep = ","))
    expect_equal(rows$estimate, drop(gain %*% d$y), tolerance = 1e-5)
    expect_equal(rows$std.error, sqrt(diag(prior - gain %*% prior)), tolerance = 1e-5)
  }
})

test_that("a long rw2 with a vanishing sd is a straight line", {
  set.seed(8)
  d <- data.frame(t = 1:2000, y = 1:2000 / 1000 + rnorm(2000))
  line <- predict(lm(y ~ t, d), se.fit = TRUE, scale = 1)
  fits <- lapply(c(1e-4, 1e-8), function(sd) lgm(y ~ rw2(t, sd = sd), d, family_gaussian(sd = 1)))
  expect_equal(predict(fits[[2]])$estimate, unname(line$fit), tolerance = 1e-4)
  expect_equal(predict(fits[[2]])$std.error, unname(line$se.fit), tolerance = 1e-3)
  expect_lt(abs(diff(vapply(fits, function(fit) fit$posterior$log_marginal_likelihood, 0))), 0.01)
})

test_that("the origin of a random slope's covariate does not matter", {
  fits <- lapply(c(0, 1e4), function(origin) {
    lgm(weight ~ day + (day | Chick), transform(ChickWeight, day = Time + origin))
  })
  expect_equal(predict(fits[[1]]), predict(fits[[2]]), tolerance = 1e-4)
  expect_equal(estimates(fits[[1]])[c(2, 4)], estimates(fits[[2]])[c(2, 4)], tolerance = 1e-3)
})

test_that("a redundant slope changes no prediction, however many levels share it", {
  set.seed(9)
  for (levels in c(10, 200)) {
    d <- expand.grid(t = 1:5, r = seq_len(levels))
    d$y <- noisy(rnorm(levels)[d$r] * (d$t - 3))
    alone <- lgm(y ~ iid(r, sd = 0.1, group = rw2(t)), d, known_noise())
    both <- lgm(y ~ rw2(t, sd = 1e-6) + iid(r, sd = 0.1, group = rw2(t)), d, known_noise())
    expect_equal(predict(both), predict(alone), tolerance = 1e-5)
  }
})

test_that("a graph's components and islands share a mean that the formula lacks", {
  d <- transform(grouped_counts(), v = v + 50, far = g %% 2 == 0)
  vague <- prior_normal(0, 1e4)
  known <- family_gaussian(sd = 1)
  # Regions 10 to 12 are islands, or a third component.
  for (from in list(c(1:4, 6:8), c(1:4, 6:8, 10:11))) {
    w <- matrix(0, 12, 12)
    w[cbind(c(from, from + 1), c(from + 1, from))] <- 1
    pairs <- list(
      c(v ~ 0 + besag(g, graph = w, sd = 1), v ~ besag(g, graph = w, sd = 1)),
      c(v ~ 0 + bym2(g, graph = w, sd = 2, phi = 0.4), v ~ bym2(g, graph = w, sd = 2, phi = 0.4)),
      c(v ~ besag(g, graph = w, sd = 1, effects = ~x, cor = 0.3), v ~ x + besag(g, graph = w, sd = 1,
        effects = ~x, cor = 0.3
      ))
    )
    for (pair in pairs) {
      kept <- lgm(pair[[1]], d, known, prior_intercept = if (attr(terms(pair[[1]]), "intercept")) vague)
      written <- lgm(pair[[2]], d, known, prior = vague, prior_intercept = vague)
      expect_same_posterior(predict(kept), predict(written), 1e-5)
      # A flat mean has density 1 along the unit vector, which is sqrt(12) for each region's share.
      gain <- glance(kept)$log_marginal_likelihood - glance(written)$log_marginal_likelihood
      expect_equal(gain, log(sqrt(12)) - dnorm(0, 0, 1e4, log = TRUE), tolerance = 1e-5)
    }
  }
})
