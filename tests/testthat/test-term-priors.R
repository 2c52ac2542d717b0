# Every term against dense algebra, written from the definitions in the help pages.
w <- small_adjacency()
d <- expand.grid(r = 1:8, t = 1:6)
d$x <- sin(seq_len(nrow(d)))
d$z <- cos(seq_len(nrow(d)))
d$f <- c("a", "b")
d$uneven <- c(0, 0.3, 1, 1.1, 2.5, 2.8)[d$t]

ones <- function(n) matrix(1, 1, n)
scaled <- function(structure) structure * exp(mean(log(diag(dense_prior(structure)$covariance))))
differences <- function(n, order) crossprod(diff(diag(n), differences = order))
walk <- function(n, order) scaled(differences(n, order))
cycle <- function(n, order) scaled(crossprod(Reduce(`%*%`, rep(list(diag(n) - diag(n)[c(2:n, 1), ]), order))))
series <- function(n, rho) solve(toeplitz(rho^(seq_len(n) - 1)))
laplacian <- diag(rowSums(w)) - w
icar <- diag(8)
icar[1:5, 1:5] <- scaled(laplacian[1:5, 1:5])
icar[6:7, 6:7] <- scaled(laplacian[6:7, 6:7])
components <- rbind(1:8 %in% 1:5, 1:8 %in% 6:7) + 0
both_sides <- function(main, group) rbind(diag(ncol(group)) %x% main, group %x% diag(ncol(main)))
windows <- outer(1:6, 1:8, function(first, node) node >= first & node < first + 3)
plate <- diag(6) %x% differences(8, 2) + 2 * differences(6, 1) %x% differences(8, 1) +
  differences(6, 2) %x% diag(8)
gaps <- diff(unique(d$uneven))
bends <- diff(diff(diag(6)) / gaps) / sqrt(gaps[-1] + gaps[-5])
known <- toeplitz(c(2, 0.7, 0.2, 0, 0, 0))
contrasts <- rbind(c(1, 2, 0, 0, 0, 1), c(0, 1, 1, -1, 0, 0))
two_effects <- function(h) diag(h[1:2]) %*% matrix(c(1, h[3], h[3], 1), 2) %*% diag(h[1:2])
three_effects <- function(h) {
  third <- h[4] * h[5] + h[6] * sqrt((1 - h[4]^2) * (1 - h[5]^2))
  diag(h[1:3]) %*% matrix(c(1, h[4], h[5], h[4], 1, third, h[5], third, 1), 3) %*% diag(h[1:3])
}
uncentred <- function(covariance, ...) {
  shift <- diag(nrow(covariance))
  shift[1, -1] <- -colMeans(cbind(...))
  shift %*% covariance %*% t(shift)
}
ar_precision <- function(n, partials) {
  phi <- Reduce(function(phi, partial) c(phi - partial * rev(phi), partial), partials, NULL)
  solve(toeplitz(unname(stats::ARMAacf(ar = phi, lag.max = n - 1))))
}

# The precision is at sd = 1, as a function of the other hyperparameters.
case <- function(call, hypers, precision, constraints = NULL, has_sd = TRUE) {
  list(call = substitute(call), hypers = hypers, precision = substitute(precision), constraints = constraints,
       has_sd = has_sd)
}
cases <- list(
  case((1 | r), NULL, diag(8)),
  case(iid(r, constraint = "sum"), NULL, diag(8), ones(8)),
  case((x | t), c(0.7, 2, -0.4), solve(uncentred(two_effects(h), d$x)) %x% diag(6), has_sd = FALSE),
  case(
    (x + r | t), c(0.7, 2, 1.1, -0.4, 0.3, 0.8), solve(uncentred(three_effects(h), d$x, d$r)) %x% diag(6),
    has_sd = FALSE
  ),
  case(rw1(t), NULL, walk(6, 1), ones(6)),
  case(rw2(r), NULL, walk(8, 2), ones(8)),
  case(rw2(r, constraint = "none"), NULL, walk(8, 2)),
  case(rw2(t, constraint = contrasts[1, ]), NULL, walk(6, 2), contrasts[1, , drop = FALSE]),
  case(rw1(t, constraint = contrasts), NULL, walk(6, 1), contrasts),
  case(rw1(t, cyclic = TRUE), NULL, cycle(6, 1), ones(6)),
  case(rw2(t, cyclic = TRUE, nodes = 1:7), NULL, cycle(7, 2), ones(7)),
  case(rw2(t %% 3, cyclic = TRUE), NULL, cycle(3, 2), ones(3)),
  case(rw1(uneven, nodes = d$uneven), NULL, scaled(crossprod(diff(diag(6)) / sqrt(gaps))), ones(6)),
  case(rw2(uneven, nodes = d$uneven), NULL, scaled(crossprod(bends)), ones(6)),
  case(rw2d(r, t), NULL, scaled(plate), ones(48)),
  case(ar1(t), -0.6, series(6, h)),
  case(ar1(t^0), 0.6, diag(1)),
  case(ar1(t, constraint = "sum"), 0.9, series(6, h), ones(6)),
  case(ar(r, order = 2), c(0.6, -0.3), ar_precision(8, h)),
  case(ar(t, order = 4), c(0.6, -0.3, 0.2, 0.5), ar_precision(6, h)),
  case(ou(uneven), 1.7, solve(exp(-2 * as.matrix(dist(unique(d$uneven))) / h))),
  case(seasonal(r, period = 3), NULL, crossprod(windows)),
  case(seasonal(r, period = 3, constraint = "sum"), NULL, crossprod(windows), ones(8)),
  case(besag(r, graph = w), NULL, icar, components),
  case(leroux(r, graph = w), 0.8, (1 - h) * diag(8) + h * laplacian),
  case(leroux(r, graph = w, constraint = "sum"), 0.8, (1 - h) * diag(8) + h * laplacian, ones(8)),
  case(car(r, graph = w), 0.8, diag(pmax(rowSums(w), 1)) - h * w),
  case(generic(t, precision = known), NULL, known),
  case(generic(t, covariance = known), NULL, solve(known)),
  case(generic(r, precision = icar, null_space = t(components)), NULL, icar, components),
  case(
    term_custom(t,
      matrices = list(known, diag(6)), coefficients = function(b, a) c(exp(a), a^2 * b),
      hypers = list(a = prior_normal(), b = prior_gamma(2, 1))
    ),
    c(-0.5, 2), exp(h[1]) * known + h[1]^2 * h[2] * diag(6)
  ),
  case(rw1(t, by = f), NULL, diag(2) %x% walk(6, 1), diag(2) %x% ones(6)),
  case(
    besag(r, graph = w, effects = ~x, cor = prior_lkj(1)), c(0.7, 2, 0.5), solve(two_effects(h)) %x% icar,
    diag(2) %x% components,
    has_sd = FALSE
  ),
  case(ar1(r, group = ar1(t)), c(0.3, 0.8), series(6, h[2]) %x% series(8, h[1])),
  case(
    ou(t, group = leroux(r, graph = w)), c(2, 0.4), (0.6 * diag(8) + 0.4 * laplacian) %x% series(6, exp(-1))
  ),
  # Knorr-Held's types I to IV, and others of the last kind.
  case(iid(r, group = iid(t)), NULL, diag(48)),
  case(iid(r, group = rw1(t)), NULL, walk(6, 1) %x% diag(8), ones(6) %x% diag(8)),
  case(besag(r, graph = w, group = iid(t)), NULL, diag(6) %x% icar, diag(6) %x% components),
  case(besag(r, graph = w, group = rw1(t)), NULL, walk(6, 1) %x% icar, both_sides(components, ones(6))),
  case(besag(r, graph = w, group = rw2(t)), NULL, walk(6, 2) %x% icar, both_sides(components, rbind(1, 1:6))),
  case(rw2(t, group = besag(r, graph = w)), NULL, icar %x% walk(6, 2), both_sides(rbind(1, 1:6), components)),
  case(
    rw1(t, nodes = 1:9, group = besag(r, graph = w)), NULL, icar %x% walk(9, 1),
    both_sides(ones(9), components)
  ),
  case(
    rw2(t, group = ar1(r, constraint = "sum")), 0.7, series(8, h) %x% walk(6, 2), both_sides(ones(6), ones(8))
  )
)

for (one in cases) {
  test_that(paste(deparse1(one$call), "has the stated prior"), {
    block <- block_of(one$call, d)
    sd <- if (one$has_sd) 1.3
    hypers <- c(sd, one$hypers)
    precision <- unname(eval(one$precision, list(h = one$hypers))) / (sd %||% 1)^2
    expected <- dense_prior(precision, one$constraints %||% precision[0, , drop = FALSE])
    expect_equal(reported_prior(block, hypers), expected, tolerance = 1e-8)
    expect_exact_gradients(block, hypers)
    expect_sound_subspace(block, hypers)
  })
}

test_that("bym2 reports the total, alone and in interactions", {
  total <- 1.3^2 * (0.3 * diag(8) + 0.7 * dense_prior(icar)$covariance)
  over_time <- dense_prior(walk(6, 1))$covariance
  calls <- expression(bym2(r, graph = w), bym2(r, graph = w, group = rw1(t)))
  for (k in 1:2) {
    block <- block_of(calls[[k]], d)
    prior <- engine_prior(block, c(1.3, 0.7))
    working <- dense_prior(sparse_to_dense(prior$precision, TRUE), sparse_to_dense(prior$constraints))
    expect_equal(reported_prior(block, c(1.3, 0.7))$covariance, list(total, over_time %x% total)[[k]])
    expect_equal(prior$log_normaliser, working$log_normaliser)
    expect_exact_gradients(block, c(1.3, 0.7))
    expect_sound_subspace(block, c(1.3, 0.7))
  }
})

test_that("each row's design picks the node that its labels name", {
  block <- block_of(quote(besag(r, graph = w, group = rw1(t), by = f)), d)
  picked <- report_matrix(block)[match(paste(d$r, d$t, d$f, sep = ","), block_nodes(block)$level), ]
  expect_equal(sparse_to_dense(block$design), picked)
  block <- block_of(quote(iid(t, effects = ~x, by = z)), d)
  effects <- stats::setNames(seq_len(12), block_nodes(block)$level)
  expected <- d$z * (effects[paste0(d$t, ",(Intercept)")] + d$x * effects[paste0(d$t, ",x")])
  expect_equal(drop(sparse_times(block$design, effects)), unname(expected))
})

test_that("a long series in an interaction gets a sparse orthonormal basis", {
  basis <- complement_basis(as_sparse(rbind(1, 1:300)))
  dense <- sparse_to_dense(basis)
  expect_equal(crossprod(dense), diag(298))
  expect_lt(max(abs(rbind(1, 1:300) %*% dense)), 1e-9)
  expect_lte(max(tabulate(basis$i)), 2 * log2(300))
})

test_that("ar1 keeps its digits as rho nears 1", {
  rho <- 1 - 2^-30
  prior <- engine_prior(block_of(quote(ar1(t)), d), c(1, rho))
  expect_equal(prior$log_normaliser, -3 * log(2 * pi) - 2.5 * log(2^-30 * (2 - 2^-30)), tolerance = 1e-13)
})

test_that("correlated effects are reported as sds and correlations at zero", {
  h <- c(0.7, 2, 1.1, -0.4, 0.3, 0.8)
  reported <- block_derived_hypers(block_of(quote((x + r | t)), d))(rbind(h, h))
  covariance <- uncentred(three_effects(h), d$x, d$r)
  expect_equal(unname(reported[2, ]), c(sqrt(diag(covariance)), cov2cor(covariance)[c(2, 3, 6)]))
})

test_that("fixed effects have a normal prior", {
  for (precision in list(known, diag(1:6))) {
    component <- constant_component(sparse_lower(as_sparse(precision)), 1:6)
    prior <- engine("latent_prior", list(components = list(component), hypers = numeric()))
    expect_equal(prior$log_normaliser, dense_prior(precision)$log_normaliser)
  }
})

test_that("new levels and times leave the old nodes' prior unchanged", {
  later <- data.frame(r = c(3, 8), t = c(-1, 9), uneven = c(0.5, 7), x = 1, f = c("a", "b"))
  calls <- expression(
    iid(t), iid(t:f), (x | t), rw1(t), rw2(t), ar1(t), ar(t, order = 2), ou(uneven), seasonal(t, period = 3),
    ar1(t, constraint = "sum"), rw2(uneven, nodes = d$uneven), besag(r, graph = w, group = rw1(t)),
    besag(r, graph = w, group = rw2(t)), bym2(r, graph = w, group = ar1(t)), rw1(r, group = iid(t))
  )
  for (call in calls) {
    block <- block_of(call, d)
    values <- term_values(term_from_call(call, environment())[[1]], later, environment())
    extended <- block_extend(block, values)
    expect_gt(extended$size, block$size)
    expect_equal(block_design(extended, values)$dim, c(2L, extended$size))
    old <- match(block_nodes(block)$level, block_nodes(extended)$level)
    before <- reported_prior(block)
    after <- reported_prior(extended)
    # Where a direction is flat, only what is orthogonal to it has a covariance.
    contrast <- diag(length(old)) - before$flat
    kept <- contrast %*% after$covariance[old, old] %*% contrast
    expect_equal(kept, before$covariance, label = deparse1(call))
    expect_lt(max(abs(contrast %*% after$flat[old, old])), 1e-7)
    change <- function(b) diff(sapply(1:2, function(k) engine_prior(b, hyper_starts(b) / k)$log_normaliser))
    dense_change <- diff(sapply(1:2, function(k) {
      prior <- engine_prior(extended, hyper_starts(extended) / k)
      dense_prior(sparse_to_dense(prior$precision, TRUE), sparse_to_dense(prior$constraints))$log_normaliser
    }))
    expect_equal(change(extended), dense_change, tolerance = 1e-6, label = deparse1(call))
  }
  expect_error(block_extend(block_of(quote(rw2(r, by = f)), d), list(x = 1, by = "c")), "flat prior")
})
