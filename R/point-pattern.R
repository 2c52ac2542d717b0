#' Point patterns as data for a Poisson model
#'
#' Turns the places where something was found, and the window that was searched, into a data frame
#' for [lgm()]. With [matern()] or `rw2d()` in the formula the model is a log-Gaussian Cox process.
#'
#' A Poisson process with intensity \eqn{e^{\eta(s)}} has the log-likelihood
#' \eqn{\sum_i \eta(s_i) - \int_W e^{\eta(s)} ds}. `point_pattern()` gives a row for each point
#' (`count` 1, `exposure` 0), and three for each piece into which the mesh cuts the window
#' (`count` 0, `exposure` a third of its area), placed to integrate quadratics exactly.
#' Fit them with `family_poisson(exposure = exposure)`.
#' Intensities are per unit of area, or per square kilometre for longitude and latitude.
#'
#' `point_counts()` instead counts the points in the cells of a lattice.
#'
#' @param points `sf` points, a spatstat `ppp`, or a matrix or data frame of coordinates.
#' @param window The area searched: `sf` polygons, a spatstat `owin`, a matrix of one polygon's corners,
#'   or `sf` lines with a `width`. By default a `ppp`'s own window.
#' @param mesh A mesh that covers the window, normally the one that the formula uses.
#' @param covariates A named list of functions of `x` and `y`, spatstat images or terra rasters; or one
#'   raster, whose layers give the names. A function with an argument named as `by` gets that too.
#' @param by The name of a column of `points` that tells surveys apart, such as the season. If `window` has
#'   that column too, each survey searched its own rows; otherwise each searched the whole window.
#' @param width The full width of the strip along each transect: a number, one for each line, or a
#'   column's name. Where strips overlap, the effort adds up.
#' @param spacing The greatest width of a piece. By default typical triangles stay whole; with covariates
#'   they are cut in four, or further to follow a raster's resolution with up to about 50,000 rows.
#' @param cell The side of the lattice's square cells.
#' @return A data frame of `x`, `y`, the `by` column, `count`, `exposure` and the covariates. From
#'   `point_counts()` it has a row for each cell that meets the window, with its `row` and `col`.
#' @examplesIf requireNamespace("sf", quietly = TRUE)
#' set.seed(1)
#' nests <- cbind(rbeta(200, 2, 1), runif(200))
#' plot <- cbind(c(0, 1, 1, 0), c(0, 0, 1, 1))
#' mesh <- mesh_2d(boundary = plot, max_edge = 0.15)
#' d <- point_pattern(nests, plot, mesh, covariates = list(slope = function(x, y) x))
#' lgm(count ~ slope + matern(x, y, mesh = mesh), d, family_poisson(exposure = exposure))
#'
#' cells <- point_counts(nests, plot, cell = 0.1)
#' lgm(count ~ offset(log(exposure)) + rw2d(row, col), cells, poisson())
#' @export
point_pattern <- function(points, window = NULL, mesh, covariates = list(), by = NULL, width = NULL,
                          spacing = NULL) {
  if (missing(mesh)) abort("`point_pattern()` needs a `mesh`. Make one with `mesh_2d(boundary = window)`.")
  mesh <- as_mesh(mesh)
  if (is_line(mesh)) abort("`mesh` must be a triangulation, not a line.")
  survey <- read_survey(points, window, by, width, function(x, name) in_mesh_crs(x, mesh, name))
  covariates <- checked_covariates(covariates, by)
  spacing <- if (is.null(spacing)) {
    default_spacing(mesh, survey, covariates)
  } else {
    check_between(spacing, "spacing", 0)
  }
  pieces <- overlay_polygons(mesh, survey$polygons, spacing)
  if (length(pieces$outside)) {
    abort("`window` reaches outside the mesh. Make one that covers it with `mesh_2d(boundary = window)`.")
  }
  nodes <- lapply(pieces$quadrature, located_coordinates, mesh = mesh, located = pieces)
  at <- do.call(rbind, c(list(survey$points), nodes))
  found <- nrow(survey$points)
  rows <- list(x = at[, 1L], y = at[, 2L])
  if (!is.null(by)) {
    rows[[by]] <- survey$levels[c(survey$point_level, rep(survey$polygon_level[pieces$polygon], 3L))]
  }
  rows$count <- rep(1:0, c(found, 3L * length(pieces$area)))
  rows$exposure <- c(numeric(found), rep(pieces$area / 3, 3L))
  add_covariates(rows, covariates, by, survey$crs)
}

#' @rdname point_pattern
#' @export
point_counts <- function(points, window = NULL, cell, covariates = list(), by = NULL, width = NULL) {
  cell <- check_between(cell, "cell", 0)
  crs <- known_crs(points) %||% known_crs(window)
  if (is_lonlat(crs)) abort("A lattice needs planar coordinates. Project the data with `sf::st_transform()`.")
  survey <- read_survey(points, window, by, width, function(x, name) in_crs(x, crs))
  box <- apply(do.call(rbind, unlist(lapply(survey$polygons, `[[`, "rings"), recursive = FALSE)), 2L, range)
  shape <- ceiling((box[2L, ] - box[1L, ]) / cell - 1e-9)
  size <- prod(shape)
  if (size > 4e6) abort("`cell` is too small: the lattice would have ", size, " cells.")
  mesh <- lattice_mesh(box[1L, ], shape, cell)
  pieces <- overlay_polygons(mesh, survey$polygons)
  key <- pair_key(survey$polygon_level[pieces$polygon], (pieces$cell - 1L) %% size + 1L, size)
  keys <- sort(unique(key))
  exposure <- as.vector(rowsum(pieces$area, match(key, keys)))
  # A point on a border between cells goes to one that the window meets.
  holder <- rep(NA_integer_, nrow(survey$points))
  for (nudge in list(c(1, 1), c(-1, 1), c(1, -1), c(-1, -1))) {
    step <- function(k) {
      pmin(pmax(floor((survey$points[, k] - box[1L, k]) / cell + 1e-6 * nudge[k]), 0), shape[k] - 1)
    }
    candidate <- match(pair_key(survey$point_level, step(2L) * shape[1L] + step(1L) + 1, size), keys)
    holder[is.na(holder)] <- candidate[is.na(holder)]
  }
  if (anyNA(holder)) abort_outside_window(which(is.na(holder)))
  centroids <- unname(rowsum(pieces$area * located_coordinates(mesh, pieces), match(key, keys))) / exposure
  rows <- list(
    x = centroids[, 1L], y = centroids[, 2L],
    row = as.integer((keys - 1) %% size %/% shape[1L] + 1), col = as.integer((keys - 1) %% shape[1L] + 1)
  )
  if (!is.null(by)) rows[[by]] <- survey$levels[(keys - 1) %/% size + 1]
  rows$count <- tabulate(holder, length(keys))
  rows$exposure <- exposure
  add_covariates(rows, checked_covariates(covariates, by), by, crs)
}

# Cell k, counted along the rows, is the triangles k and k + prod(shape).
lattice_mesh <- function(origin, shape, cell) {
  across <- as.integer(shape[1L]) + 1L
  vertices <- cbind(origin[1L] + cell * 0:shape[1L], rep(origin[2L] + cell * 0:shape[2L], each = across))
  corner <- seq_len(shape[1L]) + rep(across * (seq_len(shape[2L]) - 1L), each = shape[1L])
  new_mesh(vertices, cbind(c(corner, corner + across + 1L), corner + 1L, corner + across))
}

default_spacing <- function(mesh, survey, covariates) {
  pieces <- overlay_polygons(mesh, survey$polygons)
  if (!length(pieces$cell)) return(Inf)
  typical <- stats::median(cell_widths(mesh, pieces$cell))
  if (!length(covariates)) return(1.2 * typical)
  # A piece of width w has three rows and an area of about w^2 / 4.
  affordable <- sqrt(12 * sum(pieces$area) / 5e4)
  finest <- min(vapply(covariates, covariate_resolution, 0, mesh = mesh))
  min(0.6 * typical, max(3 * finest, affordable))
}
