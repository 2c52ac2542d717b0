#' Effects with a known precision or covariance
#'
#' The effects are normal with precision \eqn{Q / \mathrm{sd}^2} or covariance \eqn{\mathrm{sd}^2 K}, as for a
#' pedigree or a phylogeny. The matrix is used as it stands, without scaling. A covariance is inverted as a
#' dense matrix, so give large problems as a sparse precision.
#'
#' @param index The node of each row: its name if the matrix has row names, else its number from 1.
#' @param design Instead of `index`, a matrix (dense, or sparse from the Matrix package) with one row for each
#'   row of the data and one column for each node, as in a multiple membership model. Columns are matched by
#'   name if both matrices have names.
#' @inheritParams iid
#' @param precision,covariance A symmetric matrix, dense or sparse. With `design` and neither, the effects are
#'   independent.
#' @param null_space For a singular `precision`, a matrix whose columns span its null space. These directions
#'   are constrained to zero, or flat with `constraint = "none"`.
#' @inherit iid return
#' @family latent terms
#' @examples
#' feeds <- levels(chickwts$feed)
#' similarity <- diag(0.5, 6) + 0.5 * tcrossprod(feeds %in% c("casein", "meatmeal"))
#' dimnames(similarity) <- list(feeds, feeds)
#' lgm(weight ~ generic(feed, covariance = similarity), chickwts)
generic <- function(index, design, ..., precision = NULL, covariance = NULL, sd = NULL, null_space = NULL) {
  if (!is.null(precision) && !is.null(covariance)) abort("Give `precision` or `covariance`, not both.")
  list(model = "generic", sd = sd, precision = precision, covariance = covariance, null_space = null_space)
}

invert_covariance <- function(covariance, what) {
  covariance <- sparse_to_dense(read_symmetric(covariance, what), symmetric = TRUE)
  root <- tryCatch(chol(covariance), error = function(e) NULL)
  if (is.null(root) || any(diag(root)^2 < 1e-12 * diag(covariance))) {
    abort(what, " must be positive definite. Remove duplicated rows, or add a little to its diagonal.")
  }
  precision <- chol2inv(root)
  # A pedigree's inverse is sparse but for rounding.
  precision[abs(stats::cov2cor(precision)) < 1e-13] <- 0
  sparse_lower(as_sparse(precision))
}

read_null_space <- function(null_space, precision, label) {
  if (is.null(null_space)) return(NULL)
  basis <- as.matrix(null_space)
  is_basis <- is.numeric(basis) && nrow(basis) == precision$dim[1L] && all(is.finite(basis)) &&
    qr(basis)$rank == ncol(basis) &&
    max(abs(sparse_times(sparse_mirror(precision), basis))) <= 1e-8 * max(abs(precision$x)) * max(abs(basis))
  if (!is_basis) abort("`null_space` of `", label, "` must be independent null vectors of `precision`.")
  as_sparse(t(basis))
}

setup_generic <- function(side, index, context) {
  label <- context$label
  given <- side$precision %||% side$covariance
  design <- if (!is.null(dim(index[[1L]]))) index[[1L]]
  if (is.null(given) && is.null(design)) abort("`", label, "` needs `precision` or `covariance`.")
  what <- paste0("`", if (is.null(side$precision)) "covariance" else "precision", "` of `", label, "`")
  precision <- if (is.null(given)) {
    sparse_diagonal(ncol(design))
  } else if (is.null(side$precision)) {
    invert_covariance(given, what)
  } else {
    read_symmetric(given, what)
  }
  null <- read_null_space(side$null_space, precision, label)
  moments <- definite_moments(precision, null = null)
  if (is.null(moments)) {
    abort(what, " is not positive definite. If it is singular by design, give its `null_space`.")
  }
  side[c("precision", "covariance", "null_space")] <- NULL
  side$nodes <- matrix_nodes(precision$dim[1L], rownames(given) %||% colnames(design), index, label)
  side$known <- new_structure("constant", list(precision), moments$log_det, means = null)
  side$spread <- sqrt(mean(moments$variances))
  if (!is.null(design)) {
    entries <- on_matrix$design(side$nodes, index, label)
    side$spread <- root_mean_square(sqrt(sum(entries$x^2 * moments$variances[entries$j]) / nrow(design)))
  }
  side
}

generic_model <- c(on_matrix, list(setup = setup_generic, structure = function(side) side$known))
