# Models with enough rows and nodes that the engine works on them in parts.

large_data <- function(rows = 30000, times = 20000) {
  set.seed(1)
  d <- data.frame(t = c(1, times, sample(times, rows - 2, TRUE)), g = sample(40, rows, TRUE))
  d$x <- matrix(round(rnorm(8 * rows)), rows)
  d <- d[c(seq_len(rows), sample(rows, 5000)), ] # some predictors have several rows
  d$eta <- sin(d$t / 300) + rnorm(40, sd = 0.5)[d$g] + 0.2 * d$x[, 1]
  d$v <- rnorm(nrow(d), d$eta, 0.7)
  d$y <- rpois(nrow(d), exp(d$eta))
  d
}

test_that("a long series with groups and covariates matches Matrix's solution", {
  skip_if_not_installed("Matrix")
  d <- large_data()
  d$v[1:500 * 60] <- NA
  seen <- !is.na(d$v)
  indicator <- function(index) Matrix::sparseMatrix(seq_along(index), index, x = 1)
  filter <- Matrix::bandSparse(20000, k = -1:0, diagonals = list(rep(-0.9, 19999), rep(1, 20000)))
  filter[1, 1] <- sqrt(1 - 0.9^2)
  # Few covariates have loops of their own, and many go through matrix products.
  for (width in c(2, 8)) {
    d$z <- d$x[, seq_len(width)]
    fit <- lgm(
      v ~ z + ar1(t, sd = 1, rho = 0.9) + iid(g, sd = 0.5), d, family_gaussian(sd = 0.7),
      prior = prior_normal(0, 2), prior_intercept = prior_normal(0, 2)
    )
    a <- cbind(1, d$z, indicator(d$t), indicator(d$g))
    prior <- Matrix::bdiag(diag(0.25, width + 1), Matrix::crossprod(filter) / (1 - 0.9^2), diag(4, 40))
    root <- Matrix::Cholesky(Matrix::forceSymmetric(prior + Matrix::crossprod(a[seen, ]) / 0.49))
    mean <- Matrix::solve(root, Matrix::crossprod(a[seen, ], d$v[seen]) / 0.49)
    expect_equal(tidy(fit, c("fixed", "random"))$estimate, as.vector(mean), tolerance = 1e-7)
    rows <- c(1:20, 60, 120, nrow(d))
    chosen <- as.matrix(a[rows, ])
    variances <- diag(chosen %*% as.matrix(Matrix::solve(root, t(chosen))))
    expect_moments(predict(fit)[rows, ], as.vector(chosen %*% mean), sqrt(variances))
  }
})

test_that("such a fit is identical for any number of threads", {
  d <- large_data()
  results <- lapply(c(1, 2, if (!nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))) 5), function(threads) {
    fit <- lgm(y ~ x + ar1(t, rho = 0.99) + (1 | g), d, poisson(), control = lgm_control(threads = threads))
    list(fit$posterior[names(fit$posterior) != "timings"], predict(fit))
  })
  for (result in results[-1]) expect_identical(result, results[[1]])
})

test_that("many rows of nearly collinear, aliased or overflowing covariates fare as few do", {
  set.seed(2)
  d <- data.frame(a = 1e6 + rnorm(60000))
  d$b <- d$a + rnorm(60000, sd = 1e-4)
  d$y <- rnorm(60000, d$a - d$b)
  exact <- summary(lm(y ~ I(a - 1e6) + I(b - a), d))
  slope <- tidy(lgm(y ~ a + b, d, family_gaussian(sd = exact$sigma)))[3, ]
  expect_moments(slope, coef(exact)[3, 1], coef(exact)[3, 2], tolerance = 1e-4)
  expect_message(lgm(y ~ a + I(2 * a), d), "cannot tell `I(2 * a)`", fixed = TRUE)
  expect_refused(lgm(y ~ I(1e200 * a) + b, d), "`I(1e+200 * a)` is too large")
})
