# `vertices` has one column on a line, two in the plane and three on a sphere about the origin.
new_mesh <- function(vertices, triangles = NULL, crs = NULL) {
  structure(list(vertices = vertices, triangles = triangles, crs = crs), class = "lgm_mesh")
}

is_line <- function(mesh) ncol(mesh$vertices) == 1L
is_spherical <- function(mesh) ncol(mesh$vertices) == 3L
mesh_dimension <- function(mesh) min(ncol(mesh$vertices), 2L)

mesh_radius <- function(mesh) sqrt(sum(mesh$vertices[1L, ]^2))

mesh_task <- function(mesh) {
  list(size = nrow(mesh$vertices), vertices = mesh$vertices, triangles = mesh$triangles)
}

#' Meshes made elsewhere
#'
#' Turns a triangulation into a mesh for [matern()], which also takes any `x` directly.
#'
#' @param x A list of `vertices` and `triangles`, or a mesh from fmesher or R-INLA. `vertices` is a
#'   matrix with two columns, or three for points on a sphere about the origin. `triangles` has a row
#'   of three vertex numbers, from 1, for each triangle.
#' @return An `lgm_mesh`: a list of `vertices`, `triangles` and `crs`. On a sphere, locations are
#'   longitudes and latitudes in degrees, and ranges are in the vertices' unit: radians for a radius of 1.
#' @seealso [mesh_2d()], [mesh_1d()]
#' @examples
#' as_mesh(list(vertices = cbind(c(0, 1, 1, 0), c(0, 0, 1, 1)), triangles = rbind(1:3, c(1, 3, 4))))
#' @export
as_mesh <- function(x) {
  if (inherits(x, "lgm_mesh")) return(x)
  if (inherits(x, c("fm_mesh_1d", "inla.mesh.1d"))) return(foreign_line(x))
  if (!is.list(x)) x <- list()
  vertices <- x[["vertices"]] %||% x[["loc"]]
  triangles <- x[["triangles"]] %||% x[["graph"]][["tv"]]
  if (is.null(vertices) || is.null(triangles)) {
    abort(
      "A mesh must come from `mesh_2d()`, `mesh_1d()` or fmesher, or list its `vertices` and `triangles`."
    )
  }
  vertices <- checked_vertices(unname(as.matrix(vertices)))
  mesh <- new_mesh(vertices, checked_triangles(unname(as.matrix(triangles)), nrow(vertices)))
  flat <- which(triangle_areas(mesh) <= 1e-10 * cell_widths(mesh)^2)
  if (length(flat)) abort("These of the mesh's triangles have no area: ", enumerate(flat), ".")
  if (!is_spherical(mesh)) mesh["crs"] <- list(planar_crs(x[["crs"]]))
  mesh
}

foreign_line <- function(x) {
  if (isTRUE(x$cyclic) || !isTRUE(x$degree == 1)) {
    abort("A mesh on a line must be of degree 1, and not cyclic.")
  }
  mesh_1d(nodes = x$loc)
}

planar_crs <- function(crs) {
  crs <- known_crs(if (inherits(crs, "fm_crs")) crs$crs else crs)
  if (is_lonlat(crs)) {
    abort("This mesh is planar in longitude and latitude, which distorts distances. Use `mesh_2d()`.")
  }
  crs
}

checked_vertices <- function(vertices) {
  if (!all(is.numeric(vertices), ncol(vertices) %in% 2:3, nrow(vertices) >= 3L, is.finite(vertices))) {
    abort("`vertices` must be a matrix of finite numbers with two or three columns and three rows or more.")
  }
  storage.mode(vertices) <- "double"
  if (ncol(vertices) == 2L || all(vertices[, 3L] == 0)) return(vertices[, 1:2])
  radii <- sqrt(rowSums(vertices^2))
  if (diff(range(radii)) > 1e-4 * radii[1L]) {
    abort("`vertices` with three columns must lie on a sphere about the origin, or have z = 0.")
  }
  vertices * (stats::median(radii) / radii)
}

checked_triangles <- function(triangles, size) {
  if (!is.numeric(triangles) || ncol(triangles) != 3L || !all(triangles %in% seq_len(size))) {
    abort("`triangles` must have three columns of vertex numbers from 1 to ", size, ".")
  }
  unused <- which(tabulate(triangles, size) == 0L)
  if (length(unused)) abort("These of the mesh's vertices are in no triangle: ", enumerate(unused), ".")
  storage.mode(triangles) <- "integer"
  triangles
}

side_vectors <- function(mesh, from, to, cells = TRUE) {
  corner <- function(k) mesh$vertices[mesh$triangles[cells, k], , drop = FALSE]
  corner(to) - corner(from)
}

triangle_areas <- function(mesh, cells = TRUE) {
  a <- side_vectors(mesh, 1L, 2L, cells)
  b <- side_vectors(mesh, 1L, 3L, cells)
  turned <- c(seq_len(ncol(a))[-1L], 1L)
  cross <- a * b[, turned, drop = FALSE] - b * a[, turned, drop = FALSE]
  if (is_spherical(mesh)) sqrt(rowSums(cross^2)) / 2 else abs(cross[, 1L]) / 2
}

# The longest edge of each cell: a triangle, or an interval of a line.
cell_widths <- function(mesh, cells = TRUE) {
  if (is_line(mesh)) return(diff(mesh$vertices[, 1L])[cells])
  squared <- function(from, to) rowSums(side_vectors(mesh, from, to, cells)^2)
  sqrt(pmax(squared(1L, 2L), squared(2L, 3L), squared(3L, 1L)))
}

#' @export
print.lgm_mesh <- function(x, ...) {
  shape <- c("on a line", "in the plane", paste("on a sphere of radius", signif(mesh_radius(x), 4L)))
  widths <- signif(stats::quantile(cell_widths(x), c(0, 0.5, 1)), 3L)
  writeLines(c(
    paste0(
      "A mesh of ", nrow(x$vertices), " vertices ",
      if (!is_line(x)) paste0("and ", count_of(nrow(x$triangles), "triangle"), " "), shape[ncol(x$vertices)]
    ),
    paste0("  Cells are ", widths[1L], " to ", widths[3L], " across, with a median of ", widths[2L]),
    if (!is.null(x$crs)) paste("  CRS:", format(x$crs))
  ))
  invisible(x)
}

#' Draw a mesh
#'
#' Draws the edges in the coordinates of the mesh's locations, so that `points()` and
#' `plot(geometry, add = TRUE)` draw over them.
#'
#' @param x A mesh.
#' @param col The edges' colour.
#' @param xlab,ylab,... Passed to [plot.default()].
#' @return `x`, invisibly.
#' @examples
#' plot(mesh_2d(quakes[c("long", "lat")]))
#' @export
plot.lgm_mesh <- function(x, col = "grey45", xlab = "", ylab = "", ...) {
  if (is_line(x)) {
    plot(x$vertices, 0 * x$vertices, "o", pch = "|", col = col, xlab = xlab, ylab = ylab, yaxt = "n", ...)
    return(invisible(x))
  }
  at <- mesh_coordinates(x)
  edges <- new_graph(nrow(at), x$triangles, x$triangles[, c(2L, 3L, 1L)])
  drawn <- !is_spherical(x) | abs(at[edges$from, 1L] - at[edges$to, 1L]) < 180
  from <- at[edges$from[drawn], , drop = FALSE]
  to <- at[edges$to[drawn], , drop = FALSE]
  plot(at, type = "n", asp = mesh_aspect(x, at[, 2L]), xlab = xlab, ylab = ylab, ...)
  graphics::segments(from[, 1L], from[, 2L], to[, 1L], to[, 2L], col = col, lwd = 0.5)
  invisible(x)
}

# Degrees of longitude shorten away from the equator.
mesh_aspect <- function(mesh, y) if (is_spherical(mesh)) 1 / cospi(mean(range(y)) / 180) else 1
