#' Make a mesh
#'
#' `mesh_2d()` triangulates the area around some locations, and `mesh_1d()` divides a line, for
#' [matern()]. A fit's time grows with the number of vertices. Edges should be shorter than about a
#' third of the field's range, and the mesh should reach about one range beyond the data, since the
#' variance is inflated near its rim.
#'
#' Lengths are in the coordinates' unit, and the defaults follow the extent: the diagonal of the box
#' around the locations and the boundary. `sf` data in longitude and latitude get a mesh on the
#' globe, with lengths in kilometres.
#'
#' @param locations A matrix or data frame of two coordinates, or `sf` geometry. They become vertices,
#'   as far as `cutoff` allows. For `mesh_1d()`, numbers. Missing locations are ignored.
#' @param boundary The area to cover finely: `sf` polygons, which may have holes, or a two-column
#'   matrix of one polygon's corners. By default, a convex polygon around the locations.
#' @param max_edge The longest edge inside the boundary, and optionally a second number for outside
#'   it. By default 1/15 of the diagonal of a square of the same area, falling to 1/50 at 15,000
#'   locations; outside, three times that or half the extension. On a line, 1/100 of the extent.
#' @param cutoff Locations and corners of the boundary that are closer than this share a vertex. By
#'   default 0.4 times the inner `max_edge`.
#' @param extension How far the mesh reaches beyond the locations and the boundary; by default a
#'   quarter of the extent. With 0, the mesh has exactly the boundary's outline and holes.
#' @param min_angle The least angle of a triangle, up to 30 degrees. Sharp corners of the boundary
#'   keep smaller ones.
#' @param max_vertices A mesh that needs more vertices is refused.
#' @param nodes The vertices of a line, given outright.
#' @return An `lgm_mesh`: a list of `vertices`, `triangles` and `crs`, with `print()` and `plot()` methods.
#' @seealso [as_mesh()] for meshes made elsewhere.
#' @examples
#' mesh_2d(cbind(runif(100), runif(100)), max_edge = c(0.1, 0.3))
#' mesh_1d(faithful$waiting)
#' @examplesIf requireNamespace("sf", quietly = TRUE)
#' nc <- sf::st_read(system.file("shape/nc.shp", package = "sf"), quiet = TRUE)
#' plot(mesh_2d(boundary = nc, max_edge = 25))
#' @export
mesh_2d <- function(locations = NULL, boundary = NULL, max_edge = NULL, cutoff = NULL, extension = NULL,
                    min_angle = 21, max_vertices = 1e6) {
  crs <- known_crs(locations) %||% known_crs(boundary)
  points <- if (!is.null(locations)) location_matrix(in_crs(locations, crs), "locations")
  rings <- if (!is.null(boundary)) merged_polygon(in_crs(boundary, crs), "boundary")$rings
  everything <- do.call(rbind, c(list(points), rings))
  if (!NROW(everything)) abort("`mesh_2d()` needs `locations` or a `boundary`.")
  chart <- if (is_lonlat(crs)) globe_chart(everything) else list(flatten = identity, restore = identity)
  everything <- chart$flatten(everything)
  box <- apply(everything, 2L, range)
  extent <- checked_extent(box)
  extension <- checked_number(extension, "extension", extent / 4, most = 100 * extent)
  max_edge <- checked_edges(max_edge, default_edge(everything, extent, NROW(points)), extension)
  cutoff <- checked_number(cutoff, "cutoff", 0.4 * min(max_edge[1L], extent), most = extent)

  # Rounding away the last digits gives the same triangles in any unit and origin.
  scaled <- function(x) round(x / extent * 2^30) / 2^30
  centre <- colMeans(box)
  standard <- function(x) scaled(chart$flatten(x) - rep(centre, each = nrow(x)))
  made <- engine("mesh_build", list(
    locations = if (NROW(points)) standard(points), boundary = lapply(rings, standard),
    max_edge = pmax(scaled(max_edge), 2^-30), cutoff = scaled(cutoff), extension = scaled(extension),
    min_angle = checked_number(min_angle, "min_angle", 21, most = 30),
    max_vertices = checked_number(max_vertices, "max_vertices", 1e6, most = 1e8)
  ))
  if (!length(made$triangles)) abort("`boundary` encloses no area.")
  used <- which(tabulate(made$triangles) > 0L)
  vertices <- matrix(made$vertices, ncol = 2L)[used, ] * extent + rep(centre, each = length(used))
  new_mesh(chart$restore(vertices), matrix(match(made$triangles, used), ncol = 3L), crs)
}

#' @rdname mesh_2d
#' @export
mesh_1d <- function(locations = NULL, max_edge = NULL, extension = NULL, nodes = NULL, max_vertices = 1e6) {
  if (!is.null(nodes) && length(c(locations, max_edge, extension))) {
    abort("`mesh_1d()` takes either `nodes` or the other arguments.")
  }
  name <- if (is.null(nodes)) "locations" else "nodes"
  x <- coordinate_values(nodes %||% locations, name)
  x <- x[!is.na(x)]
  extent <- checked_extent(cbind(if (length(x)) range(x) else c(0, 0)))
  if (!is.null(nodes)) return(new_mesh(cbind(sort(unique(x)))))
  extension <- checked_number(extension, "extension", extent / 4, most = 100 * extent)
  max_edge <- checked_edges(max_edge, extent / 100, 0)
  steps <- ceiling(c(extent, extension) / max_edge - 1e-9)
  size <- max(steps[1L], 1) + 2 * steps[2L] + 1
  if (size > checked_number(max_vertices, "max_vertices", 1e6, most = 1e8)) {
    abort("The mesh is too fine: it needs ", size, " vertices, above `max_vertices`. Raise `max_edge`.")
  }
  margin <- extension * seq_len(steps[2L]) / steps[2L]
  inner <- seq(min(x), max(x), length.out = max(steps[1L], 1) + 1)
  new_mesh(cbind(c(min(x) - rev(margin), inner, max(x) + margin)))
}

# More locations resolve more detail, and a narrow area affords it.
default_edge <- function(corners, extent, count) {
  area <- ring_area(corners[grDevices::chull(corners), , drop = FALSE])
  max(sqrt(2 * area), extent / 3) / min(max(2 * count^(1 / 3), 15), 50)
}

# The diagonal of the box around some points.
extent_of <- function(points) {
  sqrt(sum(vapply(seq_len(ncol(points)), function(k) diff(range(points[, k])), 0)^2))
}

checked_extent <- function(box) {
  extent <- extent_of(box)
  if (!(extent > 1e-10 * max(abs(box)) && extent > 1e-50 && extent < 1e50)) {
    abort("A mesh needs at least two distinct locations, at distances of an ordinary size.")
  }
  extent
}

checked_number <- function(x, name, default, most) {
  if (is.null(x)) return(default)
  if (!is_number(x) || x < 0 || x > most) {
    abort(backtick(name), " must be one number from 0 to ", signif(most, 3L), ".")
  }
  as.double(x)
}

checked_edges <- function(max_edge, default, extension) {
  max_edge <- max_edge %||% default
  if (!is.numeric(max_edge) || !length(max_edge) %in% 1:2 || !all(is.finite(max_edge), max_edge > 0) ||
        is.unsorted(max_edge)) {
    abort("`max_edge` must be a positive number, or two with the inner and smaller one first.")
  }
  as.double(c(max_edge, max(3 * max_edge, extension / 2))[1:2])
}
