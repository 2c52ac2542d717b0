# Nodes `at` increasing points of a line, with `step` if they are evenly spaced. Values between nodes are
# interpolated if there are `knots`: the number of nodes for values that are on no usable grid. A grid may
# have `most` points. `given` is the user's `nodes`.
line_nodes <- function(x, label, given = NULL, cyclic = FALSE, knots = NULL, most = Inf,
                       remedy = " Use `ou()` for irregular times, round them, or give the grid as `nodes`.") {
  nodes <- list(cyclic = cyclic, interpolates = !is.null(knots), tolerance = 1e-9)
  if (!is.null(given)) return(given_nodes(nodes, given, label))
  units <- nodes$units <- line_units(x, label)
  at <- line_coordinate(x, units, label)
  if (is.unsorted(at, strictly = TRUE)) at <- sort.int(unique(at), method = "quick")
  if (cyclic && units$type == "label") at <- seq_along(units$labels)
  grid <- if (units$type == "label") list(step = 1, tolerance = 1e-9) else find_grid(at)
  size <- grid_size(at, grid)
  if (is.null(knots)) {
    check_series_grid(size, at, label, remedy)
  } else if (size > max(1000, 2 * length(at))) {
    # In a cycle, the least and the greatest value are then taken for the same point.
    return(evenly_spaced(nodes, at[1L], (max(at) - at[1L]) / (knots - !cyclic), knots))
  } else if (size > most) {
    return(evenly_spaced(nodes, at[1L], grid$step * (size - !cyclic) / (most / 2 - !cyclic), most / 2))
  }
  check_node_count(size, label)
  evenly_spaced(replace(nodes, "tolerance", grid$tolerance), at[1L], grid$step, size)
}

given_nodes <- function(nodes, given, label) {
  if (length(given) == 0L || anyNA(given)) abort("`nodes` of `", label, "` has missing values.")
  if (is.character(given)) given <- factor(given, unique(given))
  nodes$units <- line_units(given, label)
  at <- sort(unique(line_coordinate(given, nodes$units, label)))
  grid <- find_grid(at)
  if (grid_size(at, grid) == length(at)) {
    return(evenly_spaced(replace(nodes, "tolerance", grid$tolerance), at[1L], grid$step, length(at)))
  }
  if (nodes$cyclic || !nodes$interpolates) abort("`nodes` of `", label, "` must be evenly spaced.")
  c(nodes, list(size = length(at), at = at))
}

grid_size <- function(at, grid) if (is.null(grid)) Inf else round((max(at) - at[1L]) / grid$step) + 1

evenly_spaced <- function(nodes, from, step, size) {
  nodes[c("size", "step", "at")] <- list(size, step, from + step * (seq_len(size) - 1))
  nodes
}

check_series_grid <- function(size, at, label, remedy) {
  if (size == Inf) abort("The index of `", label, "` is on no regular grid.", remedy)
  if (size > 1e5 && size > 100 * length(at)) {
    abort(
      "`", label, "` would need ", with_commas(size), " nodes for ",
      length(at), " distinct values.", remedy,
      class = "too_large"
    )
  }
}

# The longest `step` that puts the sorted values on a grid, and the `tolerance` in steps; NULL if there is
# none.
find_grid <- function(at) {
  is_whole <- all(at == trunc(at))
  noise <- if (is_whole) 0 else 8 * .Machine$double.eps * max(abs(at[c(1L, length(at))]))
  if (is_whole && max(at) - at[1L] == length(at) - 1) return(list(step = 1, tolerance = 1e-6))
  gaps <- unique(diff(at))
  gaps <- gaps[gaps > noise]
  if (length(gaps) == 0L) return(list(step = 1, tolerance = 1e-6))
  if (is_whole) return(list(step = common_step(gaps, 0, 0), tolerance = 1e-6))
  # Rounded fractions, such as months in decimal years, are forgiven a little.
  rounded <- if (length(at) >= 6L) fit_grid(at, min(gaps), 0.02, noise)
  rounded %||% fit_grid(at, common_step(gaps, 1e-4, 1e-7 * (max(at) - at[1L])), 1e-6, noise)
}

# Euclid's algorithm over all the gaps at once, ignoring remainders below `slack` steps. NULL below `finest`.
common_step <- function(gaps, slack, finest) {
  step <- min(gaps)
  while (step > finest) {
    rests <- abs(gaps - step * round(gaps / step))
    rests <- rests[rests > slack * step]
    if (length(rests) == 0L) return(step)
    step <- min(rests)
  }
}

# The grid with about this step that ends at the last value, if all the values are on it.
fit_grid <- function(at, step, tolerance, noise) {
  if (is.null(step)) return(NULL)
  step <- (max(at) - at[1L]) / sum(round(diff(at) / step))
  positions <- (at - at[1L]) / step
  tolerance <- tolerance + 4 * noise / step
  if (tolerance < 0.1 && max(abs(positions - round(positions))) <= tolerance) {
    list(step = step, tolerance = tolerance)
  }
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
    near <- abs(position - nearest) <= nodes$tolerance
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
  if (all(left == position)) return(sparse_indicator(left + 1L, nodes$size))
  fraction <- position - left
  design <- sparse_indicator(left + 1L, nodes$size, 1 - fraction)
  between <- which(fraction > 0)
  sparse_add(design, sparse_matrix(between, (left[between] + 1L) %% nodes$size + 1L, fraction[between], NULL))
}

line_levels <- function(nodes) {
  at <- nodes$at
  if (!is.null(nodes$step) && nodes$step != round(nodes$step)) at <- round(at, 6 - floor(log10(nodes$step)))
  line_values(at, nodes$units)
}

on_line <- list(
  levels = line_levels,
  design = function(nodes, index, label) {
    design <- line_design(nodes, index[[1L]], label)
    if (is.null(nodes$anchors)) design else through_anchors(design, nodes$anchors)
  },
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
    if (!is.null(nodes$anchors)) nodes$anchors <- nodes$old[nodes$anchors]
    nodes
  }
)
