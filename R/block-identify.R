# Settles `constraint = "auto"` by what each flat direction does to the predictor, its "image". A term keeps a
# mean that nothing else supplies, and `pins` (further constraints) remove the directions that something does.
# Terms with a stated constraint come first, so that the others yield to them.
identify_blocks <- function(blocks, designs, fixed) {
  roles <- lapply(blocks, intrinsic_roles)
  intrinsic <- which(lengths(roles) > 0L)
  if (length(intrinsic) == 0L) return(blocks)
  # A term with many flat directions is cheapest to settle last.
  is_many <- vapply(intrinsic, function(k) has_many_directions(blocks[[k]], roles[[k]]), NA)
  intrinsic <- c(intrinsic[!is_many], intrinsic[is_many])
  is_auto <- vapply(intrinsic, function(k) identical(blocks[[k]]$sides[[roles[[k]]]]$constraint, "auto"), NA)
  last <- c(intrinsic[!is_auto], intrinsic[is_auto])[length(intrinsic)]
  span <- empty_span
  for (k in intrinsic[!is_auto]) {
    found <- add_flat(span, block_rows(blocks[[k]], "flat"), designs[[k]], blocks[[k]]$label, k == last)
    if (ncol(found$redundant) > 0L) {
      refuse_improper(blocks[[k]]$label, "another term has the same flat direction. Omit `constraint`")
    }
    blocks[[k]] <- with_pins(blocks[[k]], roles[[k]], sparse_empty(0L, blocks[[k]]$size))
    span <- found$span
  }
  if (any(is_auto) && length(fixed) > 0L) span <- add_fixed(span, fixed)
  for (k in intrinsic[is_auto]) {
    freed <- release_means(blocks[[k]], roles[[k]], designs[[k]], span)
    found <- add_flat(span, freed$flat, freed$design, blocks[[k]]$label, k == last)
    pins <- freed$kept
    if (ncol(found$redundant) > 0L) {
      chosen <- pinned_combinations(found$redundant, has_many_directions(blocks[[k]], roles[[k]]))
      pins <- sparse_rbind(pins, sparse_compact(sparse_product(chosen, freed$pins)))
    }
    blocks[[k]] <- with_pins(freed$block, roles[[k]], pins)
    span <- found$span
  }
  blocks
}

intrinsic_roles <- function(block) {
  names(block$sides)[vapply(block$sides, function(side) working_structure(side)$null$dim[1L] > 0L, NA)]
}

has_many_directions <- function(block, role) {
  structure <- working_structure(block$sides[[role]])
  block$size / structure$size * structure$null$dim[1L] > 100
}

# The redundant combinations themselves. Among many directions they would tie all the levels' constraints
# together, at a cubic cost, so there the first levels are the reference, as in treatment contrasts.
pinned_combinations <- function(redundant, is_many) {
  combinations <- t(redundant)
  if (!is_many) return(as_sparse(combinations))
  combinations <- combinations / apply(abs(combinations), 1L, max)
  combinations[abs(combinations) < 1e-7] <- 0
  used <- which(colSums(combinations != 0) > 0)
  first <- qr(combinations[, used, drop = FALSE])$pivot[seq_len(nrow(combinations))]
  sparse_indicator(used[first], ncol(combinations))
}

# Stores the pins in terms of the block's own nodes, which outlast a change of basis.
with_pins <- function(block, role, pins) {
  if (pins$dim[1L] > 0L) block$pins <- sparse_product(pins, sparse_transpose(block_basis(block)))
  has_trends <- isTRUE(block$sides[[role]]$is_stiff) && block_rows(block, "flat")$dim[1L] > pins$dim[1L]
  if (!has_trends) return(block)
  block$sides[[role]]$has_trend_nodes <- TRUE
  with_sides(block, block$sides)
}

refuse_improper <- function(label, why) {
  abort("The posterior of `", label, "` would be improper: ", why, ".", class = "singular")
}

# The block with its sums lifted from each copy (effect or level of `by`) whose mean is not in the span.
# `kept` are the other sums, `flat` the flat directions, and `pins` the constraints that would remove each.
release_means <- function(block, role, design, span) {
  flat <- block_rows(block, "flat")
  kept <- sparse_empty(0L, block$size)
  unchanged <- list(block = block, design = design, kept = kept, flat = flat, pins = flat)
  sides <- block$sides
  if (sides[[role]]$structure$means$dim[1L] == 0L || has_basis(sides)) return(unchanged)
  image <- image_of(design, copy_sums(sides))
  squares <- image_squares(image)
  lost <- squares - colSums(coordinates(span, image)^2) > span_tolerance * squares
  if (!any(lost)) return(unchanged)
  structure <- sides[[role]]$structure
  graph <- sides[[role]]$nodes[["graph"]]
  if (length(unique(graph$component)) > 1L) {
    sides[[role]]$embedding <- sparse_indicator(seq_len(structure$size), structure$size + 1L)
    design <- sparse_product(design, old_node_positions(sides))
    block$sides[[role]]$structure <- structure <- with_common_mean(structure, graph)
    block <- with_sides(block, block$sides)
    flat <- block_rows(block, "flat")
  }
  copies <- copy_sums(block$sides)
  means <- block_rows(block, "means")
  sums <- block_rows(block, "constraints")
  copy <- copies$i[match(means$j[match(seq_len(means$dim[1L]), means$i)], copies$j)]
  released <- lost[copy] & image_squares(image_of(design, means)) > 0
  structure$constraints <- structure$ties %||% sparse_empty(0L, structure$size)
  structure$flat <- sparse_rbind(structure$means, structure$flat)
  block$sides[[role]]$structure <- structure
  block$holds_mean <- TRUE
  list(
    block = block, design = design, kept = sparse_rows(sums, which(!released)),
    flat = sparse_rbind(sparse_rows(means, which(released)), flat),
    pins = sparse_rbind(sparse_rows(sums, which(released)), flat)
  )
}

copy_sums <- function(sides) {
  over_sides(names(sides), function(name) {
    size <- sides[[name]]$structure$size
    if (name %in% c("scale", "by")) sparse_diagonal(size) else sum_row(size)
  })
}

# The `redundant` combinations (columns) of flat directions, and the `span` with them if it is still needed.
add_flat <- function(span, flat, design, label, is_last) {
  count <- flat$dim[1L]
  if (count == 0L) return(list(span = span, redundant = diag(0)))
  image <- image_of(design, flat)
  found <- if (is_last && !is.matrix(image)) {
    list(redundant = sparse_overlap(span, image))
  } else if (count > 2000L) {
    abort(
      "`", label, "` has ", count, " flat directions, and only one term may have over 2,000. ",
      "Use a stationary term such as `ar1()`.",
      class = "too_large"
    )
  } else {
    gram <- image_crossprod(image, image)
    if (is_well_conditioned(gram, 1e-12)) widen_span(span, image, gram)
  }
  if (is.null(found$redundant)) {
    refuse_improper(label, paste(
      "it has a mean, trend or seasonal pattern with a flat prior that no observed row informs.",
      "Give each level more distinct values, or use a stationary term such as `ar1()`"
    ))
  }
  found
}
