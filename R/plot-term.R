#' @rdname plot.lgm_fit
#' @export
plot_term <- function(fit, term = NULL, ..., conf.level = 0.95, fill = "estimate", geometry = NULL, # nolint
                      panels = NULL) {
  reject_dots("plot_term", ...)
  need_ggplot2()
  check_fit(fit)
  labels <- block_labels(fit$model$blocks)
  if (length(labels) == 0L) abort("The fit has no latent term. `plot_marginals()` shows its coefficients.")
  if (is.null(term) && length(labels) == 1L) term <- labels
  check_option(term, "term", labels)
  check_option(fill, "fill", c("estimate", "std.error", "conf.low", "median", "conf.high", "mode"))
  probabilities <- interval_probabilities(conf.level)
  k <- match(term, labels)
  view <- term_view(fit$model$blocks[[k]], geometry)
  view <- in_survival_time(view, fit$model$responses, k)
  nodes <- list(
    node = view$node, panel = view$panel,
    target = random_quantities(fit, design_layout(fit$model), k)$target
  )
  shown <- chosen_panels(levels(view$panel), panels, term)
  nodes <- lapply(nodes, `[`, view$panel %in% shown)
  if (view$kind == "levels") nodes <- ranked_nodes(fit, nodes)
  table <- list2DF(c(nodes[names(nodes) != "target"], summarise_targets(fit, nodes$target, probabilities)))
  table$panel <- factor(table$panel, shown)
  plot <- switch(view$kind,
    levels = draw_intervals(table, view), line = draw_curve(table, view),
    regions = draw_regions(table, view, fill), lattice = draw_lattice(table, view, fill),
    mesh = draw_mesh(table, view, fill)
  )
  notes <- c(
    if (is.null(panels)) shown_of(length(shown), nlevels(view$panel), "panels"),
    shown_of(nrow(table) / length(shown), view$side$nodes$size, "levels")
  )
  # Effects differ in unit, and levels in order.
  scales <- switch(view$kind,
    levels = if (view$has_effects) "free" else "free_y", line = if (view$has_effects) "free_y"
  )
  plot + ggplot2::labs(title = term, caption = if (length(notes)) toString(notes)) +
    if (nlevels(view$panel) > 1L) ggplot2::facet_wrap("panel", scales = scales %||% "fixed")
}

# From the most telling picture to the least.
picture_kinds <- c("mesh", "lattice", "regions", "line", "levels")

picture_kind <- function(side, has_geometry) {
  nodes <- side$nodes
  if (!is.null(nodes[["mesh"]])) return(if (is_line(nodes$mesh)) "line" else "mesh")
  if (!is.null(nodes[["axes"]])) return("lattice")
  if (!is.null(nodes[["at"]])) return("line")
  if (has_geometry || !is.null(nodes$graph$geometry)) "regions" else "levels"
}

# The `side` along which a block is drawn, and each reported quantity's `node` on it and `panel`.
term_view <- function(block, geometry) {
  sides <- block$sides
  roles <- intersect(c("main", "group"), names(sides))
  kinds <- vapply(sides[roles], picture_kind, "", !is.null(geometry))
  has_graph <- vapply(sides[roles], function(side) !is.null(side$nodes$graph), NA)
  role <- roles[order(match(kinds, picture_kinds), !has_graph)[1L]]
  if (!is.null(geometry) && kinds[[role]] != "regions") {
    abort("`geometry` is for terms over regions, which `", block$label, "` is not.")
  }
  sizes <- vapply(sides, function(side) side$nodes$size, 0)
  positions <- arrayInd(seq_len(prod(sizes)), sizes)
  values <- lapply(sides, function(side) side_model(side)$levels(side$nodes))
  others <- which(names(sides) != role & sizes > 1)
  # Only the panels' own labels are pasted, with the first side running fastest as in the block.
  labels <- Reduce(function(a, b) c(outer(a, b, paste, sep = ", ")), lapply(values[others], level_text))
  codes <- combine_codes(lapply(rev(others), function(k) positions[, k]), sizes[rev(others)]) + 1
  list(
    kind = kinds[[role]], side = sides[[role]], label = block$label, values = values[[role]],
    geometry = geometry, has_effects = sizes[["scale"]] > 1, node = positions[, match(role, names(sides))],
    panel = structure(rep_len(as.integer(codes), prod(sizes)), levels = labels %||% "", class = "factor")
  )
}

# A Cox baseline is indexed by interval, and drawn at the intervals' middles.
in_survival_time <- function(view, responses, k) {
  owner <- Find(function(response) k %in% lapply(response$expansion_parts, `[[`, "source"), responses)
  if (is.null(owner)) return(view)
  breaks <- owner$observed$breaks
  view$values <- (breaks[-1L] - diff(breaks) / 2)[view$values]
  view$side$index_text <- "time"
  view
}

chosen_panels <- function(labels, panels, term) {
  if (is.null(panels)) return(labels[evenly_chosen(length(labels), 12L)])
  if (length(labels) == 1L) abort("`", term, "` has one panel only, so `panels` does not apply.")
  panels <- if (is.atomic(panels) && length(panels) && !anyNA(panels)) unique(level_text(panels))
  check_option(panels, "panels", labels, several = TRUE)
  panels
}

# Adds each node's `rank` within its panel, and keeps at most 200 in each, the extremes among them.
ranked_nodes <- function(fit, nodes) {
  means <- target_means(fit, nodes$target)
  nodes$rank <- stats::ave(means, nodes$panel, FUN = function(x) rank(x, ties.method = "first"))
  lapply(nodes, `[`, nodes$rank %in% evenly_chosen(max(nodes$rank), 200L))
}

draw_curve <- function(table, view) {
  mesh <- view$side$nodes[["mesh"]]
  values <- if (is.null(mesh)) view$values else mesh$vertices[, 1L]
  table$x <- (if (is_text(values)) in_order(values) else values)[table$node]
  ggplot2::ggplot(table, ggplot2::aes(.data$x, .data$estimate, group = 1L)) +
    ggplot2::geom_hline(yintercept = 0, colour = plot_colours[["guide"]]) +
    ggplot2::geom_ribbon(
      ggplot2::aes(ymin = .data$conf.low, ymax = .data$conf.high), fill = plot_colours[["area"]], alpha = 0.7
    ) +
    ggplot2::geom_line(colour = plot_colours[["line"]]) +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::labs(x = view$side$index_text[1L], y = "effect")
}

# Few levels are named on the axis. Each panel has its own order, so its keys are its own too.
draw_intervals <- function(table, view) {
  table$level <- level_text(view$values)[table$node]
  table <- table[order(table$panel, table$rank), ]
  is_named <- max(table$rank) <= 30L
  table$position <- if (is_named) factor(seq_len(nrow(table))) else table$rank
  ggplot2::ggplot(table, ggplot2::aes(.data$estimate, .data$position)) +
    ggplot2::geom_vline(xintercept = 0, colour = plot_colours[["guide"]]) +
    ggplot2::geom_linerange(
      ggplot2::aes(xmin = .data$conf.low, xmax = .data$conf.high), colour = plot_colours[["area"]]
    ) +
    ggplot2::geom_point(colour = plot_colours[["line"]], size = if (is_named) 1.5 else 0.6) +
    ggplot2::labs(x = "effect", y = if (!is_named) "rank") +
    if (is_named) {
      ggplot2::scale_y_discrete(
        labels = stats::setNames(table$level, table$position),
        guide = ggplot2::guide_axis(check.overlap = TRUE)
      )
    }
}
