# Each side's constraints hold at every level of the others. Two intrinsic sides lose their whole null spaces.
constrain_sides <- function(sides, label) {
  intrinsic <- vapply(sides, function(side) side$structure$null$dim[1L] > 0L, NA)
  lapply(sides, function(side) {
    structure <- side$structure
    rule <- side[["constraint"]] %||% "auto"
    if (sum(intrinsic) > 1L && structure$null$dim[1L] > 0L) {
      if (!identical(rule, "auto")) {
        abort("`", label, "` joins two intrinsic terms, which fixes its constraints. Omit `constraint`.")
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
      "`constraint` of `", label, "` must be \"auto\", \"sum\", \"none\" or a finite matrix with one ",
      "column for each of the ", size, " nodes of `", side$label, "`."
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
