# A block is a term bound to data: the Kronecker product of its `sides`, the first running fastest.
#   main   the term's own structure, at sd = 1
#   scale  its sd, or the covariance of its `effects`
#   group  the structure of `group`, if any
#   by     independent copies for a factor `by`, if any
# A side names its model, the list `<model>_model` of these functions:
#   setup(side, index, context)    the side with its `nodes` (a list with `size`) and `hypers`
#   structure(side)                its precision, from new_structure()
#   design(nodes, index, label)    a sparse matrix, rows x nodes
#   levels(nodes)                  each node's value
#   extend(nodes, index, label)    optional: more nodes, with the positions of the `old` ones; NULL if none
# `index` is the named list of the side's variables. A side may also have `spread` (its effects' size at sd =
# 1, if that is not about 1), `typical` (the sd's start, relative to the predictor's scale) and `after_fit`.
side_model <- function(side) get(paste0(side$model, "_model"), mode = "list")

side_index <- function(side, values) {
  index <- values[side$variables]
  names(index) <- sub("^group[.]", "", side$variables)
  index
}

build_term <- function(term, values, context) {
  label <- context$label <- context$label %||% term$label
  sides <- setup_sides(term$sides, values, context)
  check_node_count(reported_size(sides), label)
  sides <- constrain_sides(lapply(sides, with_structure), label)
  hypers <- list()
  for (role in intersect(c("scale", "main", "group"), names(sides))) {
    own <- sides[[role]]$hypers
    if (!is.null(sides[[role]]$structure$ceiling)) own[[1L]]$ceiling <- sides[[role]]$structure$ceiling
    if (role == "group") own <- lapply(own, function(h) replace(h, "name", paste0("group.", h$name)))
    sides[[role]]$hyper_positions <- length(hypers) + seq_along(own)
    hypers <- c(hypers, own)
  }
  with_sides(sides = sides, list(
    label = label, hypers = hypers, multiplies = is.numeric(values[["by"]]), after_fit = sides$main$after_fit
  ))
}

# The scale comes last, since its defaults depend on how much the others magnify it.
setup_sides <- function(sides, values, context) {
  by <- values[["by"]]
  if (NCOL(by) > 1L || inherits(by, c("Date", "POSIXct", "difftime"))) {
    abort("`by` of `", context$label, "` must be a numeric vector or a factor.")
  }
  if (!is.null(by) && !is.numeric(by)) sides$by <- list(model = "iid", variables = "by")
  setup <- function(side) side_model(side)$setup(side, side_index(side, values), context)
  others <- names(sides) != "scale"
  sides[others] <- lapply(sides[others], setup)
  spreads <- c(unlist(lapply(sides, `[[`, "spread")), if (is.numeric(by)) root_mean_square(by))
  context$scale <- context$scale / prod(spreads)
  context$typical <- sides$main$typical %||% 0.4
  sides$scale <- setup(sides$scale)
  sides
}

reported_size <- function(sides) prod(vapply(sides, function(side) side$nodes$size, 0))

has_basis <- function(sides) any(lengths(lapply(sides, `[[`, "basis")) > 0L)

root_mean_square <- function(x) {
  size <- sqrt(mean(x^2))
  if (size > 0) size else 1
}

with_structure <- function(side) {
  side$structure <- side_model(side)$structure(side)
  side
}

with_sides <- function(block, sides) {
  block$sides <- separate_trends(separate_constraints(sides, block$label))
  block$size <- as.integer(prod(vapply(block$sides, function(side) working_structure(side)$size, 0)))
  block
}

# A node takes some 400 bytes in even the sparsest fit. A denser term counts each several times.
check_node_count <- function(count, label, remedy = "", shown = count) {
  if (count > 1e9 || !has_room(400 * count)) {
    abort(
      "`", label, "` would need ", with_commas(shown), " nodes, ",
      "more than the memory and `max_bytes` in `lgm_control()` allow.", remedy,
      class = "too_large"
    )
  }
}

block_design <- function(block, values) {
  design <- NULL
  for (side in block$sides) {
    if (length(side$variables) == 0L) next
    own <- side_model(side)$design(side$nodes, side_index(side, values), block$label)
    own$dim[2L] <- side$structure$size
    if (!is.null(side$basis)) own <- sparse_product(own, side$basis)
    design <- if (is.null(design)) own else sparse_row_kronecker(design, own)
  }
  if (!block$multiplies) return(design)
  if (!is.numeric(values[["by"]])) abort("`by` of `", block$label, "` must be numeric, as it was in the fit.")
  sparse_scale(design, as.vector(values[["by"]])[design$i])
}

# The Kronecker product of `piece(side)` over the sides.
over_sides <- function(sides, piece) Reduce(sparse_kronecker, lapply(sides, piece))

# One of a structure's sets of rows, repeated at every level of the other sides. Only one side has any.
block_rows <- function(block, what) {
  structures <- lapply(block$sides, working_structure)
  owner <- which(vapply(structures, function(structure) structure[[what]]$dim[1L] > 0L, NA))
  if (length(owner) == 0L) return(sparse_empty(0L, block$size))
  over_sides(seq_along(structures), function(k) {
    if (k == owner) structures[[k]][[what]] else sparse_diagonal(structures[[k]]$size)
  })
}

# The block's nodes before any change of basis, in terms of those that the engine works with.
block_basis <- function(block) {
  over_sides(block$sides, function(side) side$basis %||% sparse_diagonal(side$structure$size))
}

block_component <- function(block, hyper_index) {
  constraints <- block_rows(block, "constraints")
  if (!is.null(block$pins)) {
    constraints <- sparse_rbind(constraints, sparse_product(block$pins, block_basis(block)))
  }
  factors <- lapply(unname(block$sides), function(side) {
    factor_task(working_structure(side), hyper_index[side$hyper_positions])
  })
  list(factors = factors, constraints = constraints, null = block_rows(block, "null"))
}

constant_component <- function(precision, mean) {
  size <- precision$dim[1L]
  is_diagonal <- identical(precision$i, seq_len(size)) && identical(precision$j, precision$i)
  structure <- new_structure("constant", list(precision), if (is_diagonal) sum(log(precision$x)))
  list(factors = list(factor_task(structure, integer())), mean = as.double(mean))
}

# The block with nodes for unseen levels and for times beyond the ends. Constraints stay on the old nodes, so
# their prior is unchanged.
block_extend <- function(block, values) {
  sides <- lapply(block$sides, function(side) {
    extend <- side_model(side)$extend
    nodes <- if (!is.null(extend)) extend(side$nodes, side_index(side, values), block$label)
    if (is.null(nodes)) side[names(side) != "embedding"] else extend_side(side, nodes)
  })
  if (all(vapply(sides, function(side) is.null(side$embedding), NA))) return(block)
  check_node_count(reported_size(sides), block$label)
  extended <- with_sides(block, sides)
  if (block_rows(extended, "flat")$dim[1L] > block_rows(block, "flat")$dim[1L]) {
    abort(
      "`", block$label, "` cannot be predicted at levels that the fit did not see, because each level has a ",
      "mean or a trend with a flat prior."
    )
  }
  if (!is.null(block$pins)) extended$pins <- sparse_product(block$pins, old_node_positions(sides))
  extended
}

# A row for each node that extended sides had before, with a 1 at its place now.
old_node_positions <- function(sides) {
  over_sides(sides, function(side) side$embedding %||% sparse_diagonal(side$structure$size))
}

extend_side <- function(side, nodes) {
  old <- side$structure
  side$nodes <- nodes
  side <- with_structure(side)
  side$embedding <- sparse_indicator(nodes$old, side$structure$size)
  side$structure <- constrain(side$structure, sparse_product(old$constraints, side$embedding), old$numeric)
  side
}
