#' Proper effects of neighbouring regions
#'
#' With \eqn{W} the adjacency matrix and \eqn{D} the diagonal of the numbers of neighbours, the precision of
#' `leroux()` is \eqn{((1 - \lambda) I + \lambda (D - W)) / \mathrm{sd}^2}, and that of the proper conditional
#' autoregression `car()` is \eqn{(D - \rho W) / \mathrm{sd}^2}. Neither is scaled or constrained. In `car()`
#' a region without neighbours is \eqn{N(0, \mathrm{sd}^2)}.
#'
#' @inheritParams besag
#' @param lambda,rho The spatial dependence, in (0, 1): a prior or a number. The default is uniform.
#' @inherit iid return
#' @family latent terms
#' @examples
#' cells <- expand.grid(x = 1:8, y = 1:8)
#' neighbours <- unname(as.matrix(dist(cells)) == 1)
#' set.seed(1)
#' d <- data.frame(region = 1:64, cases = rpois(64, 10 * exp(sin(cells$x / 2) / 2)))
#' lgm(cases ~ leroux(region, graph = neighbours), d, poisson())
#' lgm(cases ~ car(region, graph = neighbours), d, poisson())
leroux <- function(region, ..., graph = NULL, sd = NULL, lambda = NULL) {
  list(model = "blend", graph = graph, sd = sd, weight = lambda, weight_name = "lambda")
}

#' @rdname leroux
car <- function(region, ..., graph = NULL, sd = NULL, rho = NULL) {
  list(model = "blend", graph = graph, sd = sd, weight = rho, weight_name = "rho")
}

blend_model <- c(on_regions, list(
  setup = function(side, index, context) {
    hyper <- new_hyper(side$weight_name, side[["weight"]], prior_beta(1, 1), 0, 1, 0.7, owner = context$label)
    side$hypers <- list(hyper)
    setup_regions(side, index, context)
  },
  structure = function(side) {
    graph <- side$nodes$graph
    is_car <- side$weight_name == "rho"
    degrees <- pmax(graph_degrees(graph), is_car)
    matrices <- list(graph_laplacian(graph, degrees), sparse_diagonal(graph$size, if (is_car) degrees else 1))
    new_structure("blend", matrices, log_det = NULL)
  }
))
