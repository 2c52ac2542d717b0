skip_if_not_installed("sf")

fit_pattern <- function(formula, data, ...) {
  flat <- prior_normal(0, 1e4)
  family <- family_poisson(exposure = exposure) # nolint: object_usage_linter.
  lgm(formula, data, family, prior = flat, prior_intercept = flat, ...)
}

test_that("a Poisson process matches spatstat's fit", {
  skip_if_not_installed("spatstat.model")
  trees <- spatstat.data::bei
  images <- spatstat.data::bei.extra
  d <- point_pattern(trees, mesh = mesh_2d(boundary = trees$window), covariates = images)
  expect_equal(sum(d$exposure), 1000 * 500)
  ours <- tidy(fit_pattern(count ~ elev + grad, d), "fixed")
  quadrature <- spatstat.geom::quadscheme(trees, nd = c(400, 200))
  theirs <- spatstat.model::ppm.quad(quadrature, ~ elev + grad, data = images)
  errors <- sqrt(diag(spatstat.model::vcov.ppm(theirs)))
  expect_lt(max(abs(ours$estimate - stats::coef(theirs)) / errors), 0.25)
  expect_equal(ours$std.error / unname(errors), rep(1, 3), tolerance = 0.01)
})

test_that("a simulated Cox process is recovered", {
  set.seed(1)
  pixels <- expand.grid(x = (1:40 - 0.5) / 40, y = (1:40 - 0.5) / 40)
  field <- drop(rnorm(1600) %*% chol(matern_covariance(as.matrix(dist(pixels)), range = 0.4, sd = 1)))
  counts <- rpois(1600, exp(7 + field) / 1600)
  points <- as.matrix(pixels)[rep(1:1600, counts), ] + runif(2 * sum(counts), -0.5, 0.5) / 40
  mesh <- mesh_2d(boundary = unit_square, max_edge = 0.03)
  fit_with <- function(spacing) {
    d <- point_pattern(points, unit_square, mesh, spacing = spacing)
    fit_pattern(count ~ matern(x, y, mesh = mesh), rbind(cbind(pixels, count = NA, exposure = 1), d))
  }
  fit <- fit_with(NULL)
  hypers <- tidy(fit, "hyper", conf.level = 0.99)
  expect_true(all(hypers$conf.low < c(1, 0.4) & c(1, 0.4) < hypers$conf.high))
  expect_lt(max(abs(tidy(fit_with(0.016), "hyper")$estimate - hypers$estimate) / hypers$std.error), 0.05)
  predicted <- predict(fit)[1:1600, ]
  errors <- (7 + field - predicted$estimate) / predicted$std.error
  expect_equal(sqrt(mean(errors^2)), 1, tolerance = 0.2)
  expect_equal(sum(exp(predicted$estimate + predicted$std.error^2 / 2)) / 1600, sum(counts), tolerance = 0.02)
})

test_that("transects have their strips' area, season by season", {
  line <- function(y) sf::st_linestring(cbind(c(0, 10), y))
  lines <- sf::st_sf(
    season = c("a", "a", "b", "c"), w = c(1, 0.5, 2, 1), sf::st_sfc(line(1), line(4), line(4), line(7))
  )
  seen <- data.frame(x = 2:4, y = c(1.2, 4.1, 4.9), season = c("a", "a", "b"))
  mesh <- mesh_2d(lines)
  effort <- list(z = function(x, y, season) x * (season == "b"))
  d <- point_pattern(seen, lines, mesh, effort, by = "season", width = "w")
  expect_equal(c(tapply(d$exposure, d$season, sum)), c(a = 15, b = 20, c = 10))
  expect_equal(c(tapply(d$count, d$season, sum)), c(a = 2, b = 1, c = 0))
  expect_equal(sum(d$exposure * d$z), 20 * 5)
  seen$season[3] <- "a"
  expect_error(point_pattern(seen, lines, mesh, by = "season", width = "w"), "outside the window.*rows 3")
  expect_error(point_pattern(seen, lines, mesh), "lines with a `width`")
})

test_that("rasters are read in their own CRS, and gaps are refused", {
  skip_if_not_installed("terra")
  nc <- north_carolina()
  raster <- terra::rast(terra::ext(-85, -75, 33, 37), resolution = 0.02, crs = sf::st_crs(nc)$wkt)
  raster <- stats::setNames(terra::mask(terra::init(raster, "x"), terra::vect(nc)), "east")
  seats <- suppressWarnings(sf::st_point_on_surface(sf::st_geometry(nc)))
  mesh <- mesh_2d(boundary = sf::st_transform(nc, 32119))
  d <- point_pattern(seats, nc, mesh, raster, spacing = 2e4)
  expect_lt(max(abs(d$east[d$count == 1] - sf::st_coordinates(seats)[, 1])), 0.011)
  expect_error(
    point_pattern(seats, nc, mesh, terra::crop(raster, terra::ext(-80, -75, 33, 37))), "`east` must cover"
  )
  on_globe <- point_pattern(seats, nc, mesh_2d(boundary = nc))
  expect_equal(sum(on_globe$exposure), sum(d$exposure) / 1e6, tolerance = 0.005)
})

test_that("a lattice counts points and clips cells to the window", {
  points <- rbind(c(0, 0), c(0.1, 0.2), c(0.6, 0.1), c(0.5, 0.5), c(0, 1))
  cells <- point_counts(points, unit_square[-3, ], cell = 0.5)
  expect_equal(cells, data.frame(
    x = c(1 / 4, 2 / 3, 1 / 6), y = c(1 / 4, 1 / 6, 2 / 3), row = c(1L, 1L, 2L), col = c(1L, 2L, 1L),
    count = c(2L, 1L, 2L), exposure = c(0.25, 0.125, 0.125)
  ))
})
