#' A Matérn field in continuous space
#'
#' A smooth surface whose correlation falls to about 0.14 at the distance `range`. It is the
#' finite-element solution of a stochastic partial differential equation with \eqn{\alpha = 2}
#' (Lindgren, Rue and Lindström, 2011), which has a node at each vertex of a mesh and is linear between them:
#' \deqn{Q = \tau^2 (\kappa^4 C + 2 \kappa^2 G + G C^{-1} G),}
#' where \eqn{C} is the lumped mass matrix and \eqn{G} the stiffness matrix. It has no constraint.
#'
#' | space | smoothness | range | variance |
#' |---|---|---|---|
#' | plane or sphere | 1 | \eqn{\sqrt{8} / \kappa} | \eqn{1 / (4 \pi \kappa^2 \tau^2)} |
#' | line | 3/2 | \eqn{\sqrt{12} / \kappa} | \eqn{1 / (4 \kappa^3 \tau^2)} |
#'
#' The range is in the coordinates' unit. `sf` geometry in longitude and latitude is modelled on the
#' globe, with the range in kilometres; plain columns are planar unless the mesh is spherical.
#' Geometry is transformed to the mesh's CRS. A fit warns if its range is too short for the mesh.
#'
#' @param x,y The coordinates; or `x` alone for a line; or `x` alone as an `sf` geometry column. A row
#'   with a polygon gets the field's average over that polygon. Give responses that share a field all
#'   coordinates or all geometry.
#' @param mesh From [mesh_2d()] or [mesh_1d()], or anything that [as_mesh()] takes. By default it is
#'   made from the locations, or the polygons' outline. Give one to predict far beyond them.
#' @param range A prior or a number. The default is `prior_pc_range(extent / 20, 0.05)`, where the extent
#'   is the diagonal of the box around the locations.
#' @param barrier What the correlation must go around, such as land for a field at sea (Bakka et al., 2019):
#'   `sf` polygons, a matrix of one polygon's corners, or the numbers of the mesh's triangles. The
#'   variance rises towards a barrier, as it does towards the mesh's rim.
#' @param barrier_range The range inside the barrier, as a share of `range`.
#' @inheritParams iid
#' @inherit iid return
#' @family latent terms
#' @references Lindgren, Rue and Lindström (2011), JRSS B 73(4). Bakka et al. (2019), Spatial Statistics 29.
#' @examplesIf requireNamespace("sp", quietly = TRUE) && requireNamespace("sf", quietly = TRUE)
#' data(meuse, package = "sp")
#' fit <- lgm(log(zinc) ~ sqrt(dist) + matern(x, y), meuse)
#' tidy(fit)
#'
#' # Counties observe the average of one field, in longitude and latitude
#' nc <- sf::st_read(system.file("shape/nc.shp", package = "sf"), quiet = TRUE)
#' lgm(SID74 ~ offset(log(BIR74)) + matern(geometry), nc, poisson())
matern <- function(x, y, ..., mesh = NULL, range = NULL, sd = NULL, barrier = NULL, barrier_range = 0.1) {
  list(
    model = "matern", mesh = if (!is.null(mesh)) as_mesh(mesh), range = range, sd = sd, barrier = barrier,
    barrier_range = check_between(barrier_range, "barrier_range", 0, 1), after_fit = warn_about_resolution
  )
}

matern_model <- list(
  setup = function(side, index, context) {
    label <- context$label
    places <- matern_places(index, label)
    mesh <- side$mesh %||% default_mesh(places)
    corners <- if (is.matrix(places)) places else location_matrix(in_mesh_crs(places, mesh, label), label)
    check_dimension(corners, mesh, label)
    if (is.matrix(places) && is.null(mesh$crs)) warn_about_degrees(side, places, mesh, label)
    # One place alone has no extent.
    extent <- extent_of(in_mesh_space(mesh, corners))
    if (extent == 0) extent <- extent_of(mesh$vertices)
    side$hypers <- list(new_hyper(
      "range", side$range, prior_pc_range(extent / 20, 0.05),
      # A fine mesh suggests a short range.
      start = extent * min(0.25, 6 / sqrt(nrow(mesh$vertices))),
      setting = list(dimension = mesh_dimension(mesh)), owner = label
    ))
    side$nodes <- list(size = nrow(mesh$vertices), mesh = mesh, weights = barrier_weights(side, mesh, label))
    sample <- unique(round(seq(1, nrow(corners), length.out = 200L)))
    side$sample <- corners[sample, , drop = FALSE]
    side$box <- apply(corners, 2L, range)
    side$typical <- 0.7
    side[setdiff(names(side), c("mesh", "barrier"))]
  },
  structure = function(side) {
    mesh <- side$nodes$mesh
    elements <- engine("mesh_elements", list(mesh = mesh_task(mesh), weights = side$nodes$weights), 1L)
    structure <- new_structure("matern", elements$precision, elements$log_det,
      size = side$nodes$size, dimension = mesh_dimension(mesh),
      inner = list(matrices = elements$operator, power = 2)
    )
    structure$ceiling <- max(longest_range(elements$precision), 10 * extent_of(mesh$vertices))
    structure
  },
  design = function(nodes, index, label) {
    places <- in_mesh_crs(matern_places(index, label), nodes$mesh, label)
    check_dimension(places, nodes$mesh, label)
    mesh_design(nodes$mesh, places, label)
  },
  levels = function(nodes) seq_len(nodes$size)
)

# A constant field's precision is kappa^4 times the sum of the first matrix. At this range, rounding in the
# last is a few percent of that. Further on the evidence is noise, in which a search finds false modes.
longest_range <- function(matrices) {
  rounding <- 2 * .Machine$double.eps * sqrt(sum(matrices[[3L]]$x^2))
  sqrt(8) * (0.05 * sum(matrices[[1L]]$x) / rounding)^0.25
}

# Geometry, or a matrix of coordinates.
matern_places <- function(index, label) {
  if (inherits(index[[1L]], "sfc") && length(index) == 1L) return(index[[1L]])
  if (any(vapply(index, is.list, NA))) abort("`", label, "` takes either a geometry column or coordinates.")
  matrix(unlist(lapply(index, coordinate_values, label), use.names = FALSE), NROW(index[[1L]]))
}

check_dimension <- function(places, mesh, label) {
  given <- if (is.matrix(places)) ncol(places) else 2L
  needed <- mesh_dimension(mesh)
  if (given != needed) {
    abort("`", label, "` has ", count_of(given, "coordinate"), ", but its mesh needs ", needed, ".")
  }
}

default_mesh <- function(places) {
  if (is.matrix(places)) return(if (ncol(places) == 1L) mesh_1d(places) else mesh_2d(places))
  is_area <- is_polygon(places)
  if (!any(is_area)) return(mesh_2d(places))
  # A vertex at every corner of the polygons would be wasted on their averages.
  centres <- sf::st_set_crs(sf::st_centroid(sf::st_set_crs(places, NA)), sf::st_crs(places))
  mesh_2d(centres, boundary = sf::st_set_crs(sf::st_convex_hull(dissolve(places)), sf::st_crs(places)))
}

# Each triangle's squared range, relative to the field's. A barrier has those that it covers by half.
barrier_weights <- function(side, mesh, label) {
  barrier <- side[["barrier"]]
  if (is.null(barrier)) return(NULL)
  if (is_line(mesh)) abort("`", label, "` is on a line, which cannot have a `barrier`.")
  cells <- seq_len(nrow(mesh$triangles))
  if (!is.numeric(barrier) || !is.null(dim(barrier))) {
    pieces <- overlay_polygons(mesh, list(merged_polygon(in_mesh_crs(barrier, mesh, "barrier"), "barrier")))
    barrier <- pieces$cell[pieces$area > triangle_areas(mesh, pieces$cell) / 2]
  }
  if (!length(barrier) || !all(barrier %in% cells) || all(cells %in% barrier)) {
    abort(
      "`barrier` of `", label, "` must cover some of the mesh's ", length(cells), " triangles, but not all. ",
      "Check its coordinates, or use a `max_edge` below its width."
    )
  }
  ifelse(cells %in% barrier, side$barrier_range^2, 1)
}

# Plain columns have no CRS, but their names may give them away.
warn_about_degrees <- function(side, places, mesh, label) {
  named <- grepl("(lon|lng).*, .*lat|lat.*, .*(lon|lng)", side$label, ignore.case = TRUE)
  if (named && ncol(mesh$vertices) == 2L && max(abs(places)) <= 360) {
    warn(
      "`", label, "` treats longitude and latitude as planar, which distorts distances. ",
      "Project them, or use `matern(geometry)` after `sf::st_as_sf(data, coords = , crs = 4326)`.",
      class = "degrees"
    )
  }
}

# With edges beyond half the range, the field on the mesh is visibly not a Matérn field.
warn_about_resolution <- function(block, marginals) {
  side <- block$sides$main
  range <- marginals[[side$hyper_positions]]$mean %||% side$hypers[[1L]]$start
  cells <- locate_points(side$nodes$mesh, side$sample)$cell
  edge <- stats::median(cell_widths(side$nodes$mesh, cells[!is.na(cells)]))
  if (isTRUE(range < 2 * edge)) {
    warn(
      "The range of `", block$label, "`, ", signif(range, 3L), ", is too short for its mesh, whose ",
      "edges near the data are about ", signif(edge, 3L), " long. Give a `mesh` with a `max_edge` of ",
      signif(range / 3, 2L), " or less.",
      class = "coarse_mesh"
    )
  }
}
