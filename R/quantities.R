# What a fit reports, as columns: `effect`, `term`, `level`, and for latent quantities the engine's
# `target`. tidy() and marginals() are two views of these.
fixed_quantities <- function(fit, layout) {
  terms <- unlist(lapply(fit$model$responses, coefficient_names), use.names = FALSE)
  rows <- unlist(lapply(layout$responses, `[[`, "coefficients"), use.names = FALSE)
  new_quantities("fixed", terms, NA_character_, target = fit$posterior$row_targets[rows])
}

coefficient_names <- function(response) paste0(response$prefix %||% "", response$fixed$names, recycle0 = TRUE)

random_quantities <- function(fit, layout, blocks = seq_along(fit$model$blocks)) {
  with_text_labels(labelled_nodes(fit, layout, blocks))
}

with_text_labels <- function(table) {
  labels <- intersect(c("level", "index", "group", "coefficient"), names(table))
  table[labels] <- lapply(table[labels], as.character)
  table
}

# With labels from level_label().
labelled_nodes <- function(fit, layout, blocks = seq_along(fit$model$blocks)) {
  offsets <- node_offsets(fit$model)
  stack_tables(lapply(blocks, function(k) {
    block <- fit$model$blocks[[k]]
    nodes <- block_nodes(block, level_label)
    rows <- layout$blocks[[k]]
    targets <- if (length(rows)) fit$posterior$row_targets[rows] else offsets[k] + block_report(block)$nodes
    text <- function(x) x %||% rep(NA_integer_, length(targets))
    new_quantities(
      "random", rep(block$label, length(targets)), nodes$level, target = targets,
      index = text(nodes$index), group = text(nodes$group), coefficient = text(nodes$coefficient)
    )
  }))
}

# Hyperparameters that are not fixed, each with its `marginal`.
hyper_quantities <- function(fit) {
  marginals <- fit$posterior$hypers
  for (block in fit$model$blocks) {
    derive <- block_derived_hypers(block)
    if (!is.null(derive)) marginals[block$hyper_index] <- derived_marginals(fit, block$hyper_index, derive)
  }
  free <- free_hypers(fit)
  hyper_table(fit$model$hypers[free], marginal = marginals[free])
}

# The positions of the hyperparameters that are not fixed.
free_hypers <- function(fit) which(lengths(fit$posterior$hypers) > 0L)

# The values of the fit's `design` or `hyper_sample`, with a row for each hyperparameter.
hyper_points <- function(fit, points) matrix(points$values, length(fit$model$hypers), length(points$weights))

# Every hyperparameter's mean over the integration points.
hyper_means <- function(fit) drop(hyper_points(fit, fit$posterior$design) %*% fit$posterior$design$weights)

hyper_table <- function(hypers, ...) {
  new_quantities("hyper", vapply(hypers, `[[`, "", "term"), vapply(hypers, `[[`, "", "level"), ...)
}

# Marginals of functions of a block's hyperparameters, from the weighted sample of their posterior.
derived_marginals <- function(fit, index, derive) {
  sample <- fit$posterior$hyper_sample
  values <- t(hyper_points(fit, sample)[index, , drop = FALSE])
  derived <- derive(values)
  is_unchanged <- function(new, old) isTRUE(sum(abs(new - old)) <= 1e-8 * sum(abs(old)))
  lapply(seq_along(index), function(k) {
    own <- fit$posterior$hypers[[index[k]]]
    if (is.null(own) || is_unchanged(derived[, k], values[, k])) return(own)
    engine("smooth_sample", list(values = derived[, k], weights = sample$weights), threads = 0L)
  })
}

new_quantities <- function(effect, term, level, ...) {
  size <- length(term)
  list(effect = rep(effect, size), term = as.character(term), level = recycle(level, size), ...)
}

recycle <- function(x, size) if (length(x) == size && is.null(attributes(x))) x else rep_len(x, size)

# Lists of columns, one below the other.
stack_tables <- function(tables) {
  if (length(tables) == 1L) return(tables[[1L]])
  if (length(tables) == 0L) return(new_quantities("random", character(), character(), target = integer()))
  columns <- names(tables[[1L]])
  names(columns) <- columns
  lapply(columns, function(column) unlist(lapply(tables, `[[`, column), use.names = FALSE))
}
