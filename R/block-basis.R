# A side may have a `basis` other than its nodes, and its `working` structure in that basis.
working_structure <- function(side) side$working %||% side$structure

# Constraints on two sides overlap, and their cost would grow with the square of their number. So the smaller
# side moves to a basis in which its own hold by construction.
separate_constraints <- function(sides, label) {
  sides <- lapply(sides, in_own_nodes)
  constrained <- Filter(function(side) side$structure$constraints$dim[1L] > 0L, sides)
  if (length(constrained) < 2L) return(sides)
  sizes <- vapply(constrained, function(side) if (side$model == "ou") Inf else side$structure$size, 0)
  if (all(sizes == Inf)) abort("`", label, "` can constrain only one of its two `ou()` terms.")
  role <- names(which.min(sizes))
  structure <- sides[[role]]$structure
  basis <- complement_basis(structure$constraints)
  structure$matrices <- lapply(structure$matrices, function(matrix) {
    right <- sparse_compact(sparse_product(sparse_mirror(matrix), basis))
    sparse_compact(sparse_lower(sparse_product(sparse_transpose(basis), right)))
  })
  structure$size <- basis$dim[2L]
  structure$constraints <- structure$means <- sparse_empty(0L, structure$size)
  structure$null <- structure$flat <- sparse_compact(sparse_product(structure$flat, basis))
  sides[[role]][c("basis", "working")] <- list(basis, structure)
  sides
}

# A sparse orthonormal basis (columns) of what k constraints allow; for one sum, Haar's wavelets. Each half of
# a run of nodes hands up the k vectors that the constraints can see, and a rotation splits off those of the
# 2k that they cannot. A node is in O(k log n) columns, and neither conditioning nor determinant changes.
complement_basis <- function(constraints) {
  weights <- t(sparse_to_dense(constraints))
  columns <- list()
  visible <- function(nodes) {
    vectors <- if (length(nodes) <= 2L * ncol(weights)) {
      diag(length(nodes))
    } else {
      first <- seq_len(length(nodes) %/% 2L)
      left <- visible(nodes[first])
      right <- visible(nodes[-first])
      rbind(cbind(left, matrix(0, nrow(left), ncol(right))), cbind(matrix(0, nrow(right), ncol(left)), right))
    }
    if (ncol(vectors) == 0L) return(vectors)
    seen <- qr(crossprod(vectors, weights[nodes, , drop = FALSE]), tol = 1e-11)
    vectors <- vectors %*% qr.Q(seen, complete = TRUE)
    hidden <- seq_len(ncol(vectors)) > seen$rank
    for (k in which(hidden)) columns[[length(columns) + 1L]] <<- list(i = nodes, x = vectors[, k])
    vectors[, !hidden, drop = FALSE]
  }
  visible(seq_len(nrow(weights)))
  i <- lapply(columns, `[[`, "i")
  x <- unlist(lapply(columns, `[[`, "x"))
  basis <- sparse_matrix(unlist(i), rep(seq_along(i), lengths(i)), x, c(nrow(weights), length(i)))
  sparse_entries(basis, x != 0)
}

# When its sd is small, an rw2's precision is so large that rounding would drown what the data say about
# its flat directions. So each of these gets a node of its own with no precision at all, and the walk is
# constrained to be orthogonal to it. The change is orthonormal on what the constraints allow.
separate_trends <- function(sides) {
  role <- Position(function(side) isTRUE(side$has_trend_nodes) && is.null(side$basis), sides)
  is_constrained <- function(side) working_structure(side)$constraints$dim[1L] > 0L
  if (is.na(role) || any(vapply(sides[-role], is_constrained, NA))) return(sides)
  structure <- sides[[role]]$structure
  walk <- structure$size
  count <- structure$flat$dim[1L]
  size <- structure$size <- walk + count
  trends <- sparse_transpose(structure$flat)
  trends <- sparse_scale(trends, image_squares(trends)[trends$j]^-0.5)
  basis <- sparse_add(sparse_indicator(seq_len(walk), size), sparse_embed(trends, NULL, c(0L, walk)))
  widen <- function(rows) sparse_embed(rows, c(rows$dim[1L], size))
  structure$matrices <- lapply(structure$matrices, sparse_embed, c(size, size))
  structure$constraints <- widen(sparse_rbind(structure$constraints, structure$flat))
  structure$flat <- sparse_indicator(walk + seq_len(count), size)
  structure$null <- sparse_rbind(widen(structure$null), structure$flat)
  sides[[role]][c("basis", "working")] <- list(basis, structure)
  sides
}

in_own_nodes <- function(side) side[!names(side) %in% c("basis", "working")]
