# The span of some directions' images in the predictor, from their inner products alone.
empty_span <- list(images = list(), weights = matrix(0, 0L, 0L))

# A relative squared distance below which an image lies in a span.
span_tolerance <- 1e-9

# Rows x directions: a dense matrix for a few directions, else a sparse one.
image_of <- function(design, directions) {
  directions <- sparse_transpose(directions)
  if (directions$dim[2L] > 12L) return(sparse_compact(sparse_product(design, directions)))
  sparse_times(design, sparse_to_dense(directions))
}

image_squares <- function(image) {
  if (is.matrix(image)) return(colSums(image^2))
  drop(sparse_times(sparse_transpose(sparse_scale(image, image$x)), rep(1, image$dim[1L])))
}

image_crossprod <- function(a, b) {
  if (is.matrix(a)) return(if (is.matrix(b)) crossprod(a, b) else t(image_crossprod(b, a)))
  a <- sparse_transpose(a)
  if (is.matrix(b)) sparse_times(a, b) else sparse_to_dense(sparse_product(a, b))
}

# The span's images, side by side, times its `weights` are an orthonormal basis. These are coordinates in it.
coordinates <- function(span, image) {
  if (length(span$images) == 0L) return(matrix(0, 0L, if (is.matrix(image)) ncol(image) else image$dim[2L]))
  crossprod(span$weights, do.call(rbind, lapply(span$images, image_crossprod, image)))
}

# The span with the image, and the combinations (columns) of the image's columns that it already held.
widen_span <- function(span, image, gram) {
  norms <- sqrt(diag(gram))
  norms[norms == 0] <- 1
  inside <- coordinates(span, image)
  residual <- (gram - crossprod(inside)) / tcrossprod(norms)
  # Columns that are redundant by themselves stay unmixed, which keeps their constraints sparse.
  new <- diag(residual) > span_tolerance
  vectors <- diag(length(norms))
  values <- numeric(length(norms))
  if (any(new)) {
    spectrum <- eigen(residual[new, new, drop = FALSE], symmetric = TRUE)
    vectors[new, new] <- spectrum$vectors
    values[new] <- spectrum$values
  }
  new <- values > span_tolerance
  basis <- vectors[, new, drop = FALSE] / tcrossprod(norms, sqrt(values[new]))
  weights <- rbind(
    cbind(span$weights, -span$weights %*% (inside %*% basis)),
    cbind(matrix(0, length(norms), ncol(span$weights)), basis)
  )
  redundant <- vectors[, !new, drop = FALSE]
  redundant[abs(redundant) < 1e-12] <- 0
  list(span = list(images = c(span$images, list(image)), weights = weights), redundant = redundant / norms)
}

is_well_conditioned <- function(gram, tolerance) {
  all(diag(gram) > 0) && rcond(gram / sqrt(tcrossprod(diag(gram)))) > tolerance
}

add_fixed <- function(span, fixed) {
  if (!is.matrix(fixed)) return(add_many_fixed(span, fixed))
  gram <- crossprod(fixed)
  if (!is_well_conditioned(gram, 1e-5)) {
    decomposition <- qr(fixed, tol = 1e-10)
    if (decomposition$rank == 0L) return(span)
    fixed <- qr.Q(decomposition)[, seq_len(decomposition$rank), drop = FALSE]
    gram <- diag(ncol(fixed))
  }
  widen_span(span, fixed, gram)$span
}

# Thousands of sparse columns. A pivoted Cholesky factor finds independent ones far sooner than eigenvectors.
add_many_fixed <- function(span, fixed) {
  gram <- image_crossprod(fixed, fixed)
  if (length(span$images)) return(widen_span(span, fixed, gram)$span)
  norms <- sqrt(replace(diag(gram), diag(gram) == 0, 1))
  root <- suppressWarnings(chol(gram / tcrossprod(norms), pivot = TRUE, tol = span_tolerance))
  rank <- attr(root, "rank")
  kept <- attr(root, "pivot")[seq_len(rank)]
  list(images = list(sparse_columns(fixed, kept)), weights = backsolve(root, diag(rank), rank) / norms[kept])
}

# The combinations of a sparse image's columns that the span holds, without dense algebra in their number;
# NULL if the columns are dependent. They are those at no angle to the span.
sparse_overlap <- function(span, image) {
  inside <- coordinates(span, image)
  gram <- sparse_lower(sparse_product(sparse_transpose(image), image))
  moments <- definite_moments(sparse_compact(gram), right = t(inside))
  if (is.null(moments)) return(NULL)
  nearest <- matrix(moments$solutions, image$dim[2L])
  if (ncol(nearest) == 0L) return(nearest)
  cosines <- eigen(inside %*% nearest, symmetric = TRUE)
  nearest %*% cosines$vectors[, cosines$values > 1 - span_tolerance, drop = FALSE]
}
