# Each side's constraints hold at every level of the others. Two intrinsic sides lose their whole null spaces.
constrain_sides <- function(sides, label) {
  intrinsic <- vapply(sides, function(side) side$structure$null$dim[1L] > 0L, NA)
  lapply(sides, function(side) {
    structure <- side$structure
    rule <- side[["constraint"]] %||% "auto"
    if (sum(intrinsic) > 1L && structure$null$dim[1L] > 0L) {
      if (!identical(rule, "auto")) {
        abort("`", label, "` joins two intrinsic terms, so its whole null space is constrained. Omit `constraint`.")
      }
      structure$constraints <- sparse_rbind(structure$constraints, structure$flat)
      structure$flat <- sparse_empty(0L, structure$size)
    } else if (identical(rule, "none")) {
      structure <- unconstrain(structure)
    } else if (!identical(rule, "auto") && !(identical(rule, "sum") && structure$means$dim[1L] > 0L)) {
      structure <- constrain(structure, constraint_rows(rule, side, label), numeric = TRUE)
    }
    if (structure$constraints$dim[1L] >= structure$size) {
      abort("`", label, "` has too few nodes: its constraints leave nothing to estimate.")
    }
    side$structure <- structure
    side
  })
}

constraint_rows <- function(rule, side, label) {
  size <- side$nodes$size
  if (identical(rule, "sum")) return(sparse_embed(sum_row(size), c(1L, side$structure$size)))
  rows <- if (is_sparse_input(rule)) as.matrix(rule) else if (is.numeric(rule)) rbind(rule)
  if (is.null(rows) || ncol(rows) != size || !all(is.finite(rows))) {
    abort(
      "`constraint` of `", label, "` must be \"auto\", \"sum\", \"none\" or a finite matrix with one column for ",
      "each of the ", size, " nodes of `", side$label, "`."
    )
  }
  if (qr(t(rows))$rank < nrow(rows)) abort("The rows of `constraint` of `", label, "` must be independent.")
  sparse_embed(as_sparse(rows), c(nrow(rows), side$structure$size))
}

unconstrain <- function(structure) {
  structure$constraints <- sparse_empty(0L, structure$size)
  structure$flat <- structure$null
  structure
}

# Replaces the constraints. The null vectors that meet them stay flat.
constrain <- function(structure, constraints, numeric) {
  structure <- unconstrain(structure)
  structure[c("constraints", "numeric")] <- list(constraints, numeric)
  if (structure$null$dim[1L] == 0L || constraints$dim[1L] == 0L) return(structure)
  unit_rows <- function(a) a / sqrt(rowSums(a^2))
  null <- unit_rows(sparse_to_dense(structure$null))
  cosines <- svd(tcrossprod(null, unit_rows(sparse_to_dense(constraints))), nu = nrow(null), nv = 0L)
  kept <- seq_len(nrow(null)) > sum(cosines$d > 1e-10)
  structure$flat <- as_sparse(crossprod(cosines$u[, kept, drop = FALSE], null))
  structure
}

# Constraints on two sides overlap, and their cost would grow with the square of their number. So the smaller
# side moves to a `basis` in which its own hold by construction, and has a `working` structure there.
separate_constraints <- function(sides, label) {
  sides <- lapply(sides, function(side) side[!names(side) %in% c("basis", "working")])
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

working_structure <- function(side) side$working %||% side$structure

# A sparse orthonormal basis (columns) of what k constraints allow; for one sum, Haar's wavelets. Each half of
# a run of nodes hands up the k vectors that the constraints can see, and a rotation splits off those of the 2k
# that they cannot. A node is in O(k log n) columns, and neither conditioning nor determinant changes.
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
