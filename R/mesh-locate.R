# Points and polygons on a mesh. Both come back as `cell` (a triangle, or an interval of a line) and
# a matrix of `weights` on that cell's vertices.

cell_vertices <- function(mesh, cells) {
  if (is_line(mesh)) cbind(cells, cells + 1L) else mesh$triangles[cells, , drop = FALSE]
}

in_mesh_space <- function(mesh, coordinates) {
  if (is_spherical(mesh)) to_sphere(coordinates, mesh_radius(mesh)) else coordinates
}

# Geometry in the coordinates that the mesh expects.
in_mesh_crs <- function(x, mesh, name) {
  crs <- known_crs(x)
  if (is.null(crs) || !is.null(mesh$crs)) return(in_crs(x, mesh$crs))
  if (is_spherical(mesh)) return(in_crs(x, if (!is_lonlat(crs)) sf::st_crs(4326)))
  if (is_lonlat(crs)) {
    abort(
      backtick(name), " is in longitude and latitude, but the mesh is planar and has no CRS. ",
      "Make the mesh from the `sf` object itself, or project the data with `sf::st_transform()`."
    )
  }
  as_geometry(x)
}

# `cell` is NA for a point outside the mesh.
locate_points <- function(mesh, points) {
  if (is_line(mesh)) {
    knots <- mesh$vertices[, 1L]
    cell <- findInterval(points, knots, all.inside = TRUE)
    share <- (points[, 1L] - knots[cell]) / diff(knots)[cell]
    cell[abs(share - 0.5) > 0.5 + 1e-8] <- NA
    return(list(cell = cell, weights = cbind(1 - share, share)))
  }
  found <- engine("mesh_locate", list(mesh = mesh_task(mesh), points = in_mesh_space(mesh, points)))
  list(cell = replace(found$triangle, found$triangle == 0L, NA), weights = matrix(found$weights, ncol = 3L))
}

# The pieces into which the mesh cuts polygons, with each one's `polygon` and `area`; the weights are
# of its centroid, and `quadrature` has those of three points that integrate quadratics exactly.
# `outside` lists the polygons that the mesh does not cover.
overlay_polygons <- function(mesh, polygons, spacing = Inf) {
  polygons <- lapply(polygons, function(polygon) {
    list(rings = lapply(polygon$rings, in_mesh_space, mesh = mesh), signs = polygon$signs)
  })
  cut <- engine("mesh_overlay", list(mesh = mesh_task(mesh), polygons = unname(polygons), spacing = spacing))
  covered <- as.vector(tapply(cut$area, factor(cut$polygon, seq_along(polygons)), sum, default = 0))
  # Rounding leaves slivers where a polygon's side runs along an edge.
  kept <- cut$area > 1e-9 * covered[cut$polygon]
  nodes <- lapply(cut$nodes, function(weights) matrix(weights, ncol = 3L)[kept, , drop = FALSE])
  whole <- vapply(polygons, function(polygon) sum(vapply(polygon$rings, ring_area, 0) * polygon$signs), 0)
  # Flat triangles have a little less area than the sphere above them.
  angle <- if (is_spherical(mesh)) max(0, cell_widths(mesh, cut$triangle)) / mesh_radius(mesh) else 0
  list(
    polygon = cut$polygon[kept], cell = cut$triangle[kept], area = cut$area[kept], weights = nodes[[1L]],
    quadrature = nodes[-1L],
    covered = covered, outside = which(covered <= max(1 - 1e-4 - angle^2, 0) * whole)
  )
}

# On a sphere, the area of the ring's widest shadow, which is no more than its own.
ring_area <- function(ring) {
  ring <- ring - rep(ring[1L, ], each = nrow(ring))
  turns <- crossprod(ring, ring[c(seq_len(nrow(ring))[-1L], 1L), , drop = FALSE])
  sqrt(sum((turns - t(turns))^2) / 8)
}

# The coordinates of located points or of pieces' centroids.
located_coordinates <- function(mesh, located, weights = located$weights) {
  corners <- cell_vertices(mesh, located$cell)
  along <- function(axis) rowSums(weights * mesh$vertices[, axis][corners])
  mesh_coordinates(mesh, do.call(cbind, lapply(seq_len(ncol(mesh$vertices)), along)))
}

# Rows x vertices: the field's value at each point, or its average over each polygon.
mesh_design <- function(mesh, places, label) {
  is_area <- if (is.matrix(places)) logical(nrow(places)) else is_polygon(places)
  rows <- which(!is_area)
  if (!is.matrix(places)) {
    is_point <- if (inherits(places, "sfc_POINT")) TRUE else sf::st_is(places, "POINT")
    unusable <- which(!(is_point | is_area) | sf::st_is_empty(places))
    if (length(unusable)) {
      abort_at_rows(unusable, label, "needs a point or a polygon", "Correct or remove them.")
    }
  }
  found <- locate_points(mesh, if (is.matrix(places)) places else coordinate_matrix(places[rows], label))
  outside <- rows[is.na(found$cell)]
  if (any(is_area)) {
    pieces <- overlay_polygons(mesh, polygon_rings(places[is_area], label))
    outside <- sort(c(outside, which(is_area)[pieces$outside]))
    rows <- c(rows, which(is_area)[pieces$polygon])
    shares <- pieces$area / pieces$covered[pieces$polygon]
    found <- list(cell = c(found$cell, pieces$cell), weights = rbind(found$weights, shares * pieces$weights))
  }
  if (length(outside)) {
    abort_at_rows(
      outside, label, "lies outside its mesh", "Check their coordinates, or give a `mesh` that covers them."
    )
  }
  # A point on a vertex has weights of rounding size on two others, which would only add fill.
  kept <- which(found$weights > if (any(is_area)) 0 else 1e-12)
  design <- sparse_matrix(
    rep.int(rows, ncol(found$weights))[kept], cell_vertices(mesh, found$cell)[kept], found$weights[kept],
    c(length(is_area), nrow(mesh$vertices))
  )
  if (any(is_area)) sparse_compact(design) else design
}

# A caller that passed only some of the user's rows raises the error again through `reword`.
abort_at_rows <- function(rows, label, problem, remedy) {
  abort(
    backtick(label), " ", problem, " in rows ", enumerate(rows), ". ", remedy,
    class = "location",
    fields = list(rows = rows, reword = function(rows) abort_at_rows(rows, label, problem, remedy))
  )
}
