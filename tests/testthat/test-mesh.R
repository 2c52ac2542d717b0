# Anticlockwise triangles, no directed edge twice, and Euler's formula for a disc with `holes`.
is_valid_mesh <- function(mesh, holes = 0) {
  from <- c(mesh$triangles)
  to <- c(mesh$triangles[, c(2, 3, 1)])
  size <- nrow(mesh$vertices)
  edges <- length(new_graph(size, from, to)$from)
  all(triangle_shapes(mesh)$area > 0) && !anyDuplicated(pair_key(from, to, size)) &&
    setequal(from, seq_len(size)) && size - edges + nrow(mesh$triangles) == 1 - holes
}

test_that("a mesh keeps its edge lengths, angle, cutoff and extension", {
  set.seed(1)
  points <- rbind(unit_square, matrix(runif(600), ncol = 2))
  mesh <- mesh_2d(points, max_edge = c(0.08, 0.3), cutoff = 0.02, extension = 0.5, min_angle = 25)
  shapes <- triangle_shapes(mesh)
  expect_true(is_valid_mesh(mesh))
  expect_gte(min(shapes$angle), 25 - 1e-6)
  expect_lte(max(cell_widths(mesh)), 0.3 + 1e-8)
  expect_lte(max(cell_widths(mesh)[pmax(abs(shapes$x - 0.5), abs(shapes$y - 0.5)) < 0.5]), 0.08 + 1e-8)
  nearest <- apply(points, 1, function(point) sqrt(min(colSums((t(mesh$vertices) - point)^2))))
  expect_lt(max(nearest), 0.02)
  expect_equal(apply(mesh$vertices, 2, range), cbind(c(-0.5, 1.5), c(-0.5, 1.5)), tolerance = 1e-6)
  expect_output(print(mesh), paste(nrow(mesh$vertices), "vertices"))
})

test_that("the default mesh ignores unit, origin and row order", {
  set.seed(2)
  for (points in list(matrix(runif(400), ncol = 2), as.matrix(expand.grid(1:12, 1:9)))) {
    mesh <- mesh_2d(points)
    moved <- mesh_2d(points[sample(nrow(points)), ] * 1000 + 5e5)
    expect_identical(moved$triangles, mesh$triangles)
    expect_equal((moved$vertices - 5e5) / 1000, mesh$vertices, tolerance = 1e-8)
  }
})

test_that("without an extension the mesh is the boundary, holes and all", {
  skip_if_not_installed("sf")
  closed <- unit_square[c(1:4, 1), ]
  mesh <- mesh_2d(boundary = sf::st_polygon(list(closed, 0.3 + 0.2 * closed)), extension = 0)
  expect_true(is_valid_mesh(mesh, holes = 1))
  expect_equal(sum(triangle_shapes(mesh)$area), 0.96, tolerance = 1e-7)
  expect_identical(
    is.na(locate_points(mesh, rbind(c(0.4, 0.4), c(1, 1), c(0.3, 0.4)))$cell), c(TRUE, FALSE, FALSE)
  )
})

test_that("awkward locations and boundaries give a valid mesh that covers them", {
  set.seed(3)
  for (trial in seq_len(as.integer(Sys.getenv("LAPWING_FUZZ", "120")))) {
    n <- sample(c(3, 5, 20, 150), 1)
    u <- c(0, 1, runif(n - 2))
    points <- switch(trial %% 6 + 1,
      cbind(u, runif(n)), cbind(u, 2 * u), cbind(round(u, 1), round(runif(n), 1)), cbind(cospi(u), sinpi(u)),
      cbind(u^12, rnorm(n) * 1e-7), cbind(rcauchy(n), rcauchy(n))
    )
    extent <- sqrt(sum(diff(apply(points, 2, range))^2))
    turns <- if (trial %% 4 == 0) runif(9, 0, 2) else seq(0, 2, length.out = 10)[-1] + runif(9, 0, 0.2)
    boundary <- if (runif(1) < 0.5) extent * runif(9, 0.02, 1) * cbind(cospi(turns), sinpi(turns))
    exact <- !is.null(boundary) && trial %% 4 %in% 1:2
    unit <- 10^runif(1, -6, 6)
    angle <- sample(c(0, 21, 30), 1)
    mesh <- mesh_2d(
      points * unit, if (!is.null(boundary)) boundary * unit,
      max_edge = unit * extent * 10^runif(1, -1.2, 0.5),
      cutoff = unit * extent * sample(c(0, 1e-3, 0.05, 0.5), 1),
      extension = if (exact) 0 else unit * extent * 10^runif(1, -3, 0), min_angle = angle
    )
    covered <- locate_points(mesh, unit * if (exact) boundary else rbind(points, boundary))$cell
    is_well_shaped <- min(triangle_shapes(mesh)$angle) > if (exact) 0.01 else angle - 1e-4
    expect_true(is_valid_mesh(mesh) && !anyNA(covered) && is_well_shaped, label = paste("trial", trial))
  }
})

test_that("tangled outlines give a valid mesh or an input error", {
  set.seed(5)
  sound <- replicate(as.integer(Sys.getenv("LAPWING_FUZZ", "300")), {
    outline <- matrix(sample(0:3, 2 * sample(3:8, 1), replace = TRUE), ncol = 2)
    tryCatch(
      min(triangle_shapes(mesh_2d(unit_square, outline, extension = 0, max_vertices = 2e4))$angle) > 0.1,
      lapwing_error_input = function(error) grepl("crosses itself|no area", conditionMessage(error))
    )
  })
  expect_true(all(sound))
})

test_that("bad meshes and arguments are refused", {
  refused <- function(call, why) expect_error(call, why, class = "lapwing_error_input")
  refused(mesh_2d(unit_square, max_edge = 1e-6), "too fine")
  refused(mesh_1d(0:1, max_edge = 1e-9), "too fine")
  refused(mesh_2d(cbind(c(1, 1), 2)), "two distinct")
  refused(mesh_2d(cbind(c(1, Inf), 2)), "infinite in rows 2")
  refused(mesh_2d(unit_square, min_angle = 40), "`min_angle`")
  refused(mesh_2d(unit_square, max_edge = c(2, 1)), "`max_edge`")
  refused(mesh_2d(boundary = unit_square[c(1, 3, 2, 4), ] * 1:4, extension = 0), "crosses itself")
  refused(as_mesh(list(vertices = unit_square, triangles = rbind(0:2))), "from 1 to 4")
  refused(as_mesh(list(vertices = unit_square, triangles = rbind(1:3))), "no triangle: 4")
  refused(as_mesh(list(vertices = cbind(1:3, 1:3), triangles = rbind(1:3))), "no area: 1")
})

test_that("fmesher's layout is read", {
  mesh <- mesh_2d(unit_square)
  foreign <- list(manifold = "R2", loc = cbind(mesh$vertices, 0), graph = list(tv = mesh$triangles))
  expect_identical(as_mesh(structure(foreign, class = c("fm_mesh_2d", "inla.mesh"))), mesh)
})

test_that("located points and overlaid polygons reproduce linear functions", {
  set.seed(4)
  mesh <- mesh_2d(unit_square)
  points <- rbind(matrix(runif(2000), ncol = 2), mesh$vertices)
  expect_equal(located_coordinates(mesh, locate_points(mesh, points)), points, tolerance = 1e-10)
  corner <- list(rings = list(unit_square[-3, ], 0.1 + 0.2 * unit_square), signs = c(1, -1))
  for (spacing in c(Inf, 0.03)) {
    pieces <- overlay_polygons(mesh, list(corner), spacing)
    expect_equal(sum(pieces$area), 0.46, tolerance = 1e-10)
    expect_equal(
      colSums(pieces$area * located_coordinates(mesh, pieces)), rep(1 / 6 - 0.008, 2), tolerance = 1e-10
    )
    products <- vapply(pieces$quadrature, function(weights) {
      sum(pieces$area * apply(located_coordinates(mesh, pieces, weights), 1, prod))
    }, 0)
    expect_equal(mean(products), 1 / 24 - 0.04^2, tolerance = 1e-6)
  }
  expect_lte(max(pieces$area), sqrt(3) / 4 * 0.03^2)
})

test_that("longitude and latitude give a mesh on the globe, in kilometres", {
  nc <- north_carolina()
  mesh <- mesh_2d(boundary = nc, max_edge = 30)
  pieces <- overlay_polygons(mesh, polygon_rings(sf::st_geometry(nc), "nc"))
  expect_equal(pieces$covered, as.numeric(sf::st_area(nc)) / 1e6, tolerance = 1e-4)
  expect_length(pieces$outside, 0)
  across <- cbind(c(179, -179, 178.5, -178), c(-17, -16, -19, -18))
  mesh <- mesh_2d(sf::st_as_sf(as.data.frame(across), coords = 1:2, crs = 4326))
  expect_equal(located_coordinates(mesh, locate_points(mesh, across)), across, tolerance = 1e-10)
  expect_lt(max(cell_widths(mesh)), 150)
})
