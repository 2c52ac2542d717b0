# Nodes `at` increasing points of a line, with `step` if they are evenly spaced. Values between nodes are
# interpolated if there are `knots`: the number of nodes for values that are on no usable grid. A grid may have
# `most` points. `given` is the user's `nodes`.
line_nodes <- function(x, label, given = NULL, cyclic = FALSE, knots = NULL, most = Inf,
                       remedy = " Use `ou()` for irregular times, round them, or give the grid as `nodes`.") {
  if (!is.null(given) && (length(given) == 0L || anyNA(given))) abort("`nodes` of `", label, "` has missing values.")
  if (is.character(given)) given <- factor(given, unique(given))
  units <- line_units(given %||% x, label)
  at <- sort(unique(line_coordinate(given %||% x, units, label)), method = "radix")
  if (cyclic && is.null(given) && units$type == "label") at <- seq_along(units$labels)
  grid <- if (units$type == "label" && is.null(given)) list(step = 1) else find_grid(at)
  nodes <- list(units = units, cyclic = cyclic, interpolates = !is.null(knots), tolerance = grid$tolerance %||% 0)
  span <- at[length(at)] - at[1L]
  size <- if (is.null(grid)) Inf else round(span / grid$step) + 1
  if (!is.null(given)) {
    if (size == length(at)) return(evenly_spaced(nodes, at[1L], grid$step, size))
    if (cyclic || is.null(knots)) abort("`nodes` of `", label, "` must be evenly spaced.")
    return(c(nodes, list(size = length(at), at = at)))
  }
  if (is.null(knots)) check_series_grid(size, at, label, remedy)
  is_sparse <- size > 1000 && size > 2 * length(at)
  if (is.null(knots) || (!is_sparse && size <= most)) {
    check_node_count(size, label)
    return(evenly_spaced(nodes, at[1L], grid$step, size))
  }
  nodes$tolerance <- 1e-9
  if (!is_sparse) knots <- most %/% 2
  if (!cyclic) return(evenly_spaced(nodes, at[1L], span / (knots - 1), knots))
  # Off a grid the least and the greatest value are taken for the same point of the cycle.
  evenly_spaced(nodes, at[1L], (span + if (is_sparse) 0 else grid$step) / knots, knots)
}

evenly_spaced <- function(nodes, from, step, size) {
  nodes[c("size", "step", "at")] <- list(size, step, from + step * (seq_len(size) - 1))
  nodes
}

check_series_grid <- function(size, at, label, remedy) {
  if (size == Inf) abort("The index of `", label, "` is on no regular grid.", remedy)
  if (size > 1e5 && size > 100 * length(at)) {
    abort(
      "`", label, "` would need ", format(size, big.mark = ",", scientific = FALSE), " nodes for ", length(at),
      " distinct values.", remedy,
      class = "too_large"
    )
  }
}

# The longest `step` that puts the sorted values on a grid, and the `tolerance` in steps; NULL if there is none.
find_grid <- function(at) {
  span <- at[length(at)] - at[1L]
  is_whole <- all(at == trunc(at))
  noise <- if (is_whole) 0 else 8 * .Machine$double.eps * max(abs(at[c(1L, length(at))]))
  gaps <- diff(at)
  gaps <- unique(gaps[gaps > noise])
  if (length(gaps) == 0L) return(list(step = 1, tolerance = 1e-6))
  fitted <- function(step, tolerance) {
    step <- span / sum(round(diff(at) / step))
    positions <- (at - at[1L]) / step
    tolerance <- tolerance + 4 * noise / step
    if (tolerance < 0.1 && max(abs(positions - round(positions))) <= tolerance) {
      list(step = step, tolerance = tolerance)
    }
  }
  # Euclid's algorithm over all the gaps at once.
  step <- min(gaps)
  while (is_whole || span / step < 1e7) {
    rests <- abs(gaps - step * round(gaps / step))
    rests <- rests[rests > if (is_whole) 0 else 1e-4 * step]
    if (length(rests) == 0L) break
    step <- min(rests)
  }
  if (is_whole) return(list(step = step, tolerance = 1e-6))
  # Rounded fractions, such as months in decimal years, are forgiven a little.
  (if (length(at) >= 6L) fitted(min(gaps), 0.02)) %||% if (span / step < 1e7) fitted(step, 1e-6)
}

# In nodes from the first, and so fractional between two. The outermost steps continue beyond the ends.
line_position <- function(nodes, x, label) {
  x <- line_coordinate(x, nodes$units, label)
  at <- nodes$at
  position <- if (is.null(nodes$step)) {
    left <- findInterval(x, at, all.inside = TRUE)
    left - 1 + (x - at[left]) / (at[left + 1L] - at[left])
  } else {
    (x - at[1L]) / nodes$step
  }
  nearest <- round(position)
  if (!identical(nearest, position)) {
    near <- abs(position - nearest) <= max(nodes$tolerance, 1e-9)
    if (!nodes$interpolates && !all(near)) {
      off <- line_values(unique(x[!near]), nodes$units)
      abort("`", label, "` has values between the points of its grid: ", enumerate(off), ".")
    }
    position[near] <- nearest[near]
  }
  if (nodes$cyclic) position %% nodes$size else position
}

line_design <- function(nodes, x, label) {
  position <- line_position(nodes, x, label)
  if (!nodes$cyclic && length(position) && (min(position) < 0 || max(position) > nodes$size - 1)) {
    outside <- unique(x[position < 0 | position > nodes$size - 1])
    abort("`", label, "` has values outside its nodes: ", enumerate(outside), ".")
  }
  left <- as.integer(position)
  fraction <- position - left
  design <- sparse_indicator(left + 1L, nodes$size, 1 - fraction)
  between <- which(fraction > 0)
  if (length(between) == 0L) return(design)
  sparse_add(design, sparse_matrix(between, (left[between] + 1L) %% nodes$size + 1L, fraction[between], NULL))
}

line_levels <- function(nodes) {
  at <- nodes$at
  if (!is.null(nodes$step) && nodes$step != round(nodes$step)) at <- round(at, 6 - floor(log10(nodes$step)))
  line_values(at, nodes$units)
}

on_line <- list(
  levels = line_levels,
  design = function(nodes, index, label) line_design(nodes, index[[1L]], label),
  extend = function(nodes, index, label) {
    reach <- range(0, nodes$size - 1, line_position(nodes, index[[1L]], label))
    before <- ceiling(-reach[1L])
    after <- ceiling(reach[2L]) - nodes$size + 1
    if (nodes$cyclic || before + after == 0) return(NULL)
    if (before + after > max(1e5, 10 * nodes$size)) {
      abort("`", label, "` cannot be extended by ", format(before + after), " nodes.", class = "too_large")
    }
    at <- nodes$at
    last <- nodes$size
    steps <- rep_len(nodes$step %||% c(at[2L] - at[1L], at[last] - at[last - 1L]), 2L)
    nodes$at <- c(at[1L] - steps[1L] * rev(seq_len(before)), at, at[last] + steps[2L] * seq_len(after))
    nodes[c("size", "old")] <- list(length(nodes$at), before + seq_len(last))
    nodes
  }
)
