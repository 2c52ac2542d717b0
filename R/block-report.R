# What a block reports: one quantity for each combination of its sides' nodes.

# `level` joins the parts. `value` is the index in its own type, and `group` includes a factor `by`.
block_nodes <- function(block, label = level_text) {
  sizes <- vapply(block$sides, function(side) side$nodes$size, 0)
  spread <- function(x, role) {
    if (length(x) == prod(sizes)) return(x)
    rep(x, each = prod(sizes[seq_len(match(role, names(sizes)) - 1L)]), length.out = prod(sizes))
  }
  levels <- lapply(block$sides, function(side) side_model(side)$levels(side$nodes))
  levels <- levels[lengths(levels) > 0L]
  text <- Map(spread, lapply(levels, label), names(levels))
  join <- function(roles) {
    parts <- unname(text[intersect(roles, names(text))])
    if (length(parts) == 1L) parts[[1L]] else if (length(parts)) do.call(paste, c(parts, sep = ","))
  }
  list(
    level = join(c("main", "group", "by", if (sizes[["scale"]] > 1) "scale")),
    index = text$main, group = join(c("group", "by")), coefficient = text$scale,
    value = spread(levels$main, "main")
  )
}

block_report <- function(block) {
  sides <- block$sides
  is_plain <- !has_basis(sides)
  if (is_plain && reported_size(sides) == block$size) return(list(nodes = seq_len(block$size)))
  matrix <- over_sides(sides, function(side) {
    reported <- sparse_indicator(seq_len(side$nodes$size), side$structure$size)
    if (is.null(side$basis)) reported else sparse_product(reported, side$basis)
  })
  if (is_plain) list(nodes = matrix$j) else list(matrix = matrix)
}

# The engine has partial correlations, and may have the intercept at the covariates' means. The function takes
# and gives a matrix with one column for each of the block's hyperparameters.
block_derived_hypers <- function(block) {
  size <- block$sides$scale$nodes$size
  centres <- block$sides$scale$centres
  if (size < 3L && is.null(centres)) return(NULL)
  pairs <- size + seq_len(choose(size, 2))
  function(values) {
    values[, pairs] <- correlations_from_partials(values[, pairs, drop = FALSE], size)
    if (is.null(centres)) values else uncentre_effects(values, centres)
  }
}
