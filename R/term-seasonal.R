#' A seasonal pattern that may drift
#'
#' The sums \eqn{x_t + \dots + x_{t + \mathrm{period} - 1}} are independent \eqn{N(0, \mathrm{sd}^2)}. A
#' pattern that repeats exactly and sums to zero over a period has a flat prior, so `sd` measures the drift
#' alone. The term is neither scaled nor constrained. Its nodes are those of [ar1()].
#'
#' @inheritParams ar1
#' @param period The number of steps in a cycle.
#' @inherit iid return
#' @family latent terms
#' @examples
#' gas <- data.frame(log_use = log(c(UKgas)), quarter = seq_along(UKgas))
#' lgm(log_use ~ rw2(quarter) + seasonal(quarter, period = 4), gas)
seasonal <- function(t, ..., period = NULL, sd = NULL, nodes = NULL) {
  check_whole(period, "period", 2)
  list(model = "seasonal", sd = sd, period = as.integer(period), given = nodes, typical = 0.1)
}

seasonal_model <- c(on_line, list(
  setup = function(side, index, context) {
    side$nodes <- line_nodes(index[[1L]], context$label, side$given)
    if (side$nodes$size < side$period) {
      abort("`", context$label, "` has ", side$nodes$size, " nodes, fewer than its `period`.")
    }
    check_node_count(side$nodes$size * side$period / 4, context$label, shown = side$nodes$size)
    side
  },
  structure = function(side) {
    size <- side$nodes$size
    period <- side$period
    # Entry (i, j) counts the windows that hold both nodes.
    lengths <- size - seq_len(period) + 1L
    j <- sequence(lengths)
    i <- sequence(lengths, seq_len(period))
    windows <- pmin(j, size - period + 1L) - pmax(i - period + 1L, 1L) + 1L
    # Each null vector is one season less the next.
    season <- sparse_transpose(sparse_indicator((seq_len(size) - 1L) %% period + 1L, period))
    first <- seq_len(period - 1L)
    patterns <- sparse_add(sparse_rows(season, first), sparse_scale(sparse_rows(season, first + 1L), -1))
    counts <- tabulate(season$i)
    new_structure("constant", list(sparse_matrix(i, j, windows, c(size, size))),
      sum(log(counts)) + log(sum(1 / counts)),
      trends = patterns
    )
  }
))
