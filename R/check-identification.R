# Two sds that the data cannot tell apart: by the model's structure, or because the posterior trades one
# variance for the other. `free` are the hyperparameters that are not fixed.
identification_findings <- function(fit, free) {
  hypers <- fit$model$hypers
  sds <- free[vapply(hypers[free], `[[`, "", "name") == "sd"]
  if (length(sds) < 2L) return(NULL)
  design <- fit$posterior$design
  variances <- t(hyper_points(fit, design)[sds, , drop = FALSE]^2)
  # Each variance is taken over its mean, so that `covariance` has squared coefficients of variation.
  centred <- variances / rep(design$weights %*% variances, each = nrow(variances)) - 1
  covariance <- crossprod(centred * sqrt(design$weights))
  correlation <- covariance / sqrt(tcrossprod(diag(covariance)))
  correlation[is.na(correlation)] <- 0
  diag(correlation) <- Inf
  twins <- twin_variances(fit$model, sds)
  pair <- twins %||% sds[arrayInd(which.min(correlation), dim(correlation))[2:1]]
  value <- correlation[match(pair[1L], sds), match(pair[2L], sds)]
  # With many rows the sum is known far better than the split, even if that too is known well.
  is_open <- all(diag(covariance)[match(pair, sds)] > 0.45^2)
  labels <- vapply(hypers[pair], hyper_label, "")
  is_noise <- !pair[2L] %in% unlist(lapply(fit$model$blocks, `[[`, "hyper_index"))
  reason <- if (is_noise) {
    ": an independent effect for each Gaussian row is the same as residual noise"
  } else {
    ": the two terms have the same groups"
  }
  list(finding(
    "identification", value, term = labels[1L],
    problem = !is.null(twins) || (is_open && value < -0.96), note = is_open && value < -0.85,
    "The data cannot tell ", backtick(labels[1L]), " from ", backtick(labels[2L]),
    if (length(twins)) reason,
    ". Only the sum of their variances is known, and the priors decide how it is split. Remove ",
    if (is_noise) "the term" else "one of the terms", ", or fix one of the two sds."
  ))
}

# The positions of two of `sds` that belong to independent effects on the same groups of a response's rows.
twin_variances <- function(model, sds) {
  parts <- unlist(lapply(model$responses, `[[`, "parts"), recursive = FALSE)
  # Another use of a term sees it without its twin.
  uses <- tabulate(vapply(parts, function(part) if (part$kind == "block") part$source else 0, 0))
  for (response in model$responses) {
    effects <- c(independent_effects(model, response, uses), noise_effect(response))
    effects <- Filter(function(effect) effect$sd %in% sds, effects)
    sizes <- vapply(effects, `[[`, 0, "size")
    if (!anyDuplicated(sizes)) next
    effects <- effects[sizes %in% sizes[duplicated(sizes)]]
    groups <- lapply(effects, function(effect) match(effect$index, effect$index))
    second <- anyDuplicated(groups)
    if (second > 0L) {
      first <- Position(function(other) identical(other, groups[[second]]), groups)
      return(c(effects[[first]]$sd, effects[[second]]$sd))
    }
  }
  NULL
}

# A response's plain `iid()` terms.
independent_effects <- function(model, response, uses) {
  effects <- lapply(response$parts, function(part) {
    if (part$kind != "block" || length(part$values) != 1L || uses[part$source] != 1L) return(NULL)
    block <- model$blocks[[part$source]]
    if (block$sides$main$model != "iid" || length(block$hyper_index) != 1L) return(NULL)
    list(sd = block$hyper_index, size = block$size, index = part$values[[1L]])
  })
  effects[lengths(effects) > 0L]
}

# Gaussian noise is such a term with a level for each row, unless weights count a row several times.
noise_effect <- function(response) {
  family <- response$observed$task
  weights <- response$observed$weights
  if (family$kind != "gaussian" || family$link != "identity" || !all(weights %in% 0:1)) return(NULL)
  size <- length(response$rows)
  lapply(response$hyper_index, function(k) list(sd = k, size = size, index = seq_len(size)))
}
