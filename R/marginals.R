#' Posterior marginal densities
#'
#' @param fit A fit from [lgm()].
#' @param terms Names from the `term` column of [tidy.lgm_fit()]. A latent term's label gives all its
#'   nodes. By default, the fixed effects and the hyperparameters.
#' @return A long data frame with the columns `effect`, `term`, `level`, `x` and `density`.
#' @examples
#' fit <- lgm(weight ~ Time + (1 | Chick), ChickWeight)
#' plot(density ~ x, marginals(fit, "iid(Chick).sd"), type = "l")
#' @export
marginals <- function(fit, terms = NULL) {
  check_fit(fit)
  layout <- design_layout(fit$model)
  fixed <- fixed_quantities(fit, layout)
  hypers <- hyper_quantities(fit)
  labels <- block_labels(fit$model$blocks)
  known <- unique(c(fixed$term, hypers$term, labels))
  if (!is.null(terms)) check_option(terms, "terms", known, several = TRUE)
  chosen <- function(rows) if (is.null(terms)) rows else lapply(rows, `[`, rows$term %in% terms)
  list2DF(stack_tables(list(
    target_densities(fit, chosen(fixed)), hyper_densities(chosen(hypers)),
    target_densities(fit, random_quantities(fit, layout, which(labels %in% terms)))
  )))
}

target_densities <- function(fit, rows) {
  points <- 101L
  task <- list(marginals = fit$posterior$marginals, targets = rows$target, points = points)
  density_columns(rows, rep(points, length(rows$target)), engine("density", task, fit$control$threads))
}

hyper_densities <- function(rows) {
  x <- lapply(rows$marginal, `[[`, "x")
  density <- lapply(rows$marginal, `[[`, "density")
  density_columns(rows, lengths(x), list(x = unlist(x), density = unlist(density)))
}

density_columns <- function(rows, points, grid) {
  c(lapply(rows[c("effect", "term", "level")], rep, points), lapply(grid[c("x", "density")], as.double))
}
