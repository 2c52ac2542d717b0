# All that R's generator decides about `count` draws: the `hypers` (a column each), the integration `points`
# at which the latent field is drawn (none for the prior), and the engine's `seed`.
plan_draws <- function(fit, ndraws, prior = FALSE) {
  if (!is_whole_number(ndraws, 1, 1e7)) abort("`ndraws` must be a whole number from 1 to 10 million.")
  check_switch(prior, "prior")
  bytes <- 8 * ndraws * (max(node_offsets(fit$model)) + 4 * length(fit$model$hypers))
  check_room(bytes, fit$control, "the draws", "Ask for fewer `ndraws`")
  plan <- list(count = ndraws, seed = sample.int(.Machine$integer.max, 1L))
  if (prior) {
    hypers <- vapply(fit$model$hypers, prior_draws, numeric(ndraws), ndraws)
    return(c(plan, list(hypers = t(matrix(hypers, ndraws)))))
  }
  # A few draws are a random part of many, since pairing needs a crowd.
  pool <- max(ndraws, 1000L)
  posterior <- fit$posterior
  sample <- posterior$hyper_sample
  hypers <- hyper_points(fit, sample)[, resample(sample$weights, pool), drop = FALSE]
  points <- resample(posterior$design$weights, pool)
  # The families' hyperparameters come last, and matter most to the pairing.
  free <- rev(free_hypers(fit))
  for (k in free) {
    shares <- (rank(hypers[k, ], ties.method = "random") - stats::runif(pool)) / pool
    hypers[k, ] <- grid_quantiles(posterior$hypers[[k]], shares)
  }
  kept <- sample.int(pool, ndraws)
  places <- hyper_points(fit, posterior$design)[free, points, drop = FALSE]
  c(plan, list(
    hypers = hypers[, halving_order(hypers[free, , drop = FALSE])[kept], drop = FALSE],
    points = points[halving_order(places)[kept]]
  ))
}

# Systematic resampling: each position comes as often as its weight says, give or take one.
resample <- function(weights, size) {
  findInterval((seq_len(size) - stats::runif(1L)) / size * sum(weights), cumsum(weights)) + 1L
}

# Orders the columns by halving them at the median of one row after another. Two samples from like
# distributions, so ordered, have neighbours in the same places.
halving_order <- function(values) {
  size <- ncol(values)
  ranking <- seq_len(size)
  for (level in seq_len(if (nrow(values)) min(ceiling(log2(size)), 12L) else 0L) - 1L) {
    halves <- floor((seq_len(size) - 0.5) * 2^level / size)
    ranking <- ranking[order(halves, values[level %% nrow(values) + 1L, ranking])]
  }
  ranking
}

# Evaluates `code` from a seed, and leaves R's generator as it was.
with_seed <- function(seed, code) {
  state <- random_state()
  on.exit(assign(".Random.seed", state, globalenv())) # nolint
  set.seed(seed)
  code
}

# R's generator has no state until its first use.
random_state <- function() {
  if (is.null(globalenv()$.Random.seed)) stats::runif(1L)
  globalenv()$.Random.seed
}
