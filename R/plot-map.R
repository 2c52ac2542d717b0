# The pictures of plot_term() that show the column `fill` as a colour.

draw_regions <- function(table, view, fill) {
  need_sf()
  table$level <- level_text(view$values)[table$node]
  table <- sf::st_sf(table, geometry = region_polygons(view)[table$node])
  outline <- if (view$side$nodes$size <= 1000L) "grey40" else NA
  ggplot2::ggplot(table, ggplot2::aes(fill = .data[[fill]])) +
    ggplot2::geom_sf(colour = outline, linewidth = 0.1) +
    ggplot2::coord_sf(datum = NA) +
    fill_scale(fill)
}

region_polygons <- function(view) {
  given <- view$geometry
  if (is.null(given)) return(view$side$nodes$graph$geometry)
  if (inherits(given, "lgm_graph") && !is.null(given$geometry)) {
    return(given$geometry[match_regions(given, view$values, view$label)])
  }
  polygons <- if (is_geometry(given)) as_geometry(given)
  if (length(polygons) != length(view$values)) {
    abort(
      "`geometry` must be `sf` polygons, one for each of the ", length(view$values), " levels of `",
      view$label, "` in order, or `as_graph()` of polygons."
    )
  }
  polygons
}

draw_lattice <- function(table, view, fill) {
  axes <- lapply(view$side$nodes$axes, line_levels)
  cells <- arrayInd(table$node, lengths(axes))
  table$y <- axes[[1L]][cells[, 1L]]
  table$x <- axes[[2L]][cells[, 2L]]
  steps <- vapply(axes, function(axis) if (is.numeric(axis)) axis[2L] - axis[1L] else NA_real_, 0)
  draw_image(table, fill, rev(view$side$index_text), aspect = steps[2L] / steps[1L])
}

# The field is linear within triangles, so pixels interpolate the vertices.
draw_mesh <- function(table, view, fill) {
  mesh <- view$side$nodes$mesh
  box <- view$side$box
  if (any(box[1L, ] == box[2L, ])) box <- apply(mesh_coordinates(mesh), 2L, range)
  widths <- box[2L, ] - box[1L, ]
  counts <- pmax(ceiling(widths / max(widths) * 240 / nlevels(table$panel)^0.3), 2)
  pixels <- expand.grid(
    x = seq(box[1L, 1L], box[2L, 1L], length.out = counts[1L]),
    y = seq(box[1L, 2L], box[2L, 2L], length.out = counts[2L])
  )
  found <- locate_points(mesh, as.matrix(pixels))
  corners <- mesh$triangles[found$cell, , drop = FALSE]
  values <- lapply(split(table[[fill]], table$panel), function(at) rowSums(found$weights * at[corners]))
  image <- list2DF(lapply(pixels, rep, length(values)))
  image$panel <- in_order(rep(names(values), each = nrow(pixels)))
  image[[fill]] <- unlist(values, use.names = FALSE)
  names <- view$side$index_text
  if (length(names) < 2L) names <- if (is_spherical(mesh)) c("longitude", "latitude") else c("x", "y")
  draw_image(image, fill, names, aspect = mesh_aspect(mesh, box[, 2L]))
}

draw_image <- function(table, fill, names, aspect) {
  ggplot2::ggplot(table, ggplot2::aes(.data$x, .data$y, fill = .data[[fill]])) +
    ggplot2::geom_raster() +
    fill_scale(fill) +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::labs(x = names[1L], y = names[2L]) +
    if (!is.na(aspect)) ggplot2::coord_fixed(aspect, expand = FALSE)
}

# Effects diverge from zero; their sds only grow.
fill_scale <- function(fill) {
  if (fill == "std.error") return(ggplot2::scale_fill_viridis_c(na.value = "transparent"))
  ggplot2::scale_fill_gradient2(
    low = plot_colours[["line"]], mid = "grey98", high = plot_colours[["contrast"]], na.value = "transparent"
  )
}
