#' Stationary autoregressions
#'
#' `ar1()` is \eqn{x_t = \rho x_{t-1} + e_t}, so that values \eqn{k} steps apart have correlation
#' \eqn{\rho^k}. `ar()` is \eqn{x_t = \phi_1 x_{t-1} + \dots + \phi_p x_{t-p} + e_t}, given by its partial
#' autocorrelations, any of which in (-1, 1) make it stationary. In both, `sd` is the marginal standard
#' deviation.
#'
#' The step is the longest that puts all the times on a grid: a day, a week or a month for dates. Every grid
#' point from the first to the last is a node, observed or not, and predictions add nodes beyond the ends.
#' [ou()] takes irregular times.
#'
#' @param t The times: numbers, dates, text that stands for those, or a factor with its levels in order.
#' @inheritParams iid
#' @param rho The correlation at one step: a prior or a number. The default is uniform on (-1, 1).
#' @param order The number of lags, \eqn{p}.
#' @param pacf The partial autocorrelations: one prior or number for all, or a list with one for each lag. The
#'   default is `prior_pc_cor(0.5, 0.5)` beyond the first lag, which is uniform.
#' @param nodes An evenly spaced grid to use instead, which must hold all the times.
#' @inherit iid return
#' @family latent terms
#' @examples
#' trapped <- data.frame(count = c(lynx), year = 1821:1934)
#' lgm(count ~ ar1(year), trapped, poisson())
#' lgm(count ~ ar(year, order = 2), trapped, poisson())
ar1 <- function(t, ..., sd = NULL, rho = NULL, nodes = NULL) {
  list(model = "ar1", sd = sd, rho = rho, given = nodes)
}

#' @rdname ar1
ar <- function(t, ..., order = 1, sd = NULL, pacf = NULL, nodes = NULL) {
  check_whole(order, "order", 1)
  pacf <- if (is_prior(pacf) || is.null(pacf)) list(pacf) else as.list(pacf)
  if (length(pacf) == 1L) pacf <- rep(pacf, order)
  if (length(pacf) != order) abort("`pacf` must have one element, or one for each of the ", order, " lags.")
  list(model = "ar", sd = sd, pacf = pacf, given = nodes)
}

ar1_model <- c(on_line, list(
  setup = function(side, index, context) {
    side$nodes <- line_nodes(index[[1L]], context$label, side$given)
    side$hypers <- list(new_hyper("rho", side$rho, prior_beta(1, 1), -1, 1, 0.5, owner = context$label))
    side
  },
  structure = function(side) {
    size <- side$nodes$size
    ends <- sparse_matrix(c(1L, size), c(1L, size), 1, c(size, size))
    new_structure("ar1", list(difference_matrix(size, 1L), sparse_diagonal(size), ends), length = size)
  }
))

ar_model <- c(on_line, list(
  setup = function(side, index, context) {
    side$nodes <- line_nodes(index[[1L]], context$label, side$given)
    order <- length(side$pacf)
    if (side$nodes$size <= order) abort("`", context$label, "` needs more than ", order, " times.")
    side$hypers <- lapply(seq_len(order), function(lag) {
      default <- if (lag == 1L) prior_beta(1, 1) else prior_pc_cor(0.5, 0.5)
      new_hyper("pacf", side$pacf[[lag]], default, -1, 1, 0.5 / lag^2, level = lag, owner = context$label)
    })
    side
  },
  # Gohberg and Semencul's formula: entry (j + lag, j) sums the products a[k] a[k + lag] of the filter, less
  # those that the two ends cut off.
  structure = function(side) {
    size <- side$nodes$size
    order <- length(side$pacf)
    lags <- rep(0:order, (order + 1L):1)
    band <- function(lag, k) {
      j <- seq_len(size - lag)
      x <- (k < j) - (k > size - j - lag)
      sparse_entries(sparse_matrix(j + lag, j, x, c(size, size)), x != 0)
    }
    new_structure("ar", Map(band, lags, sequence((order + 1L):1) - 1L), length = size)
  }
))
