# The summary columns of the rows in use. A `request` has the `type`, the `probabilities` of the quantiles
# (none for the moments alone), and each row's threshold `above`, if any. A row that the fit has takes its
# stored marginal, and the others are found in batches of bounded memory.
summarise_rows <- function(fit, rows, request, columns = family_columns(rows, request$type)) {
  summarise <- function(posterior, targets, at) {
    request$above <- request$above[at]
    if (is_linear(rows$response, request$type)) {
      return(summarise_link(fit, posterior, targets, rows$offset[at], request))
    }
    summarise_family(
      fit, rows$response, posterior, targets, rows$offset[at], lapply(columns, `[`, at), request
    )
  }
  targets <- predictor_targets(fit, rows$response)
  if (rows$is_own) return(summarise(fit$posterior, targets, seq_along(targets)))
  if (length(rows$rows) == 0L) return(summarise_link(fit, fit$posterior, integer(), NULL, request))
  design <- rows_design(rows, is_anchored = TRUE)
  found <- engine("match_rows", threads = fit$control$threads, list(
    rows = design, known = rows_design(c(rows["model"], rows$response[c("parts", "rows")]), TRUE),
    nodes = max(node_offsets(rows$model)), hypers = length(rows$model$hypers)
  ))
  known <- which(found > 0L)
  new <- which(found == 0L)
  batch <- max(1e5, 1e7 / length(fit$posterior$design$weights))
  tables <- lapply(split(new, as.integer(seq_along(new) / batch)), function(at) {
    if (length(at) < design$rows) design <- design_product(sparse_indicator(at, design$rows), design)
    posterior <- new_marginals(fit, rows$model, design)
    summarise(posterior, posterior$targets, at)
  })
  if (length(known)) tables <- c(tables, list(summarise(fit$posterior, targets[found[known]], known)))
  lapply(stack_tables(tables), `[`, order(c(new, known)))
}

# The engine's targets for a response's rows in use.
predictor_targets <- function(fit, response) {
  fit$posterior$row_targets[response_layout(fit$model, response)$predictors]
}

is_linear <- function(response, type) {
  family <- response$observed$task
  has_identity <- family$link == "identity" && family$kind %in% c("gaussian", "student")
  type == "link" || (type == "response" && has_identity)
}

# The `marginals` and `trends` of a design's rows, with the `targets` of each. A few rows get the care that
# fixed effects do.
new_marginals <- function(fit, model, design) {
  task <- revisit_task(fit, model, design)
  joined <- task[c("model", "control")]
  if (design$rows <= 256L) {
    joined$model$key_rows <- c(task$model$key_rows, task$model$design$rows + seq_len(design$rows))
  }
  joined$model$design <- stack_designs(list(task$model$design, design), model)
  run_on_model(model, "predict", c(task, list(joined = joined)), fit$control)
}

summarise_link <- function(fit, posterior, targets, offset, request) {
  fit$posterior <- posterior
  summary <- summarise_targets(fit, targets, request$probabilities %||% rep(0.5, 3L), offset = offset)
  if (is.null(request$above)) return(summary)
  task <- list(marginals = posterior$marginals, targets = targets, x = request$above - (offset %||% 0))
  c(summary, list(exceedance = 1 - engine("distribution", task, fit$control$threads)))
}

summarise_family <- function(fit, response, posterior, targets, offset, columns, request) {
  trend <- posterior$trends[[match(response$name %||% 1L, names(fit$model$responses) %||% 1L)]]
  is_predictive <- request$type == "predictive"
  task <- c(
    list(
      marginals = posterior$marginals, trend = trend, targets = targets, offset = offset,
      family = response$observed$task, response = columns, probabilities = request$probabilities,
      above = request$above, what = if (request$type == "response") "mean" else "density"
    ),
    parameter_rule(fit, response$hyper_index, is_predictive || !is.null(trend)),
    if (is_predictive) response_support(response, columns)
  )
  summary <- engine(if (is_predictive) "predictive" else "response", task, fit$control$threads)
  if (is.null(request$probabilities)) return(list(estimate = summary$mean))
  c(
    summary_columns(summary$mean, summary$sd, summary$quantiles, summary$mode),
    if (!is.null(request$above)) summary["exceedance"]
  )
}

# A rule for the hyperparameters at `index`: their values as the columns of `parameters`, and `weights`. It
# joins their marginals by a Gaussian copula. Where they do not matter it is their mean alone.
parameter_rule <- function(fit, index, matter) {
  design <- fit$posterior$design
  centre <- hyper_means(fit)[index]
  free <- which(lengths(fit$posterior$hypers[index]) > 0L)
  size <- length(free)
  if (!matter || size == 0L || length(design$weights) == 1L) return(list(parameters = centre, weights = 1))
  if (size <= 2L) {
    rule <- engine("normal_rule", list(points = c(7L, 4L)[size]), 0L)
    scores <- t(as.matrix(expand.grid(rep(list(rule$nodes), size))))
    weights <- as.vector(Reduce(outer, rep(list(rule$weights), size)))
  } else {
    scores <- sqrt(size) * cbind(diag(size), -diag(size))
    weights <- rep(0.5 / size, 2L * size)
  }
  sample <- fit$posterior$hyper_sample
  ranks <- apply(hyper_points(fit, sample)[index[free], , drop = FALSE], 1L, rank)
  scores <- crossprod(chol(stats::cov.wt(ranks, sample$weights, cor = TRUE)$cor), scores)
  parameters <- matrix(centre, length(index), length(weights))
  for (k in seq_len(size)) {
    parameters[free[k], ] <- grid_quantiles(fit$posterior$hypers[[index[free[k]]]], stats::pnorm(scores[k, ]))
  }
  list(parameters = parameters, weights = weights)
}
