#' Neighbourhood graphs
#'
#' Says which regions are neighbours, for [besag()] and [bym2()]. Those terms also take any `x`
#' directly.
#'
#' A term's regions match the graph's by name where it has names, and otherwise by number from 1.
#' Factors match by label. Names come from `names`, from the text in an edge table, or from dimnames
#' or an `nb` list's region identifiers when those are not numbers.
#'
#' @param x One of:
#' * `sf` polygons, which are neighbours if they share a point. The graph keeps them for maps.
#' * A square matrix, dense or from the Matrix package. Entries other than 0 mark neighbours; their
#'   size and the diagonal are ignored.
#' * An `nb` or `listw` object from spdep, or a plain list of each region's neighbours.
#' * An edge table: a data frame or two-column matrix with a row for each pair of neighbours, in its
#'   columns `from` and `to`, or else its first two.
#' * A graph, or the path of a file for [read_graph()].
#' @param names The regions' names, in the order of `x`, or the name of a column of `sf` polygons.
#'   For an edge table, all the regions, including those without a neighbour.
#' @return An `lgm_graph`: a list of `size`, `from` and `to` (each edge once), `names`, and each
#'   region's connected `component`.
#' @examples
#' as_graph(data.frame(from = c("Ayr", "Bute"), to = c("Bute", "Cowal")))
#' @examplesIf requireNamespace("sf", quietly = TRUE)
#' nc <- sf::st_read(system.file("shape/nc.shp", package = "sf"), quiet = TRUE)
#' counties <- as_graph(nc, names = "NAME")
#' lgm(SID74 ~ offset(log(BIR74)) + bym2(NAME, graph = counties), nc, poisson())
#' @export
as_graph <- function(x, names = NULL) {
  if (inherits(x, "lgm_graph")) return(name_regions(x, names))
  if (is_geometry(x) && is.character(names) && length(names) == 1L && names %in% names(x)) {
    names <- unlist(x[[names]])
  }
  if (is_edge_table(x)) return(graph_from_edges(as.data.frame(x), names))
  name_regions(graph_from(x, use_names = is.null(names)), names)
}

graph_from <- function(x, use_names) {
  if (is_geometry(x)) {
    graph_from_polygons(as_geometry(x))
  } else if (length(dim(x)) == 2L) {
    graph_from_matrix(if (is.data.frame(x)) as.matrix(x) else x, use_names)
  } else if (is.list(x)) {
    graph_from_neighbours(x[["neighbours"]] %||% x[["nbs"]] %||% x, use_names)
  } else if (is.character(x) && length(x) == 1L) {
    read_graph(x)
  } else {
    abort("A graph must be `sf` polygons, an adjacency matrix, an `nb` list, an edge table or a file's path.")
  }
}

is_edge_table <- function(x) {
  if (is.matrix(x)) return(ncol(x) == 2L && (nrow(x) != 2L || is.character(x)))
  is.data.frame(x) && !inherits(x, "sf") && ncol(x) >= 2L && !(nrow(x) == ncol(x) && all(unlist(x) %in% 0:1))
}

# Labels that are all numbers are taken for automatic row names.
worded <- function(labels) if (anyNA(as_number(labels))) labels

graph_from_polygons <- function(geometry) {
  if (!length(geometry) || !all(is_polygon(geometry))) {
    abort("A graph needs polygons. For points use `matern()`, or an `nb` list from spdep.")
  }
  # Touching does not depend on the projection, and planar predicates tolerate imperfect rings.
  touching <- unclass(sf::st_intersects(sf::st_set_crs(geometry, NA)))
  graph <- new_graph(length(geometry), rep(seq_along(touching), lengths(touching)), unlist(touching))
  graph$geometry <- geometry
  graph
}

graph_from_matrix <- function(x, use_names) {
  if (nrow(x) != ncol(x) || !nrow(x)) {
    abort("An adjacency matrix must be square and not empty, but this is ", nrow(x), " by ", ncol(x), ".")
  }
  if (is.character(x) || anyNA(x)) abort("An adjacency matrix must hold numbers, with none missing.")
  labels <- worded(rownames(x)) %||% worded(colnames(x))
  pairs <- if (isS4(x)) Matrix::which(x != 0, arr.ind = TRUE) else which(x != 0, arr.ind = TRUE)
  to <- pairs[, 2L]
  if (!is.null(labels) && !anyDuplicated(labels) && setequal(labels, colnames(x))) {
    to <- match(colnames(x), labels)[to]
  }
  graph <- symmetric_graph(nrow(x), pairs[, 1L], to, "The adjacency matrix", labels %||% seq_len(nrow(x)))
  name_regions(graph, if (use_names) labels)
}

graph_from_neighbours <- function(x, use_names) {
  labels <- worded(attr(x, "region.id") %||% names(x))
  x <- unclass(x)
  from <- rep(seq_along(x), lengths(x))
  to <- unlist(x, use.names = FALSE) %||% integer()
  if (!length(x) || !is.numeric(to) || length(to) != length(from) || !all(to %in% 0:length(x))) {
    abort("A list of neighbours must hold, for each region, numbers from 1 to the list's length.")
  }
  real <- to != 0 # spdep marks an island with 0
  graph <- symmetric_graph(
    length(x), from[real], to[real], "The list of neighbours", labels %||% seq_along(x)
  )
  name_regions(graph, if (use_names) labels)
}

graph_from_edges <- function(table, names) {
  table <- table[if (all(c("from", "to") %in% names(table))) c("from", "to") else 1:2]
  ends <- unlist(
    lapply(table, function(end) if (is.numeric(end)) end else as.character(end)), use.names = FALSE
  )
  if (anyNA(ends) || !length(c(ends, names))) abort("An edge table must have rows, with no end missing.")
  if (!is.numeric(ends)) names <- names %||% sort(unique(ends), method = "radix")
  if (is.null(names) && (any(ends < 1 | ends != round(ends)) || max(ends) > 2 * length(unique(ends)))) {
    abort("The edge table's regions are not numbered 1, 2, 3 and so on. List them all in `names`.")
  }
  size <- if (is.null(names)) max(ends) else length(names)
  nodes <- matrix(match_regions(name_regions(list(size = size), names), ends, "x"), ncol = 2L)
  name_regions(new_graph(size, nodes[, 1L], nodes[, 2L]), names)
}
