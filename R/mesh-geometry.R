# Users' geometry as plain matrices: points, polygons' rings, and longitude and latitude on a sphere.

earth_radius <- 6371.0088 # km

is_geometry <- function(x) inherits(x, c("sf", "sfc", "sfg", "Spatial", "SpatVector", "owin"))

need_sf <- function() {
  if (!requireNamespace("sf", quietly = TRUE)) abort("Geometry needs the package sf. Please install it.")
}

as_geometry <- function(x) {
  need_sf()
  sf::st_geometry(if (inherits(x, c("sf", "sfc", "sfg"))) x else sf::st_as_sf(x))
}

known_crs <- function(x) {
  crs <- if (is_geometry(x)) sf::st_crs(as_geometry(x)) else if (inherits(x, c("crs", "CRS"))) sf::st_crs(x)
  if (!is.null(crs) && !is.na(crs)) crs
}

is_lonlat <- function(crs) !is.null(crs) && isTRUE(sf::st_is_longlat(crs))

# Plain coordinates, and geometry without a CRS, are taken to be in `crs` already.
in_crs <- function(x, crs) {
  if (!is_geometry(x)) return(x)
  x <- as_geometry(x)
  if (is.null(crs) || is.na(sf::st_crs(x)) || sf::st_crs(x) == crs) x else sf::st_transform(x, crs)
}

is_polygon <- function(geometry) {
  if (inherits(geometry, "sfc_POINT")) {
    logical(length(geometry))
  } else {
    sf::st_is(geometry, c("POLYGON", "MULTIPOLYGON"))
  }
}

coordinate_values <- function(x, name) {
  if (!is.numeric(x) && !inherits(x, c("Date", "POSIXct", "difftime"))) {
    abort(backtick(name), " must be numeric.")
  }
  x <- as.double(x)
  if (any(is.infinite(x))) {
    abort(backtick(name), " is infinite in rows ", enumerate(which(is.infinite(x))), ".")
  }
  x
}

# A row for each point, or for each corner of other geometry.
coordinate_matrix <- function(x, name) {
  if (is_geometry(x)) {
    x <- as_geometry(x)
    if (inherits(x, "sfc_POINT") && length(x)) return(unname(sf::st_coordinates(x)[, 1:2, drop = FALSE]))
    corners <- function(part) {
      if (is.list(part)) do.call(rbind, lapply(part, corners)) else rbind(unclass(part))
    }
    return(unname(corners(x)[, 1:2, drop = FALSE]) %||% matrix(0, 0L, 2L))
  }
  if (is.list(x) && all(c("x", "y") %in% names(x))) x <- list2DF(unclass(x)[c("x", "y")])
  if (length(dim(x)) != 2L || ncol(x) != 2L) {
    abort(
      backtick(name),
      " must be `sf` geometry, or have two columns of coordinates, or the columns `x` and `y`."
    )
  }
  column <- function(k) coordinate_values(if (is.list(x)) x[[k]] else x[, k], name)
  cbind(column(1L), column(2L))
}

location_matrix <- function(x, name) {
  points <- coordinate_matrix(x, name)
  points[stats::complete.cases(points), , drop = FALSE]
}

# For each feature its `rings`, and their `signs`: -1 for a hole.
polygon_rings <- function(geometry, name) {
  others <- which(!is_polygon(geometry))
  if (length(others)) abort(backtick(name), " must hold polygons alone, unlike rows ", enumerate(others), ".")
  lapply(geometry, function(feature) {
    parts <- if (inherits(feature, "POLYGON")) list(unclass(feature)) else unclass(feature)
    list(
      rings = lapply(unlist(parts, recursive = FALSE), function(ring) ring[, 1:2, drop = FALSE] + 0),
      signs = ifelse(sequence(lengths(parts)) == 1L, 1, -1)
    )
  })
}

# All of `x` as one polygon, without the borders that its features share.
merged_polygon <- function(x, name) {
  if (!is_geometry(x)) {
    ring <- coordinate_matrix(x, name)
    if (anyNA(ring) || nrow(ring) < 3L) {
      abort(backtick(name), " must have three corners or more, none missing.")
    }
    return(list(rings = list(ring), signs = 1))
  }
  if (!any(is_polygon(x))) abort(backtick(name), " must be polygons.")
  polygon_rings(dissolve(x), name)[[1L]]
}

# Overlap does not depend on the projection, and the planar operations tolerate more.
dissolve <- function(geometry) {
  merged <- sf::st_union(sf::st_make_valid(sf::st_set_crs(geometry, NA)))
  if (inherits(merged, "sfc_GEOMETRYCOLLECTION")) sf::st_union(sf::st_collection_extract(merged)) else merged
}

to_sphere <- function(lonlat, radius = 1) {
  if (any(abs(lonlat[, 2L]) > 90 | abs(lonlat[, 1L]) > 360, na.rm = TRUE)) {
    abort("On a sphere, coordinates must be longitude and then latitude, in degrees.")
  }
  turns <- lonlat / 180
  radius * cbind(cospi(turns[, 2L]) * cbind(cospi(turns[, 1L]), sinpi(turns[, 1L])), sinpi(turns[, 2L]))
}

to_lonlat <- function(xyz) {
  180 / pi * cbind(atan2(xyz[, 2L], xyz[, 1L]), atan2(xyz[, 3L], sqrt(xyz[, 1L]^2 + xyz[, 2L]^2)))
}

# Points of a mesh's own space in the coordinates that users give: degrees on a sphere.
mesh_coordinates <- function(mesh, points = mesh$vertices) {
  if (is_spherical(mesh)) to_lonlat(points) else points
}

# The stereographic projection about the points' centre. It keeps angles and circles, so a good
# triangulation of the chart is a good one of the globe, with edges that are no longer.
globe_chart <- function(lonlat) {
  points <- to_sphere(lonlat)
  middle <- to_lonlat(rbind(colMeans(apply(points, 2L, range))))
  east <- c(-sinpi(middle[1L] / 180), cospi(middle[1L] / 180), 0)
  north <- c(-sinpi(middle[2L] / 180) * c(east[2L], -east[1L]), cospi(middle[2L] / 180))
  axes <- cbind(east, north, drop(to_sphere(middle)), deparse.level = 0L)
  if (min(points %*% axes[, 3L]) < 0) {
    abort(
      "The locations span more than a hemisphere. Make a mesh of the whole globe, for instance with ",
      "`fmesher::fm_rcdt_2d(globe = 20)`, and give it as `mesh`."
    )
  }
  list(
    flatten = function(lonlat) {
      turned <- to_sphere(lonlat) %*% axes
      2 * earth_radius * turned[, 1:2, drop = FALSE] / (1 + turned[, 3L])
    },
    restore = function(flat) {
      flat <- flat / (2 * earth_radius)
      squared <- rowSums(flat^2)
      earth_radius * tcrossprod(cbind(2 * flat, 1 - squared) / (1 + squared), axes)
    }
  )
}
