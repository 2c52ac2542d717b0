# The lower triangle of a user's symmetric matrix.
read_symmetric <- function(x, what) {
  is_matrix <- is_sparse_input(x) || (is.matrix(x) && is.numeric(x))
  if (!is_matrix || nrow(x) != ncol(x) || nrow(x) == 0L) abort(what, " must be a square numeric matrix.")
  x <- as_sparse(x)
  if (!all(is.finite(x$x))) abort(what, " must be finite.")
  asymmetry <- sparse_compact(sparse_add(x, sparse_scale(sparse_transpose(x), -1)))
  if (any(abs(asymmetry$x) > 1e-8 * max(0, abs(x$x)))) abort(what, " must be symmetric.")
  sparse_lower(x)
}

# Nodes that are the rows of a user's matrix.
matrix_nodes <- function(size, names, index, label) {
  if (length(index) != 1L) abort("`", label, "` takes `index` or `design`, not both.")
  repeated <- unique(names[duplicated(names)])
  if (length(repeated)) abort("The matrix of `", label, "` repeats the names ", enumerate(repeated), ".")
  list(size = size, values = list(names %||% seq_len(size)))
}

# A user's design matrix, with its columns in the nodes' order.
read_design <- function(x, names, label) {
  node <- if (is.character(names) && !is.null(colnames(x))) match(colnames(x), names) else seq_len(ncol(x))
  design <- if (!is.character(x)) as_sparse(x)
  has_each_node <- identical(sort(node, na.last = TRUE), seq_along(names))
  if (is.null(design) || !all(is.finite(design$x)) || !has_each_node) {
    abort("The design of `", label, "` must be finite, with one column for each of ", enumerate(names), ".")
  }
  design$j <- node[design$j]
  design
}

on_matrix <- list(
  levels = on_levels$levels,
  design = function(nodes, index, label) {
    if (is.null(dim(index[[1L]]))) return(on_levels$design(nodes, index, label))
    read_design(index[[1L]], nodes$values[[1L]], label)
  }
)
