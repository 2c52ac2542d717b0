# Improper posteriors that the data cause. Those of the model's structure are found in block-identify.R.

# The intercept fits a constant response exactly, and the default priors do not keep the noise from vanishing.
refuse_constant_response <- function(response) {
  family <- response$observation$family
  name <- switch(family$name,
    gaussian = , student = , lognormal = "sd", gamma = , weibull = , loglogistic = "shape",
    beta = "precision", tweedie = "dispersion"
  )
  rows <- response$informative
  if (is.null(name) || !is.null(family$hypers[[name]]) || length(rows) < 2L) return()
  y <- response$observed$columns[[1L]]
  value <- y[rows[1L]]
  if (y[rows[2L]] != value || any(y[rows] != value) || !fits_constant(response, value)) return()
  abort(
    "The response `", deparse1(response$observation$formula[[2L]]), "` is ", format(value), " in every row, ",
    "so the posterior is improper. Check the data, or fix `", name, "` of the ", family$name,
    " family at a number.",
    class = "improper"
  )
}

# Known errors, censoring, an offset or a shared predictor leave some noise to estimate.
fits_constant <- function(response, value) {
  columns <- response$observed$columns
  is_exact <- switch(response$observation$family$name,
    gaussian = length(columns) == 1L, tweedie = value > 0,
    weibull = , lognormal = , loglogistic = all(columns[[2L]][response$informative] == 1), TRUE
  )
  is_exact && attr(response$terms, "intercept") == 1L && !length(c(response$offsets, response$shared))
}

# Where the likelihood never falls along a direction with a flat prior, the predictor runs off.
refuse_runaway <- function(fit) {
  limit <- 1000
  if (isTRUE(max(fit$posterior$marginals$sd, 0) < limit)) return()
  model <- fit$model
  rows <- unlist(Map(function(response, layout) {
    if (response$observation$family$link != "identity") layout$predictors[response$informative]
  }, model$responses, design_layout(model)$responses))
  sd_of <- function(targets) {
    marginals <- fit$posterior$marginals
    fill_missing(marginals$sd[marginals$ends[targets]], Inf)
  }
  flat <- which(vapply(model$blocks, function(block) block_rows(block, "flat")$dim[1L] > 0L, NA))
  if (length(flat) == 0L || all(sd_of(fit$posterior$row_targets[rows]) < limit)) return()
  offsets <- node_offsets(model)
  widest <- vapply(flat, function(k) max(sd_of((offsets[k] + 1L):offsets[k + 1L])), 0)
  label <- model$blocks[[flat[which.max(widest)]]]$label
  abort(
    "The posterior of `", label, "` is improper: its mean or trend has a flat prior, ",
    "and the responses along it are all zero or perfectly separated. ",
    "Add that mean or trend as a fixed effect, which has a proper prior.",
    class = "improper", fields = list(term = label)
  )
}
