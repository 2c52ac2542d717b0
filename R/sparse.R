# A sparse matrix is a plain list of triplets; repeated entries add. A symmetric one holds its lower triangle.
sparse_matrix <- function(i, j, x, dim) {
  if (length(x) != length(i)) x <- rep_len(x, length(i))
  list(i = as.integer(i), j = as.integer(j), x = as.double(x), dim = as.integer(dim))
}

sparse_empty <- function(rows, columns) sparse_matrix(NULL, NULL, numeric(), c(rows, columns))

sparse_diagonal <- function(size, x = 1) sparse_matrix(seq_len(size), seq_len(size), x, c(size, size))

# One entry in each row, in the given column.
sparse_indicator <- function(column, columns, x = 1) {
  sparse_matrix(seq_along(column), column, x, c(length(column), columns))
}

is_sparse_input <- function(x) isS4(x) && inherits(x, "Matrix")

# From a base matrix or one of the Matrix package's. Both triangles of a symmetric one are kept.
as_sparse <- function(x) {
  if (is_sparse_input(x)) {
    entries <- Matrix::mat2triplet(methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix"))
    return(sparse_matrix(entries$i, entries$j, entries$x %||% 1, dim(x)))
  }
  at <- which(x != 0 | is.na(x))
  sparse_matrix((at - 1) %% nrow(x) + 1, (at - 1) %/% nrow(x) + 1, x[at], dim(x))
}

sparse_to_dense <- function(a, symmetric = FALSE) {
  a <- sparse_compact(if (symmetric) sparse_mirror(a) else a)
  dense <- matrix(0, a$dim[1], a$dim[2])
  dense[cbind(a$i, a$j)] <- a$x
  dense
}

sparse_entries <- function(a, keep) list(i = a$i[keep], j = a$j[keep], x = a$x[keep], dim = a$dim)

sparse_lower <- function(a) sparse_entries(a, a$i >= a$j)

sparse_transpose <- function(a) list(i = a$j, j = a$i, x = a$x, dim = a$dim[2:1])

# Both triangles from the lower one.
sparse_mirror <- function(a) sparse_add(a, sparse_transpose(sparse_entries(a, a$i != a$j)))

sparse_add <- function(a, b) list(i = c(a$i, b$i), j = c(a$j, b$j), x = c(a$x, b$x), dim = a$dim)

sparse_scale <- function(a, by) {
  a$x <- a$x * by
  a
}

# `a` inside a larger matrix, after `offset` rows and columns.
sparse_embed <- function(a, dim, offset = c(0L, 0L)) {
  sparse_matrix(a$i + offset[1], a$j + offset[2], a$x, dim)
}

sparse_rbind <- function(a, b) {
  list(i = c(a$i, b$i + a$dim[1]), j = c(a$j, b$j), x = c(a$x, b$x), dim = a$dim + c(b$dim[1], 0L))
}

sparse_cbind <- function(a, b) sparse_transpose(sparse_rbind(sparse_transpose(a), sparse_transpose(b)))

# Sums repeated entries, and sorts by column.
sparse_compact <- function(a) sparse_transpose(engine("sparse_compact", sparse_transpose(a), threads = 0L))

# Every pair of positions at which `left` and `right`, both in 1..size, are equal.
matching_pairs <- function(left, right, size) {
  counts <- tabulate(right, size)
  times <- counts[left]
  first <- cumsum(counts) - counts + 1L
  list(left = rep.int(seq_along(left), times), right = order(right)[sequence(times, first[left])])
}

sparse_rows <- function(a, rows) {
  at <- matching_pairs(rows, a$i, a$dim[1])
  sparse_matrix(at$left, a$j[at$right], a$x[at$right], c(length(rows), a$dim[2]))
}

sparse_product <- function(a, b) {
  c(engine("sparse_product", list(a = a, b = b), threads = 0L), list(dim = c(a$dim[1], b$dim[2])))
}

# a %*% x for a dense vector or matrix, as a matrix.
sparse_times <- function(a, x) {
  result <- engine("sparse_times", list(a = a, x = x, columns = NCOL(x)), threads = 0L)
  dim(result) <- c(a$dim[1], NCOL(x))
  result
}

# Kronecker products in which the first factor's index runs fastest: kronecker(slow, fast).
sparse_kronecker <- function(fast, slow) {
  # Most terms have one sd, whose side is this matrix.
  if (identical(slow$x, 1) && all(slow$dim == 1L)) return(fast)
  each <- length(fast$x)
  list(
    i = fast$i + rep((slow$i - 1L) * fast$dim[1], each = each),
    j = fast$j + rep((slow$j - 1L) * fast$dim[2], each = each),
    x = fast$x * rep(slow$x, each = each), dim = fast$dim * slow$dim
  )
}

# The same product within each row.
sparse_row_kronecker <- function(fast, slow) {
  if (!identical(slow$i, seq_len(slow$dim[1]))) {
    at <- matching_pairs(fast$i, slow$i, slow$dim[1])
    fast <- sparse_entries(fast, at$left)
    slow <- sparse_entries(slow, at$right)
  } else if (!identical(fast$i, slow$i)) {
    slow <- sparse_entries(slow, fast$i)
  }
  list(
    i = fast$i, j = fast$j + (slow$j - 1L) * fast$dim[2], x = fast$x * slow$x,
    dim = fast$dim * c(1L, slow$dim[2])
  )
}
