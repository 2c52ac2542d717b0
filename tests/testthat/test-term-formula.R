labels_of <- function(call) vapply(term_from_call(substitute(call), parent.frame()), `[[`, "", "label")

test_that("terms get their labels", {
  expect_equal(labels_of(lapwing::rw2(log(x), sd = 1)), "rw2(log(x))")
  expect_equal(labels_of(besag(region, graph = NULL, by = x)), "besag(region):x")
  expect_equal(labels_of(rw2d(col = b, a)), "rw2d(a, b)")
  expect_equal(labels_of(rw1(t, name = "trend")), "trend")
  expect_equal(labels_of((1 + x | g)), "iid(g)")
  expect_equal(labels_of((x + z || g)), c("iid(g)", "iid(g):x", "iid(g):z"))
  expect_equal(labels_of((1 | a / b / c)), c("iid(a)", "iid(a:b)", "iid(a:b:c)"))
  expect_null(term_from_call(quote(stats::ar(x)), environment()))
  expect_null(term_from_call(quote(log(x)), environment()))
})

test_that("only indices are read from the data", {
  sd <- 2
  block <- block_of(quote(iid(g, sd = sd, group = ar1(t))), data.frame(g = 1:3, t = 1:3, sd = 5))
  expect_equal(block$hypers[[1]]$start, 2)
  expect_equal(vapply(block$hypers, `[[`, "", "name"), c("sd", "group.rho"))
})

test_that("bad arguments are refused by name", {
  d <- data.frame(g = 1:4, x = c(1, 3, 2, 7))
  refused <- function(call, message) {
    expect_error(block_of(substitute(call), d), message, class = "lapwing_error", fixed = TRUE)
  }
  refused(rw2(x, cyc = TRUE), "no argument `cyc`")
  refused(rw2(x, 1), "Only indices are positional")
  refused(rw2(), "needs an index")
  refused(iid(g, name = 1), "`name`")
  refused(iid(g, group = x), "must be a term")
  refused(iid(g, group = ar1(x, sd = 1)), "has no `sd`")
  refused(iid(g, cor = 0), "two or more `effects`")
  refused(iid(g, effects = ~ x + g, cor = 0.5), "`prior_lkj()` or 0")
  refused((1 | g + x), "one variable")
  refused(ar1(g, rho = 1), "`rho` of `ar1(g)`")
  refused(besag(g), "needs `graph`")
  refused(seasonal(g), "`period`")
  refused(rw2(g > 2), "at least 3 distinct values")
  refused(rw1(g, constraint = diag(3)), "each of the 4 nodes")
  refused(rw1(g, constraint = matrix(1, 2, 4)), "independent")
  refused(rw1(g, group = rw1(x), constraint = "none"), "two intrinsic terms")
  refused(generic(g, precision = matrix(1:16, 4)), "symmetric")
  refused(generic(g, precision = crossprod(diff(diag(4)))), "`null_space`")
  refused(generic(g, covariance = matrix(1, 4, 4)), "positive definite")
  refused(generic(x, precision = diag(4)), "has no level 7")
})

test_that("default priors follow the covariates' units", {
  d <- data.frame(g = 1:4, x = c(1, 3, 2, 7))
  uppers <- function(call, unit) {
    vapply(block_of(call, transform(d, x = x * unit), scale = 5)$hypers, function(h) h$prior$upper %||% 0, 0)
  }
  expect_equal(uppers(quote((x | g)), 1e6), uppers(quote((x | g)), 1) * c(1, 1e-6, 1))
  expect_equal(uppers(quote(rw1(g, by = x)), 1e-6), uppers(quote(rw1(g, by = x)), 1) * 1e6)
})

test_that("a design matrix is matched by its column names", {
  precision <- matrix(c(2, 1, 1, 2), 2, dimnames = rep(list(c("a", "b")), 2))
  z <- cbind(b = c(1, 0, 0.5), a = c(0, 1, 0.5))
  block <- block_of(quote(generic(design = z, precision = precision)), list())
  expect_equal(sparse_to_dense(block$design), unname(z[, 2:1]))
  skip_if_not_installed("Matrix")
  sparse <- block_of(quote(generic(Matrix::Matrix(z), precision = Matrix::Matrix(precision))), list())
  expect_equal(sparse$design, block$design)
  expect_equal(reported_prior(sparse, 1), reported_prior(block, 1))
})

test_that("automatic constraints keep exactly the flat directions that nothing else supplies", {
  d <- expand.grid(t = 1:7, r = 1:8)
  d$f <- letters[1 + d$r %% 3]
  d$x <- sin(seq_len(nrow(d)))
  w <- small_adjacency()
  flat <- function(fixed, ..., data = d) {
    blocks <- settled_blocks(eval(substitute(alist(...))), data, fixed)
    priors <- lapply(blocks, reported_prior)
    for (k in seq_along(blocks)) {
      prior <- engine_prior(blocks[[k]])
      dense <- dense_prior(sparse_to_dense(prior$precision, TRUE), sparse_to_dense(prior$constraints))
      expect_equal(prior$log_normaliser, dense$log_normaliser)
    }
    vapply(priors, function(prior) sum(diag(prior$flat)), 0)
  }
  expect_equal(flat(~1, rw1(t), rw2(r)), c(0, 1))
  expect_equal(flat(~0, rw1(t), rw2(r)), c(1, 1))
  expect_equal(flat(~ 0 + f, rw1(t)), 0)
  expect_equal(flat(~t, rw2(t)), 0)
  expect_equal(flat(~ I(t + 1e7) + I((t + 1e7)^2), rw2(t)), 0)
  expect_equal(flat(~1, rw2(t), rw2(2 * t)), c(1, 0))
  expect_equal(flat(~1, rw2(t), rw2(t, constraint = "none")), c(0, 2))
  expect_equal(flat(~1, rw1(t, by = f)), 2)
  expect_equal(flat(~ f * t, rw2(t, by = f)), 0)
  expect_equal(flat(~ I(f == "a"), rw1(t, by = f)), 1)
  expect_equal(flat(~x, besag(r, graph = w, by = x)), 0)
  path <- cbind(2:max(d$r) - 1, 2:max(d$r))
  expect_equal(flat(~1, besag(r, graph = path, by = x)), 1)
  expect_equal(flat(~1, besag(r, graph = path, effects = ~x)), 1)
  expect_equal(flat(~1, rw2(t, by = f, nodes = 1:30)), 5)
  expect_equal(flat(~1, seasonal(t, period = 3)), 2)
  expect_equal(flat(~ factor(t %% 3), seasonal(t, period = 3)), 0)
  expect_equal(flat(~1, rw2(t), iid(r:I(t > 3), group = rw2(t))), c(1, 15))
  expect_error(flat(~1, rw1(t, constraint = "none"), rw1(r, constraint = "none")), "improper")
  expect_error(flat(~1, besag(r, graph = w, group = rw2(t, constraint = "sum"))), "two intrinsic")
  expect_error(flat(~1, seasonal(t, period = 4), data = d[d$t %in% c(1, 2, 5), ]), "improper")
})

test_that("a slope that is constrained away stays so when the walk is extended", {
  block <- settled_blocks(expression(rw2(t)), data.frame(t = 1:6), ~t)[[1]]
  extended <- reported_prior(block_extend(block, list(x = c(-1, 9))))
  expect_equal(extended$covariance[3:8, 3:8], reported_prior(block)$covariance)
})

test_that("giving a long rw2's trend its own node leaves the prior as it was", {
  d <- expand.grid(t = 1:25, r = 1:2)
  for (call in expression(rw2(t), rw2(t, constraint = "none"), rw2(t, group = ar1(r)))) {
    plain <- block_of(call, d)
    block <- settled_blocks(list(call), d, ~1)[[1]]
    expect_gt(block$size, plain$size)
    expect_equal(reported_prior(block), reported_prior(plain))
    expect_sound_subspace(block)
  }
})

test_that("thousands of flat directions are settled", {
  d <- expand.grid(t = 1:4, r = 1:3000)
  calls <- expression(iid(r, group = rw2(t)), rw2(t))
  pins <- settled_blocks(calls, d, ~1)[[1]]$pins
  expect_equal(pins$j, 1 + 3000 * 0:3)
  expect_equal(pins$x / pins$x[4], c(-3, -1, 1, 3) / 3)
  expect_error(settled_blocks(calls[c(1, 1)], d, ~1), class = "lapwing_error_too_large")
  expect_error(settled_blocks(expression(rw2(t, by = factor(r))), d[-(1:3), ], ~1), "improper")
})
