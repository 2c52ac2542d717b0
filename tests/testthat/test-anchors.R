anchor_counts <- function(fit) {
  vapply(fit$model$blocks, function(block) length(block$sides$main$nodes$anchors), 0L)
}

# Three covariates on a grid of 200 points, one of them skewed.
additive_data <- function(rows) {
  grid <- function(x) c(1, 200, ceiling(200 * x[-(1:2)]))
  d <- data.frame(a = grid(runif(rows)), b = rev(grid(runif(rows))), c = sample(grid(rbeta(rows, 1, 2))))
  d$eta <- sin(d$a / 30) + (d$b / 200)^2 - cos(d$c / 50) / 2
  d
}

# Given nodes get no anchors.
fit_both <- function(d) {
  list(
    anchored = lgm(y ~ rw2(a) + rw2(b) + rw2(c), d),
    whole = lgm(y ~ rw2(a, nodes = 1:200) + rw2(b, nodes = 1:200) + rw2(c, nodes = 1:200), d)
  )
}

expect_agreement <- function(fits, summarise) {
  expect_same_posterior(summarise(fits$anchored), summarise(fits$whole), tolerance = 0.025)
}

test_that("the interpolation through anchors is exact for cubics, and leaves other nodes alone", {
  anchors <- c(3L, 4L, 9L, 11L, 18L, 27L)
  interpolation <- sparse_to_dense(through_anchors(sparse_diagonal(30L), anchors))
  powers <- outer(1:30, 0:3, `^`)
  expect_equal(interpolation %*% powers, powers)
  own <- c(1:2, anchors, 28:30)
  expect_equal(interpolation[own, ], diag(30)[own, ])
  expect_equal(which(colSums(interpolation != 0) > 0), own)
})

test_that("anchors change no result beyond a few hundredths of an sd", {
  withr::local_seed(1)
  d <- transform(additive_data(500), y = rnorm(500, eta, 0.8))
  d$y[5:9] <- NA
  fits <- fit_both(d)
  expect_true(all(anchor_counts(fits$anchored) %in% 15:70))
  expect_equal(anchor_counts(fits$whole), c(0, 0, 0))
  expect_agreement(fits, everything)
  expect_agreement(fits, predict)
  expect_agreement(fits, function(fit) predict(fit, data.frame(a = -20:230, b = 230:-20, c = 77.5)))
  expect_agreement(fits, function(fit) predict(fit, terms = "rw2(b)"))
  slope <- function(fit) predict(fit, data.frame(a = 61:62, b = 1, c = 1), weights = c(-1, 1))
  expect_agreement(fits, slope)
  expect_identical(predict(fits$anchored, d), predict(fits$anchored))
  criteria <- lapply(fits, function(fit) unlist(glance(fit)[c("log_marginal_likelihood", "elpd_loo")]))
  expect_lt(max(abs(criteria$anchored - criteria$whole)), 0.1)
})

test_that("anchors follow the information in offsets and trials", {
  withr::local_seed(2)
  d <- transform(additive_data(500), size = ifelse(a < 60, 60, 1))
  widening <- function(fit) {
    anchors <- fit$model$blocks[[1]]$sides$main$nodes$anchors
    mean(diff(anchors[anchors > 100])) / mean(diff(anchors[anchors < 50]))
  }
  d$y <- rpois(500, d$size * exp(d$eta))
  counts <- lgm(y ~ offset(log(size)) + rw2(a) + rw2(b) + rw2(c), d, poisson())
  d$y <- rbinom(500, d$size, plogis(d$eta)) / d$size
  shares <- lgm(y ~ rw2(a) + rw2(b) + rw2(c), d, binomial(), weights = size)
  # The bandwidth goes as the information's power -1/4.
  expected <- function(information) (sum(information[d$a < 50]) / sum(information[d$a > 100]) * 2)^0.25
  expect_equal(widening(counts), expected(d$size * exp(d$eta)), tolerance = 0.25)
  expect_equal(widening(shares), expected(d$size * dlogis(d$eta)), tolerance = 0.25)
})

test_that("a walk with sharp features keeps all its nodes", {
  withr::local_seed(3)
  d <- additive_data(600)
  d$y <- rnorm(600, d$eta + 2 * sin(d$b / 2.5), 0.5)
  fits <- fit_both(d)
  expect_equal(anchor_counts(fits$anchored)[2:3] > 0, c(FALSE, TRUE))
  expect_agreement(fits, predict)
})

test_that("a fit shows which of its anchors are too far apart", {
  withr::local_seed(4)
  fit <- lgm(y ~ rw2(a) + rw2(b) + rw2(c), transform(additive_data(500), y = rnorm(500, eta, 0.8)))
  walks <- anchorable_walks(fit$model)
  expect_null(without_blurring_anchors(fit$model, walks, fit))
  coarse <- fit$model
  coarse$blocks[[1]]$sides$main$nodes$anchors <- c(1L, 40L, 80L, 120L, 160L, 200L)
  mended <- without_blurring_anchors(coarse, walks, fit_model(coarse, fit$control, NULL, NULL))
  expect_equal(anchor_counts(list(model = mended)), c(0, anchor_counts(fit)[-1]))
})

test_that("a signal finer than the anchors is noticed where their spacing would pass", {
  withr::local_seed(6)
  walk <- list(size = 201, nearest = 1:201, variance = 1e-5, anchors = seq(1L, 201L, 8L))
  noise <- rnorm(201, sd = sqrt(3))
  suffice <- function(slope) {
    engine("survey_walks", list(walks = list(walk), slope = slope, curvature = rep(3, 201)))[[1]]$suffice
  }
  expect_equal(suffice(noise), 1L)
  expect_equal(suffice(noise + 5 * sin(1:201 / 2)), 0L)
})

test_that("the widest nodes of long binary walks have the skewness that importance sampling finds", {
  withr::local_seed(5)
  d <- additive_data(1500)
  d$y <- rbinom(1500, 1, plogis(d$eta - d$c / 30 + 1))
  fit <- lgm(
    y ~ rw2(a, sd = 1) + rw2(b, sd = 1) + rw2(c, sd = 1), d, binomial(), prior_intercept = prior_normal(0, 10)
  )
  # The trend and the 40 smoothest components, with standard normal coefficients.
  parts <- eigen(crossprod(diff(diag(200), differences = 2)), symmetric = TRUE)
  basis <- parts$vectors[, 198:1] %*% diag(parts$values[198:1]^-0.5)
  basis <- cbind(1:200 - 100.5, basis[, 1:40] / sqrt(exp(mean(log(rowSums(basis^2))))))
  x <- cbind(1, basis[d$a, ], basis[d$b, ], basis[d$c, ])
  prior <- c(0.01, rep(c(0, rep(1, 40)), 3))
  mode <- numeric(ncol(x))
  for (step in 1:12) {
    p <- plogis(drop(x %*% mode))
    root <- chol(crossprod(x * sqrt(p * (1 - p))) + diag(prior))
    mode <- mode + drop(chol2inv(root) %*% (crossprod(x, d$y - p) - prior * mode))
  }
  z <- matrix(rnorm(ncol(x) * 12000), ncol(x))
  draws <- mode + backsolve(root, z)
  log_weights <- colSums(plogis((2 * d$y - 1) * (x %*% draws), log.p = TRUE)) +
    colSums(z^2 - prior * draws^2) / 2
  weights <- proportions(exp(log_weights - max(log_weights)))
  node <- drop(basis[200, ] %*% draws[83 + 1:41, ])
  ends <- approx(cumsum(weights[order(node)]), sort(node), c(0.025, 0.975), ties = "ordered")$y
  found <- tail(tidy(fit, "random"), 1)
  expect_lt(max(abs(c(found$conf.low, found$conf.high) - ends)) / found$std.error, 0.12)
})
