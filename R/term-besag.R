#' Intrinsic effects of neighbouring regions
#'
#' `besag()` is the intrinsic conditional autoregression, with density proportional to
#' \eqn{\exp(-\tau \sum_{i \sim j} (x_i - x_j)^2 / 2)} over pairs of neighbours. Each connected component sums
#' to zero, and has its own \eqn{\tau} that makes `sd` the geometric mean of its marginal standard deviations.
#' A region without neighbours is \eqn{N(0, \mathrm{sd}^2)}.
#'
#' `bym2()` is \eqn{\mathrm{sd}\,(\sqrt{1 - \phi}\,v + \sqrt{\phi}\,u)}, where \eqn{v} is standard normal and
#' \eqn{u} is a `besag()` with sd 1 (Riebler et al., 2016). This total is what is reported.
#'
#' Every region of the graph is a node, with data or not.
#'
#' @param region The region of each row: its name if the graph has names, else its number from 1.
#' @inheritParams iid
#' @param graph The neighbours: anything that [as_graph()] takes.
#' @param phi The share of the variance that is spatial: a prior or a number. The default is
#'   `prior_pc_mixing(0.5, 2 / 3)`.
#' @inherit iid return
#' @family latent terms
#' @examples
#' cells <- expand.grid(x = 1:8, y = 1:8)
#' neighbours <- unname(as.matrix(dist(cells)) == 1)
#' set.seed(1)
#' d <- data.frame(region = 1:64, cases = rpois(64, 10 * exp(sin(cells$x / 2) / 2)))
#' lgm(cases ~ besag(region, graph = neighbours), d, poisson())
#' lgm(cases ~ bym2(region, graph = neighbours), d, poisson())
besag <- function(region, ..., graph = NULL, sd = NULL) list(model = "besag", graph = graph, sd = sd)

#' @rdname besag
bym2 <- function(region, ..., graph = NULL, sd = NULL, phi = NULL) {
  list(model = "bym2", graph = graph, sd = sd, phi = phi)
}

setup_regions <- function(side, index, context) {
  side$nodes <- region_nodes(side$graph, context$label)
  side$graph <- NULL
  side
}

graph_degrees <- function(graph) tabulate(c(graph$from, graph$to), graph$size)

# The diagonal less the adjacency matrix.
graph_laplacian <- function(graph, diagonal = graph_degrees(graph)) {
  sparse_add(sparse_diagonal(graph$size, diagonal), sparse_matrix(graph$to, graph$from, -1, NULL))
}

# The scaled structure: its `matrix`, `log_det`, `rank`, the components' `sums` and its inverse's `trace`.
scaled_besag <- function(graph) {
  degrees <- graph_degrees(graph)
  matrix <- graph_laplacian(graph, pmax(degrees, 1L))
  joined <- which(degrees > 0L)
  component <- match(graph$component[joined], unique(graph$component[joined]))
  sizes <- tabulate(component, max(0L, component))
  sums <- sparse_matrix(component, joined, 1, c(length(sizes), graph$size))
  moments <- structure_moments(list(matrix), null = sums)
  log_scales <- drop(sparse_times(sums, log(moments$variances))) / sizes
  scales <- replace(rep(1, graph$size), joined, exp(log_scales)[component])
  list(
    matrix = sparse_scale(matrix, scales[matrix$i]), sums = sums, rank = graph$size - length(sizes),
    log_det = moments$log_det + sum((sizes - 1) * log_scales), trace = sum(moments$variances / scales)
  )
}

besag_model <- c(on_regions, list(
  setup = setup_regions,
  structure = function(side) {
    besag <- scaled_besag(side$nodes$graph)
    new_structure("constant", list(besag$matrix), besag$log_det, means = besag$sums)
  }
))

bym2_model <- c(on_regions, list(
  setup = function(side, index, context) {
    side <- setup_regions(side, index, context)
    if (length(side$nodes$graph$from) == 0L) abort("`", context$label, "` has no neighbours. Use `iid()`.")
    side$besag <- scaled_besag(side$nodes$graph)
    side$hypers <- list(new_hyper("phi", side$phi, prior_pc_mixing(), 0, 1, 0.6,
      setting = list(mixing_distance = function() mixing_distance(side$besag)), owner = context$label
    ))
    side
  },
  # The nodes are the totals, then their structured parts.
  structure = function(side) {
    besag <- side$besag
    size <- side$nodes$size
    sums <- sparse_embed(besag$sums, besag$sums$dim * 1:2, c(0L, size))
    matrices <- list(
      sparse_kronecker(sparse_diagonal(size), difference_matrix(2L, 1L)),
      sparse_embed(besag$matrix, 2L * c(size, size), c(size, size))
    )
    new_structure("bym2", matrices, besag$log_det,
      regions = size, structured_rank = besag$rank, means = sparse_add(sums, besag$sums), sums = sums
    )
  }
))

# A graph in several pieces has one mean m to keep. The nodes less m have the old precision and, as `ties`,
# the old constraints; the sum that can be lifted is m = 0. A last node holds m times the root of the number
# of islands, a unit at which the flat direction has density 1 in orthonormal coordinates of the regions.
with_common_mean <- function(structure, graph) {
  size <- structure$size + 1L
  islands <- which(graph_degrees(graph) == 0L)
  unit <- sqrt(max(length(islands), 1e-8))
  # The last matrix is the Besag model's, on the last nodes.
  links <- sparse_matrix(
    rep(size, length(islands) + 1L), c(islands + structure$size - graph$size, size),
    c(rep(-1 / unit, length(islands)), length(islands) > 0L), c(size, size)
  )
  matrices <- lapply(structure$matrices, sparse_embed, c(size, size))
  matrices[[length(matrices)]] <- sparse_add(matrices[[length(matrices)]], links)
  old <- seq_len(structure$size)
  less_mean <- sparse_add(sparse_indicator(old, size), sparse_matrix(old, old * 0L + size, -1 / unit, NULL))
  mean <- sparse_scale(sum_row(size), c(rep(1, structure$size), unit))
  rest <- sparse_entries(mean, !mean$j %in% structure$null$j)
  changes <- list(
    size = size, matrices = matrices, means = mean, constraints = sparse_indicator(size, size),
    ties = sparse_compact(sparse_product(structure$constraints, less_mean)), flat = sparse_empty(0L, size),
    null = sparse_rbind(sparse_embed(structure$null, structure$null$dim + 0:1), rest)
  )
  replace(structure, names(changes), changes)
}

# The distance of prior_pc_mixing() on a coarse grid. It needs no eigenvalues: the sum of
# log(1 + phi (gamma - 1)) is log|(1 - phi) R + phi I| - log|R|, less log(phi) for each null vector of R.
mixing_distance <- function(besag) {
  knots <- seq(-7, 7)
  phi <- stats::plogis(knots)
  size <- besag$matrix$dim[1L]
  matrices <- list(besag$matrix, sparse_diagonal(size))
  blends <- structure_moments(matrices, rbind(1 - phi, phi), variances = FALSE)
  logs <- c(blends$log_det - (size - besag$rank) * log(phi), 0) - besag$log_det
  distance <- sqrt(c(phi, 1) * (besag$trace - besag$rank) - logs)
  list(knots = knots, values = stats::qlogis(distance[seq_along(knots)] / distance[length(distance)]))
}
