#' An autoregression in continuous time
#'
#' The stationary Ornstein-Uhlenbeck process, with a node at each distinct time. Values a time \eqn{d} apart
#' have correlation \eqn{\exp(-2d / \mathrm{range})}, which is 0.14 at the range, as in `matern()`.
#' Predictions at any other times are exact.
#'
#' @param t The times: numbers or dates, regular or not.
#' @inheritParams iid
#' @param range A prior or a number, in the unit of `t`: days for dates, seconds for times. By default it is
#'   below a tenth of the mean gap between the times with probability 0.05.
#' @inherit iid return
#' @family latent terms
#' @examples
#' lgm(log(conc) ~ log(time) + ou(time, by = Subject), Indometh)
ou <- function(t, ..., sd = NULL, range = NULL) list(model = "ou", sd = sd, range = range)

# The nearest node to each time, or NA if none is within twice the `resolution`.
locate_times <- function(nodes, times) {
  node <- findInterval(times, (nodes$at[-1L] + nodes$at[-nodes$size]) / 2) + 1L
  replace(node, abs(times - nodes$at[node]) > 2 * nodes$resolution, NA)
}

# Of times that are nearly tied only the first gets a node, which keeps the precision well conditioned.
add_times <- function(nodes, times) {
  times <- sort(unique(times))
  times <- times[!duplicated(floor((times - times[1L]) / nodes$resolution))]
  is_apart <- c(TRUE, diff(times) > nodes$resolution / 2)
  at <- sort(c(nodes$at, times[is_apart]))
  nodes[c("size", "old", "at")] <- list(length(at), match(nodes$at, at), at)
  nodes
}

ou_model <- list(
  setup = function(side, index, context) {
    units <- line_units(index[[1L]], context$label)
    if (units$type == "month") units$type <- "day"
    if (inherits(index[[1L]], "POSIXct")) units$type <- "second"
    times <- line_coordinate(index[[1L]], units, context$label)
    span <- max(times) - min(times)
    if (span == 0) abort("`", context$label, "` needs at least 2 distinct times.")
    side$nodes <- add_times(list(units = units, resolution = 1e-8 * span), times)
    gap <- span / (side$nodes$size - 1)
    side$hypers <- list(new_hyper("range", side$range, prior_pc_range(gap / 10, 0.05),
      start = sqrt(gap * span), setting = list(dimension = 1), owner = context$label
    ))
    side
  },
  structure = function(side) {
    size <- side$nodes$size
    gaps <- diff(side$nodes$at)
    distinct <- unique(gaps)
    class <- match(gaps, distinct)
    left <- seq_along(gaps)
    right <- left + 1L
    # For each gap, the squared difference of its ends and the sum of their squares.
    links <- sparse_matrix(
      c(left, right, right, left, right), c(left, right, left, left, right),
      rep(c(1, 1, -1, 1, 1), each = length(gaps)), c(size, size)
    )
    links[c("part", "parts")] <- list(c(rep(2L * class - 1L, 3L), rep(2L * class, 2L)), 2L * length(distinct))
    new_structure("ou", list(sparse_diagonal(size), links), gaps = distinct, counts = tabulate(class))
  },
  design = function(nodes, index, label) {
    node <- locate_times(nodes, line_coordinate(index[[1L]], nodes$units, label))
    if (anyNA(node)) abort("`", label, "` has no node at ", enumerate(unique(index[[1L]][is.na(node)])), ".")
    sparse_indicator(node, nodes$size)
  },
  levels = function(nodes) line_values(nodes$at, nodes$units),
  extend = function(nodes, index, label) {
    times <- line_coordinate(index[[1L]], nodes$units, label)
    unseen <- is.na(locate_times(nodes, times))
    if (any(unseen)) add_times(nodes, times[unseen])
  }
)
