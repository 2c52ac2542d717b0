#' A term of your own
#'
#' The precision is \eqn{\sum_k c_k(\theta) M_k / \mathrm{sd}^2}, for fixed matrices \eqn{M_k} and an R
#' function that gives the coefficients. It must be positive definite wherever the priors allow. Only that
#' small function runs in R: the determinant and its gradient are the engine's.
#'
#' @inheritParams generic
#' @param matrices A list of symmetric matrices of one size, dense or sparse. The first one's row names name
#'   the nodes.
#' @param coefficients A smooth function with one argument for each of `hypers`. It returns one number for
#'   each matrix.
#' @param hypers A named list of priors, or of numbers that fix them. Each ranges over its prior's support:
#'   (0, 1) for [prior_beta()], (-1, 1) for a prior of correlations, and as given for [prior_custom()].
#' @param sd A further scale: 1 unless it is given a prior.
#' @inherit iid return
#' @family latent terms
#' @examples
#' # A simultaneous autoregression on a ring: Q = (I - rho W)'(I - rho W).
#' w <- toeplitz(c(0, 0.5, rep(0, 45), 0.5))
#' d <- data.frame(hormone = c(lh), time = 1:48)
#' lgm(hormone ~ term_custom(time,
#'   matrices = list(diag(48), 2 * w, w %*% w), coefficients = function(rho) c(1, -rho, rho^2),
#'   hypers = list(rho = prior_beta(2, 2)), sd = prior_pc_sd(1)
#' ), d, family_gaussian(sd = 0.1))
term_custom <- function(index, design, ..., matrices = NULL, coefficients = NULL, hypers = list(), sd = 1) {
  if (!is.list(matrices) || length(matrices) == 0L) abort("`matrices` of `term_custom()` must be a list.")
  if (!is.function(coefficients)) abort("`coefficients` of `term_custom()` must be a function.")
  names <- unique(setdiff(names(hypers), c("", "sd")))
  if (!is.list(hypers) || is_prior(hypers) || length(names) != length(hypers)) {
    abort("`hypers` of `term_custom()` must be a list with distinct names, none of them `sd`.")
  }
  coefficients <- detach_function(coefficients)
  list(model = "custom", sd = sd, matrices = matrices, coefficients = coefficients, priors = hypers)
}

# It ranges over its prior's support, and starts at the median.
custom_term_hyper <- function(name, given, label) {
  range <- implied_range(given)
  hyper <- new_hyper(name, given, NULL, range[1L], range[2L], owner = label)
  median <- if (is_prior(given)) prior_quantile(hyper, 0.5)
  if (isTRUE(median > hyper$lower + 1e-12 && median < min(hyper$upper, 1e12))) hyper$start <- median
  hyper
}

# What the engine calls: the coefficients, then their slopes in a direction by central differences.
coefficient_callback <- function(coefficients, hypers, count, label) {
  field <- function(name, type) vapply(hypers, `[[`, type, name)
  names <- field("name", "")
  lower <- field("lower", 0)
  upper <- field("upper", 0)
  is_free <- lengths(lapply(hypers, `[[`, "prior")) > 0L
  force(coefficients)
  force(count)
  force(label)
  at <- function(values) {
    result <- do.call(coefficients, stats::setNames(as.list(values), names))
    if (!is.numeric(result) || length(result) != count) {
      abort("`coefficients` of `", label, "` must return ", count, " numbers, one for each matrix.")
    }
    result
  }
  function(values, direction) {
    moving <- direction != 0 & is_free
    if (!any(moving)) return(c(at(values), numeric(count)))
    step <- 1e-5 * min(pmin(values - lower, upper - values, pmax(abs(values), 1))[moving])
    c(at(values), (at(values + step * direction) - at(values - step * direction)) / (2 * step))
  }
}

custom_model <- c(on_matrix, list(
  setup = function(side, index, context) {
    label <- context$label
    what <- paste0("Each of the `matrices` of `", label, "`")
    matrices <- lapply(unname(side$matrices), read_symmetric, what)
    size <- unique(vapply(matrices, function(matrix) matrix$dim[1L], 0L))
    if (length(size) > 1L) abort("The `matrices` of `", label, "` must be of one size.")
    side$nodes <- matrix_nodes(size, rownames(side$matrices[[1L]]), index, label)
    side$hypers <- unname(Map(custom_term_hyper, names(side$priors), side$priors, label))
    side$coefficients <- coefficient_callback(side$coefficients, side$hypers, length(matrices), label)
    side$matrices <- matrices
    side
  },
  structure = function(side) new_structure("custom", side$matrices, NULL, coefficients = side$coefficients)
))
