# Nodes that are the distinct values of one variable, or the combinations seen of several.
# `values` holds, for each variable, its value at each node.
level_nodes <- function(index, label) {
  for (x in index) {
    if (!is.null(dim(x)) || anyNA(x)) abort("The index of `", label, "` must be a vector without NA.")
  }
  levels <- lapply(index, distinct_levels)
  if (length(index) > 1L) {
    codes <- unname(Map(match_levels, index, levels))
    first <- which(!duplicated(combine_codes(codes, lengths(levels))))
    codes <- lapply(codes, `[`, first)
    ranking <- do.call(order, codes)
    levels <- Map(function(level, code) level[code[ranking]], levels, codes)
  }
  list(size = length(levels[[1L]]), values = unname(levels))
}

# In an order that depends on neither the rows' order nor the locale.
distinct_levels <- function(x) {
  if (is.factor(x)) return(levels(x)[tabulate(x, nlevels(x)) > 0L])
  x <- unique(if (is.character(x)) enc2utf8(x) else x)
  x[order(x, method = "radix")]
}

# By label, so that 7, "7" and a factor's level "7" are one.
match_levels <- function(x, levels) {
  if (is.factor(x) && identical(levels(x), levels)) return(as.integer(x))
  if (is.factor(x)) return(match_levels(levels(x), levels)[unclass(x)])
  if (is.character(x) == is.character(levels)) return(match(unclass(x), unclass(levels)))
  if (is.numeric(levels)) return(match(as_number(x), levels))
  seen <- unique(x)
  found <- match(level_text(seen), level_text(levels))
  if (is.numeric(x)) found[is.na(found)] <- match(seen[is.na(found)], as_number(levels))
  found[match(unclass(x), unclass(seen))]
}

combine_codes <- function(codes, sizes) {
  key <- 0
  for (k in seq_along(codes)) key <- key * sizes[[k]] + codes[[k]] - 1
  key
}

# The node of each row, or NA.
locate_levels <- function(nodes, index) {
  if (length(index) == 1L) return(match_levels(index[[1L]], nodes$values[[1L]]))
  levels <- lapply(nodes$values, unique)
  key <- function(values) combine_codes(Map(match_levels, values, levels), lengths(levels))
  match(key(index), key(nodes$values))
}

join_levels <- function(values) {
  if (length(values) == 1L) values[[1L]] else do.call(paste, c(lapply(values, level_text), sep = ":"))
}

on_levels <- list(
  levels = function(nodes) join_levels(nodes$values),
  design = function(nodes, index, label) {
    node <- locate_levels(nodes, index)
    if (anyNA(node)) {
      unknown <- unique(join_levels(unname(lapply(index, `[`, is.na(node)))))
      abort("`", label, "` has no level ", enumerate(unknown), ".")
    }
    sparse_indicator(node, nodes$size)
  },
  extend = function(nodes, index, label) {
    unseen <- is.na(locate_levels(nodes, index))
    if (!any(unseen)) return(NULL)
    added <- level_nodes(lapply(index, `[`, unseen), label)
    append_levels <- function(old, new) {
      if (is.character(old) == is.character(new)) c(old, new) else c(level_text(old), level_text(new))
    }
    values <- Map(append_levels, nodes$values, added$values)
    list(size = nodes$size + added$size, values = values, old = seq_len(nodes$size))
  }
)

# Nodes that are a graph's regions.
region_nodes <- function(graph, label) {
  if (is.null(graph)) abort("`", label, "` needs `graph`: see `?as_graph`.")
  graph <- as_graph(graph)
  list(size = graph$size, graph = graph)
}

on_regions <- list(
  levels = function(nodes) nodes$graph$names %||% seq_len(nodes$size),
  design = function(nodes, index, label) {
    sparse_indicator(match_regions(nodes$graph, index[[1L]], label), nodes$size)
  }
)
