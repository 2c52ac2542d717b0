# The prior covariance between `places` at sd = 1, by dense algebra on the engine's precision.
field_covariance <- function(places, range, mesh, barrier = NULL) {
  block <- block_of(quote(matern(x, y, mesh = mesh, barrier = barrier)), places)
  precision <- sparse_to_dense(engine_prior(block, c(1, range))$precision, TRUE)
  crossprod(backsolve(chol(precision), t(sparse_to_dense(block$design)), transpose = TRUE))
}

flat <- prior_normal(0, 100)

# Exact kriging with the prior `flat` on the mean, and the log marginal likelihood.
krige <- function(covariance, y, noise) {
  covariance <- covariance + 100^2
  marginal <- covariance + diag(noise^2, length(y))
  list(
    mean = drop(covariance %*% solve(marginal, y)),
    sd = sqrt(diag(covariance - covariance %*% solve(marginal, covariance))),
    evidence = -(sum(y * solve(marginal, y)) + determinant(2 * pi * marginal)$modulus[1]) / 2
  )
}

simulate_field <- function(n, range = 0.5, noise = 0.3) {
  d <- data.frame(x = runif(n), y = runif(n))
  d$z <- drop(rnorm(n) %*% chol(matern_covariance(as.matrix(dist(d)), range, 1))) + rnorm(n, sd = noise)
  d
}

test_that("on a fine mesh the covariance is the Matern formula", {
  places <- list(x = c(0, 0.1, 0.25, 0.5, 0.7, -0.3), y = c(0, 0, 0.1, 0, 0.7, 0.4))
  mesh <- mesh_2d(places, max_edge = c(0.05, 0.25), extension = 1.5)
  exact <- matern_covariance(as.matrix(dist(as.data.frame(places))), 1, 1)
  expect_lt(max(abs(field_covariance(places, 1, mesh) - exact)), 0.025)
})

test_that("a Gaussian fit is dense kriging: exactly with the mesh's covariance, closely with Matern's", {
  set.seed(1)
  d <- simulate_field(60)
  fit_on <- function(mesh) {
    lgm(
      z ~ matern(x, y, mesh = mesh, range = 0.5, sd = 1.2), d, family_gaussian(sd = 0.3),
      prior_intercept = flat
    )
  }
  mesh <- mesh_2d(d)
  fit <- fit_on(mesh)
  dense <- krige(1.2^2 * field_covariance(d[1:2], 0.5, mesh), d$z, 0.3)
  expect_equal(predict(fit)$estimate, dense$mean, tolerance = 1e-6)
  expect_equal(predict(fit)$std.error, dense$sd, tolerance = 1e-6)
  expect_equal(fit$posterior$log_marginal_likelihood, dense$evidence, tolerance = 1e-7)
  fine <- predict(fit_on(mesh_2d(d, max_edge = c(0.015, 0.1), extension = 0.7)))
  exact <- krige(matern_covariance(as.matrix(dist(d[1:2])), 0.5, 1.2), d$z, 0.3)
  expect_lt(max(abs(fine$estimate - exact$mean) / exact$sd), 0.05)
  expect_lt(max(abs(fine$std.error / exact$sd - 1)), 0.02)
})

test_that("the range's posterior matches quadrature", {
  set.seed(2)
  d <- simulate_field(50)
  mesh <- mesh_2d(d, max_edge = 0.15)
  prior <- prior_pc_range(0.2, 0.1)
  fit <- lgm(
    z ~ matern(x, y, mesh = mesh, range = prior, sd = 1), d, family_gaussian(sd = 0.3),
    prior_intercept = flat
  )
  ranges <- exp(seq(log(0.05), log(4), length.out = 50))
  evidence <- vapply(
    ranges, function(range) krige(field_covariance(d[1:2], range, mesh), d$z, 0.3)$evidence, 0
  )
  weights <- proportions(exp(evidence + log(0.1) * 0.2 / ranges) / ranges)
  mean <- sum(weights * ranges)
  found <- tidy(fit, "hyper")
  expect_equal(found$estimate, mean, tolerance = 0.005)
  expect_equal(found$std.error, sqrt(sum(weights * (ranges - mean)^2)), tolerance = 0.02)
})

test_that("a field on a line has smoothness 3/2", {
  set.seed(3)
  d <- data.frame(t = runif(30, 0, 10), z = rnorm(30))
  mesh <- mesh_1d(d$t, max_edge = c(0.01, 0.03), extension = 6)
  fit <- lgm(
    z ~ matern(t, mesh = mesh, range = 3, sd = 2), d, family_gaussian(sd = 0.5), prior_intercept = flat
  )
  scaled <- sqrt(12) * as.matrix(dist(d$t)) / 3
  exact <- krige(unname(4 * (1 + scaled) * exp(-scaled)), d$z, 0.5)
  expect_equal(predict(fit)$estimate, exact$mean, tolerance = 1e-3)
  expect_equal(fit$posterior$log_marginal_likelihood, exact$evidence, tolerance = 1e-4)
})

test_that("metres and kilometres, columns and geometry give the same answer", {
  skip_if_not_installed("sp")
  skip_if_not_installed("sf")
  utils::data(meuse, package = "sp", envir = environment())
  metres <- tidy(lgm(log(zinc) ~ matern(x, y), meuse))
  unit <- ifelse(endsWith(metres$term, "range"), 1000, 1)
  kilometres <- tidy(lgm(log(zinc) ~ matern(x / 1000 - 180, y / 1000), meuse))
  expect_equal(kilometres$estimate * unit / metres$estimate, rep(1, 4), tolerance = 1e-4)
  points <- sf::st_as_sf(meuse, coords = c("x", "y"), crs = 28992)
  expect_equal(tidy(lgm(log(zinc) ~ matern(geometry), points))$estimate, metres$estimate)
  degrees <- sf::st_transform(points, 4326)
  globe <- tidy(lgm(log(zinc) ~ matern(geometry), degrees))
  expect_lt(max(abs(globe$estimate * unit - metres$estimate) / metres$std.error), 0.15)
  expect_error(lgm(log(zinc) ~ matern(geometry, mesh = mesh_2d(meuse)), degrees), "longitude.*st_transform")
})

test_that("a polygon's row is the field's average over it", {
  skip_if_not_installed("sf")
  mesh <- mesh_2d(boundary = unit_square)
  square <- sf::st_polygon(list(0.2 + 0.4 * unit_square[c(1:4, 1), ]))
  design <- sparse_to_dense(mesh_design(mesh, sf::st_sfc(square, sf::st_point(c(0.9, 0.1))), "field"))
  steps <- 0.2 + 0.4 * (1:200 - 0.5) / 200
  pixels <- mesh_design(mesh, as.matrix(expand.grid(steps, steps)), "field")
  field <- sin(7 * mesh$vertices[, 1]) * mesh$vertices[, 2]^2
  expect_equal(sum(design[1, ] * field), sum(pixels$x * field[pixels$j]) / 200^2, tolerance = 1e-4)
  expect_equal(drop(design[2, ] %*% mesh$vertices), c(0.9, 0.1))
})

test_that("points and areas share a field, in any CRS", {
  nc <- north_carolina()[1:25, ]
  sites <- sf::st_sf(z = nc$NWBIR74 / nc$BIR74, geometry = sf::st_centroid(sf::st_geometry(nc)))
  fit_with <- function(sites) {
    tidy(lgm(list(
      areas = observe(NWBIR79 / BIR79 ~ matern(geometry, name = "field"), nc, family_gaussian(sd = 0.05)),
      sites = observe(z ~ shared("field", geometry), sites, family_gaussian(sd = 0.05))
    )))
  }
  expect_equal(fit_with(sf::st_transform(sites, 32119))$estimate, fit_with(sites)$estimate, tolerance = 1e-3)
})

test_that("on a sphere the covariance is the Legendre series", {
  vertices <- rbind(diag(3), -diag(3))
  triangles <- as.matrix(expand.grid(c(1, 4), c(2, 5), c(3, 6)))
  for (halving in 1:4) {
    points <- vertices[triangles, ]
    points <- rbind(points, points + vertices[triangles[, c(2, 3, 1)], ])
    points <- points / sqrt(rowSums(points^2))
    keys <- apply(round(points, 9) + 0, 1, toString)
    vertices <- points[!duplicated(keys), ]
    ids <- matrix(match(keys, unique(keys)), ncol = 6)
    triangles <- matrix(ids[, c(1, 2, 3, 4, 4, 5, 6, 5, 6, 4, 5, 6)], ncol = 3)
  }
  mesh <- list(loc = vertices, graph = list(tv = triangles))
  found <- field_covariance(data.frame(x = 170, y = c(-20, 10, 40, 80)), 1.5, mesh)[1, ]
  cosine <- cospi(c(0, 30, 60, 100) / 180)
  legendre <- cbind(1, cosine)
  for (l in 2:300) {
    legendre <- cbind(legendre, ((2 * l - 1) * cosine * legendre[, l] - (l - 1) * legendre[, l - 1]) / l)
  }
  kappa2 <- 8 / 1.5^2
  exact <- drop(legendre %*% (kappa2 * (2 * 0:300 + 1) / (kappa2 + 0:300 * 1:301)^2))
  expect_lt(max(abs(found - exact)), 0.02)
})

test_that("a barrier cuts the correlation across it, and has the right determinant", {
  wall <- cbind(c(0.44, 0.56, 0.56, 0.44), c(-2, -2, 0.9, 0.9))
  mesh <- mesh_2d(boundary = unit_square, max_edge = c(0.06, 0.12))
  d <- data.frame(x = c(0.38, 0.62, 0.14), y = 0.3, z = c(1, -1, 0.5))
  covariance <- field_covariance(d[1:2], 0.6, mesh, barrier = wall)
  expect_lt(cov2cor(covariance)[1, 2], 0.05)
  expect_gt(cov2cor(covariance)[1, 3], 0.55)
  fit <- lgm(z ~ matern(x, y, mesh = mesh, range = 0.6, sd = 1, barrier = wall), d, family_gaussian(sd = 0.3),
    prior_intercept = flat
  )
  expect_equal(fit$posterior$log_marginal_likelihood, krige(covariance, d$z, 0.3)$evidence, tolerance = 1e-7)
})

test_that("a group makes the separable space-time field", {
  set.seed(4)
  d <- cbind(simulate_field(40), year = 2001:2004)
  mesh <- mesh_2d(d, max_edge = 0.2)
  fit <- lgm(z ~ matern(x, y, mesh = mesh, range = 0.6, sd = 1, group = ar1(year, rho = 0.7)), d,
    family_gaussian(sd = 0.3),
    prior_intercept = flat
  )
  dense <- krige(field_covariance(d[1:2], 0.6, mesh) * 0.7^abs(outer(d$year, d$year, "-")), d$z, 0.3)
  expect_equal(predict(fit)$estimate, dense$mean, tolerance = 1e-6)
  expect_equal(fit$posterior$log_marginal_likelihood, dense$evidence, tolerance = 1e-7)
})

test_that("stray points, degrees and a coarse mesh are pointed out", {
  set.seed(5)
  d <- simulate_field(30)
  mesh <- mesh_2d(d)
  expect_warning(lgm(z ~ matern(x, y, range = 0.05), d), "max_edge", class = "lapwing_warning_coarse_mesh")
  expect_warning(
    lgm(z ~ matern(lon, lat, range = 1), cbind(d, lon = d$x, lat = d$y)), class = "lapwing_warning_degrees"
  )
  expect_error(lgm(z ~ matern(x, mesh = mesh), d), "1 coordinate")
  d$x[c(2, 7, 9)] <- c(NA, 5, -5)
  expect_error(suppressMessages(lgm(z ~ matern(x, y, mesh = mesh), d)), "outside its mesh in rows 7, 9")
})
