#' A smooth surface on a lattice
#'
#' The thin plate with free edges: the structure matrix is
#' \eqn{D_{xx}'D_{xx} + 2 D_{xy}'D_{xy} + D_{yy}'D_{yy}}, where each \eqn{D} takes second differences in steps
#' of one cell. It is scaled as [rw2()] is, and sums to zero. Its two slopes have a flat prior.
#'
#' The lattice spans the least to the greatest `row` and `col`, and is not extended for predictions. Use
#' `matern()` for scattered locations.
#'
#' @param row,col The cell's position, each on a regular grid of at least 3 points.
#' @inheritParams iid
#' @inherit iid return
#' @family latent terms
#' @examples
#' hill <- expand.grid(row = seq(1, 87, by = 6), col = seq(1, 61, by = 6))
#' hill$height <- volcano[as.matrix(hill)]
#' lgm(height ~ rw2d(row, col), hill, family_gaussian(sd = 1))
rw2d <- function(row, col, ..., sd = NULL) list(model = "rw2d", sd = sd)

rw2d_model <- list(
  setup = function(side, index, context) {
    label <- context$label
    if (length(index) != 2L) abort("`", label, "` needs both `row` and `col`.")
    remedy <- " Number the cells' rows and columns, or use `matern()` for scattered locations."
    axes <- lapply(unname(index), line_nodes, label, remedy = remedy)
    sizes <- vapply(axes, `[[`, 0, "size")
    if (any(sizes < 3)) abort("`", label, "` needs at least 3 rows and 3 columns.")
    check_node_count(10 * prod(sizes), label, remedy, shown = prod(sizes))
    side$nodes <- list(size = prod(sizes), axes = axes)
    side
  },
  structure = function(side) {
    rows <- side$nodes$axes[[1L]]$size
    cols <- side$nodes$axes[[2L]]$size
    slopes <- lapply(c(rows, cols), function(size) sparse_mirror(difference_matrix(size, 1L)))
    matrix <- sparse_compact(Reduce(sparse_add, list(
      sparse_kronecker(difference_matrix(rows, 2L), sparse_diagonal(cols)),
      sparse_scale(sparse_lower(sparse_kronecker(slopes[[1L]], slopes[[2L]])), 2),
      sparse_kronecker(sparse_diagonal(rows), difference_matrix(cols, 2L))
    )))
    means <- sum_row(rows * cols)
    trends <- sparse_rbind(trend_row(rep(seq_len(rows), cols)), trend_row(rep(seq_len(cols), each = rows)))
    scaled_structure(matrix, numeric_scaling(matrix, sparse_rbind(means, trends)), means, trends)
  },
  design = function(nodes, index, label) {
    Reduce(sparse_row_kronecker, Map(line_design, nodes$axes, index, label))
  },
  levels = function(nodes) {
    text <- lapply(nodes$axes, function(axis) level_text(line_levels(axis)))
    paste(text[[1L]], rep(text[[2L]], each = length(text[[1L]])), sep = ",")
  }
)
