# The points as a matrix and the window as polygons, each with its position in `levels`, the surveys.
# `project` brings geometry to the working coordinates.
read_survey <- function(points, window, by, width, project) {
  window <- window %||% if (inherits(points, "ppp")) points$window
  if (is.null(window)) abort("Give the area that was searched as `window`.")
  # Plain coordinates are taken to be in the CRS of whichever argument has one.
  crs <- known_crs(window) %||% known_crs(points)
  found <- if (is_geometry(points)) as_geometry(points) else coordinate_matrix(points, "points")
  if (is_geometry(found) && length(found) && !inherits(found, "sfc_POINT")) {
    abort("`points` must be single points.")
  }
  if (is_geometry(found)) found <- coordinate_matrix(project(assume_crs(found, crs), "points"), "points")
  if (anyNA(found)) {
    abort("`points` has no coordinates in rows ", enumerate(which(is.na(rowSums(found)))), ".")
  }
  shapes <- project(assume_crs(window_shapes(window, width), crs), "window")
  crs <- known_crs(shapes)
  shapes <- sf::st_set_crs(shapes, NA)
  surveys <- survey_levels(points, window, by, nrow(found), length(shapes))
  searched <- lapply(
    surveys$shapes, function(rows) if (is.null(width)) dissolve(shapes[rows]) else shapes[rows]
  )
  stray <- unlist(lapply(seq_along(searched), function(level) {
    rows <- which(surveys$point_level == level)
    rows[!is_within(found[rows, , drop = FALSE], searched[[level]])]
  }))
  if (length(stray)) abort_outside_window(sort(stray))
  list(
    points = found, point_level = surveys$point_level, levels = surveys$levels, crs = crs,
    polygons = unlist(lapply(searched, polygon_rings, "window"), recursive = FALSE),
    polygon_level = rep(seq_along(searched), lengths(searched))
  )
}

assume_crs <- function(geometry, crs) {
  if (is.null(crs) || !is.na(sf::st_crs(geometry))) geometry else sf::st_set_crs(geometry, crs)
}

abort_outside_window <- function(rows) {
  abort(
    "`points` lie outside the window that was searched, in rows ", enumerate(rows),
    ". Drop them, or widen it."
  )
}

window_shapes <- function(window, width) {
  if (!is_geometry(window)) {
    need_sf()
    ring <- merged_polygon(window, "window")$rings[[1L]]
    window <- sf::st_polygon(list(rbind(ring, ring[1L, ])))
  }
  shapes <- as_geometry(window)
  if (!is.null(width)) return(transect_strips(shapes, window, width))
  if (!any(is_polygon(shapes))) abort("`window` must be polygons, or lines with a `width`.")
  shapes
}

transect_strips <- function(shapes, window, width) {
  if (is.character(width) && length(width) == 1L && is.data.frame(window)) width <- window[[width]]
  if (!is.numeric(width) || !length(width) %in% c(1L, length(shapes)) || !all(is.finite(width), width > 0)) {
    abort(
      "`width` must be a positive number, one for each transect, or the name of such a column of `window`."
    )
  }
  if (!all(sf::st_dimension(shapes) %in% 1L)) abort("With a `width`, `window` must be lines.")
  if (is_lonlat(known_crs(shapes))) {
    abort("Transects need planar coordinates. Project them with `sf::st_transform()`.")
  }
  sf::st_buffer(shapes, width / 2, nQuadSegs = 8L, endCapStyle = "FLAT")
}

# The surveys' `levels`, each point's, and for each level the rows of the window that it searched.
survey_levels <- function(points, window, by, point_count, shape_count) {
  if (is.null(by)) return(list(point_level = rep(1L, point_count), shapes = list(seq_len(shape_count))))
  if (!is.character(by) || length(by) != 1L || !by %in% setdiff(names(points), survey_columns)) {
    abort("`by` must name one column of `points`, other than ", toString(backtick(survey_columns)), ".")
  }
  own <- if (is.data.frame(window)) window[[by]]
  if (anyNA(points[[by]]) || anyNA(own)) abort("The column ", backtick(by), " has missing values.")
  levels <- sort(unique(own %||% points[[by]]))
  point_level <- match(as.character(points[[by]]), as.character(levels))
  if (anyNA(point_level)) {
    abort(
      "`window` has no rows for these of ", backtick(by), ": ",
      enumerate(unique(points[[by]][is.na(point_level)])), "."
    )
  }
  shapes <- if (is.null(own)) {
    rep(list(seq_len(shape_count)), length(levels))
  } else {
    split(seq_along(own), match(own, levels))
  }
  list(levels = levels, point_level = point_level, shapes = unname(shapes))
}

survey_columns <- c("x", "y", "row", "col", "count", "exposure")

# With room for rounding, so that a point on the border is inside.
is_within <- function(points, shapes) {
  if (!nrow(points)) return(logical())
  margin <- 1e-8 * max(diff(matrix(sf::st_bbox(shapes), 2L, byrow = TRUE)))
  points <- sf::st_as_sf(as.data.frame(points), coords = 1:2)
  seq_len(nrow(points)) %in% unlist(sf::st_intersects(sf::st_buffer(shapes, margin, nQuadSegs = 1L), points))
}
