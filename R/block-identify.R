# Settles `constraint = "auto"` by what each flat direction does to the predictor, its "image". A term keeps a
# mean that nothing else supplies, and `pins` (further constraints) remove the directions that something does.
# Terms with a stated constraint come first, so that the others yield to them.
identify_blocks <- function(blocks, designs, fixed) {
  roles <- lapply(blocks, function(block) {
    names(Filter(function(side) working_structure(side)$null$dim[1L] > 0L, block$sides))
  })
  intrinsic <- which(lengths(roles) > 0L)
  is_auto <- vapply(intrinsic, function(k) identical(blocks[[k]]$sides[[roles[[k]]]]$constraint, "auto"), NA)
  span <- list(images = list(), weights = matrix(0, 0L, 0L))
  for (k in intrinsic[!is_auto]) {
    found <- add_flat(span, block_rows(blocks[[k]], "flat"), designs[[k]], blocks[[k]]$label)
    if (NCOL(found$redundant) > 0L) {
      refuse_improper(blocks[[k]]$label, "another term has the same flat direction. Use `constraint = \"auto\"`")
    }
    span <- found$span
  }
  if (any(is_auto) && ncol(fixed) > 0L) span <- add_fixed(span, fixed)
  for (k in intrinsic[is_auto]) {
    settled <- release_means(blocks[[k]], roles[[k]], designs[[k]], span)
    found <- add_flat(span, settled$flat, designs[[k]], blocks[[k]]$label)
    blocks[[k]] <- settled$block
    if (ncol(found$redundant) > 0L) {
      pins <- sparse_compact(sparse_product(as_sparse(t(found$redundant)), settled$pins))
      blocks[[k]]$pins <- if (is.null(settled$block$pins)) pins else sparse_rbind(settled$block$pins, pins)
    }
    span <- found$span
  }
  blocks
}

refuse_improper <- function(label, why) {
  abort("The posterior of `", label, "` would be improper: ", why, ".", class = "singular")
}

# A relative squared distance below which an image lies in a span.
span_tolerance <- 1e-9

# Dense algebra is too slow beyond this many directions. The engine still refuses an improper posterior.
most_directions <- 1500L

# The block with its sums lifted from each copy (effect or level of `by`) whose mean is not in the span.
# `flat` are then its flat directions, and `pins` the constraints that would remove each.
release_means <- function(block, role, design, span) {
  flat <- block_rows(block, "flat")
  unchanged <- list(block = block, flat = flat, pins = flat)
  sides <- block$sides
  if (sides[[role]]$structure$means$dim[1L] == 0L || any(lengths(lapply(sides, `[[`, "basis")) > 0L)) {
    return(unchanged)
  }
  copies <- over_sides(names(sides), function(name) {
    size <- sides[[name]]$structure$size
    if (name %in% c("scale", "by")) sparse_diagonal(size) else sum_row(size)
  })
  image <- image_of(design, copies)
  squares <- image_squares(image)
  lost <- squares - colSums(coordinates(span, image)^2) > span_tolerance * squares
  if (!any(lost)) return(unchanged)
  means <- block_rows(block, "means")
  sums <- block_rows(block, "constraints")
  copy <- copies$i[match(means$j[match(seq_len(means$dim[1L]), means$i)], copies$j)]
  released <- lost[copy] & image_squares(image_of(design, means)) > 0
  block$sides[[role]]$structure <- unconstrain(sides[[role]]$structure)
  if (!all(released)) block$pins <- sparse_rows(sums, which(!released))
  list(
    block = block, flat = sparse_rbind(sparse_rows(means, which(released)), flat),
    pins = sparse_rbind(sparse_rows(sums, which(released)), flat)
  )
}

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
  if (is.matrix(b)) sparse_times(sparse_transpose(a), b) else sparse_to_dense(sparse_product(sparse_transpose(a), b))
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
  gram <- crossprod(fixed)
  if (!is_well_conditioned(gram, 1e-5)) {
    decomposition <- qr(fixed, tol = 1e-10)
    if (decomposition$rank == 0L) return(span)
    fixed <- qr.Q(decomposition)[, seq_len(decomposition$rank), drop = FALSE]
    gram <- diag(ncol(fixed))
  }
  widen_span(span, fixed, gram)$span
}

add_flat <- function(span, flat, design, label) {
  if (flat$dim[1L] == 0L || flat$dim[1L] > most_directions) return(list(span = span, redundant = diag(0)))
  image <- image_of(design, flat)
  gram <- image_crossprod(image, image)
  if (!is_well_conditioned(gram, 1e-12)) {
    refuse_improper(label, paste(
      "it has a mean, trend or seasonal pattern with a flat prior that no observed row informs.",
      "Give each level more distinct values, or use a stationary term such as `ar1()`"
    ))
  }
  widen_span(span, image, gram)
}
