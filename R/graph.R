# Each edge is kept once, as from < to, in sorted order; loops are dropped.
new_graph <- function(size, from, to) {
  low <- as.integer(pmin(from, to))
  high <- as.integer(pmax(from, to))
  kept <- which(low != high & !duplicated(pair_key(low, high, size)))
  kept <- kept[order(low[kept], high[kept])]
  from <- low[kept]
  to <- high[kept]
  structure(class = "lgm_graph", list(
    size = as.integer(size), from = from, to = to, names = NULL, component = graph_components(size, from, to)
  ))
}

pair_key <- function(i, j, size) (i - 1) * as.double(size) + j

# For sources that list each edge from both ends. `labels` are the regions as the source calls them.
symmetric_graph <- function(size, from, to, source, labels = seq_len(size)) {
  lone <- which(!pair_key(to, from, size) %in% pair_key(from, to, size))
  if (length(lone)) {
    abort(
      source, " is asymmetric: these regions have a neighbour that does not have them in turn: ",
      enumerate(paste(labels[from[lone]], "->", labels[to[lone]])), ". List each pair both ways."
    )
  }
  new_graph(size, from, to)
}

# Hooks each tree to its least neighbour and flattens, so that the rounds are few and vectorised.
graph_components <- function(size, from, to) {
  root <- seq_len(size)
  while (length(from)) {
    low <- pmin(from, to)
    descending <- order(low, decreasing = TRUE)
    root[pmax(from, to)[descending]] <- low[descending]
    while (any(root[root] != root)) root <- root[root]
    apart <- root[from] != root[to]
    from <- root[from[apart]]
    to <- root[to[apart]]
  }
  match(root, unique(root))
}

# Codes such as 100000 keep their digits.
region_text <- function(x) {
  if (is.numeric(x)) ifelse(is.na(x), NA_character_, sprintf("%.15g", x)) else as.character(x)
}

name_regions <- function(graph, names) {
  if (is.null(names)) return(graph)
  if (!is.atomic(names) || length(names) != graph$size || anyNA(names)) {
    abort("`names` must give one name to each of the graph's ", graph$size, " regions, with none missing.")
  }
  names <- region_text(names)
  if (anyDuplicated(names)) {
    abort("Region names must differ, but these repeat: ", enumerate(unique(names[duplicated(names)])), ".")
  }
  graph$names <- unname(names)
  graph
}

# The node of each value of `index`: by name where the graph has names, else by number from 1.
match_regions <- function(graph, index, label) {
  seen <- unique(index)
  nodes <- if (is.null(graph$names)) {
    match(as_number(seen), seq_len(graph$size))
  } else {
    match(region_text(seen), graph$names)
  }
  unknown <- is.na(nodes) & !is.na(seen)
  if (any(unknown)) {
    remedy <- if (is.null(graph$names)) {
      paste0("Its regions are numbered from 1 to ", graph$size, "; name them with `as_graph(x, names = )`.")
    } else {
      paste0("Its regions are matched by name: ", enumerate(graph$names, 3L), ".")
    }
    abort(backtick(label), " has regions that are not in the graph: ", enumerate(seen[unknown]), ". ", remedy)
  }
  nodes[match(index, seen)]
}

#' @export
print.lgm_graph <- function(x, ...) {
  sizes <- tabulate(x$component)
  islands <- which(sizes[x$component] == 1L)
  joined <- sort(sizes[sizes > 1L], decreasing = TRUE)
  writeLines(c(
    paste0("A graph of ", count_of(x$size, "region"), " and ", count_of(length(x$from), "edge")),
    if (length(joined)) {
      paste0("  ", count_of(length(joined), "connected component"), " of ", enumerate(joined), " regions")
    },
    if (length(islands)) {
      paste0("  ", count_of(length(islands), "island"), ": ", enumerate(x$names[islands] %||% islands))
    },
    if (is.null(x$names)) "  Matched by number, from 1" else paste("  Matched by name:", enumerate(x$names))
  ))
  invisible(x)
}
