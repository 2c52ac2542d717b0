#' Random walks: smooth effects of time or of any covariate
#'
#' The first differences \eqn{x_{i+1} - x_i} of `rw1()`, and the second differences
#' \eqn{x_{i+1} - 2x_i + x_{i-1}} of `rw2()`, are independent normals. The walk is scaled so that `sd` is the
#' geometric mean of its marginal standard deviations, and it sums to zero over its nodes. The slope of an
#' `rw2()` has a flat prior, and is constrained away if another term supplies it.
#'
#' Values on a regular grid get a node at every grid point from the least to the greatest. Where there is no
#' grid, or it has over 1,000 points and most are unobserved, there are 200 evenly spaced nodes and the walk
#' is linear between them. An `rw2()` on a grid of over 2,000 points has 1,000 nodes. Predictions beyond the
#' ends continue the walk.
#'
#' With three or more long `rw2()` terms, [lgm()] saves time by reading each from a subset of its nodes,
#' where the data can show no finer detail. All nodes are still reported. That changes results by about 0.01
#' posterior sd. A term with `nodes` is always read whole.
#'
#' @param x Numbers, dates, times, text that stands for those, or a factor with its levels in order.
#' @inheritParams iid
#' @param cyclic Whether the last node neighbours the first. Values wrap round.
#' @param nodes The nodes outright, which must cover `x`. Unless the walk is cyclic they may be uneven; each
#'   difference then has a variance in proportion to its length (Lindgren and Rue, 2008).
#' @inherit iid return
#' @family latent terms
#' @examples
#' lgm(dist ~ rw2(speed), cars)
#' deaths <- data.frame(count = c(ldeaths), month = 1:12, time = 1:72)
#' lgm(count ~ rw1(time) + rw2(month, cyclic = TRUE, nodes = 1:12), deaths, poisson())
rw1 <- function(x, ..., sd = NULL, cyclic = FALSE, nodes = NULL) {
  check_switch(cyclic, "cyclic")
  list(model = "walk", order = 1L, sd = sd, cyclic = cyclic, given = nodes)
}

#' @rdname rw1
rw2 <- function(x, ..., sd = NULL, cyclic = FALSE, nodes = NULL) {
  replace(rw1(sd = sd, cyclic = cyclic, nodes = nodes), "order", 2L)
}

walk_model <- c(on_line, list(
  setup = function(side, index, context) {
    label <- context$label
    # The condition number of an rw2 grows as the fourth power of its length.
    most <- if (side$order == 2L) 2000 else Inf
    nodes <- side$nodes <- line_nodes(index[[1L]], label, side$given, side$cyclic, knots = 200, most = most)
    if (nodes$size <= side$order) {
      abort("`", label, "` needs an index with at least ", side$order + 1L, " distinct values.")
    }
    if (nodes$size > 2.5 * most) abort("`", label, "` is ill conditioned on over ", 2.5 * most, " `nodes`.")
    if (side$cyclic && is.null(side$given)) {
      unit <- if (nodes$units$type %in% c("second", "day", "month")) paste0(" ", nodes$units$type, "s")
      period <- format(nodes$size * nodes$step)
      inform("`", label, "` has period ", period, unit, ". Set another with `nodes`.", class = "period")
    }
    side$unit <- nodes$step %||% mean(diff(nodes$at))
    side$is_stiff <- side$order == 2L
    side$scaling <- walk_scaling(side)
    side
  },
  structure = function(side) {
    null <- walk_null(side)
    scaled_structure(walk_matrix(side), side$scaling, null$means, null$trends)
  }
))

difference_matrix <- function(size, order, cyclic = FALSE) {
  band_crossprod(list(list(-1, 1), list(1, -2, 1))[[order]], if (cyclic) size else size - order, size)
}

walk_matrix <- function(side) {
  nodes <- side$nodes
  if (!is.null(nodes$step)) return(difference_matrix(nodes$size, side$order, side$cyclic))
  gaps <- diff(nodes$at) / side$unit
  if (side$order == 1L) return(band_crossprod(list(-gaps^-0.5, gaps^-0.5), length(gaps)))
  before <- gaps[-length(gaps)]
  after <- gaps[-1L]
  weights <- list(1 / before, -1 / before - 1 / after, 1 / after)
  band_crossprod(lapply(weights, `/`, sqrt((before + after) / 2)), length(after))
}

trend_row <- function(at) as_sparse(rbind((at - mean(at)) / (max(at) - min(at))))

walk_null <- function(side) {
  has_trend <- side$order == 2L && !side$cyclic
  list(means = sum_row(side$nodes$size), trends = if (has_trend) trend_row(side$nodes$at))
}

# Closed forms on a grid, where a factorisation of a long rw2 would lose digits.
walk_scaling <- function(side) {
  size <- as.double(side$nodes$size)
  if (is.null(side$nodes$step)) {
    return(numeric_scaling(walk_matrix(side), Reduce(sparse_rbind, Filter(length, walk_null(side)))))
  }
  if (side$cyclic) {
    eigenvalues <- (2 * sinpi(seq_len(size - 1) / size))^(2 * side$order)
    return(list(variance = sum(1 / eigenvalues) / size, log_det = sum(log(eigenvalues))))
  }
  # The diagonal of the pseudo-inverse, in the squared distance from the middle.
  u <- (seq_len(size) - (size + 1) / 2)^2
  n2 <- size^2
  variances <- if (side$order == 1L) {
    ((n2 - 1) / 12 + u) / size
  } else {
    curve <- u * (u * ((5 * n2 + 7) / 12 - u / 5) - (111 * n2^2 + 118 * n2 + 251) / 1680)
    ((n2 - 1) * (3 * n2 + 13) / 960 + curve / (n2 - 1)) / size
  }
  log_det <- log(if (side$order == 1L) size else n2 * (n2 - 1) / 12)
  list(variance = geometric_mean(variances), log_det = log_det)
}
