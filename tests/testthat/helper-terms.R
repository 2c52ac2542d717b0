term_values <- function(term, data, env) lapply(term$variables, eval, data, env)

# The block of one term, with `design` on the data's rows.
block_of <- function(call, data, env = parent.frame(), scale = 1) {
  term <- term_from_call(call, env)[[1]]
  values <- term_values(term, data, env)
  block <- suppressMessages(build_term(term, values, list(scale = scale, env = env)))
  block$design <- block_design(block, values)
  block
}

hyper_starts <- function(block) vapply(block$hypers, `[[`, 0, "start")

engine_prior <- function(block, hypers = hyper_starts(block)) {
  component <- block_component(block, seq_along(hypers))
  c(component, engine("latent_prior", list(components = list(component), hypers = hypers)))
}

# Orthonormal columns that span what the rows of `constraints` allow.
allowed_by <- function(constraints) {
  if (nrow(constraints) == 0) return(diag(ncol(constraints)))
  decomposition <- qr(t(constraints))
  qr.Q(decomposition, complete = TRUE)[, -seq_len(decomposition$rank), drop = FALSE]
}

# The covariance on the proper part, the projector on the flat part, and the log normalising constant.
dense_prior <- function(precision, constraints = precision[0, , drop = FALSE]) {
  allowed <- allowed_by(constraints)
  spectrum <- eigen(crossprod(allowed, precision %*% allowed), symmetric = TRUE)
  proper <- spectrum$values > 1e-11 * spectrum$values[1]
  vectors <- allowed %*% spectrum$vectors
  list(
    covariance = vectors[, proper] %*% (t(vectors[, proper]) / spectrum$values[proper]),
    flat = tcrossprod(vectors[, !proper, drop = FALSE]),
    log_normaliser = sum(log(spectrum$values[proper] / (2 * pi))) / 2
  )
}

report_matrix <- function(block) {
  report <- block_report(block)
  sparse_to_dense(report$matrix %||% sparse_indicator(report$nodes, block$size))
}

# The same three for a block, the matrices in terms of what it reports.
reported_prior <- function(block, hypers = hyper_starts(block)) {
  prior <- engine_prior(block, hypers)
  dense <- dense_prior(sparse_to_dense(prior$precision, TRUE), sparse_to_dense(prior$constraints))
  report <- report_matrix(block)
  list(
    covariance = report %*% dense$covariance %*% t(report), flat = report %*% dense$flat %*% t(report),
    log_normaliser = prior$log_normaliser
  )
}

# A square with a tail, a pair and an island.
small_adjacency <- function() {
  adjacency <- matrix(0, 8, 8)
  adjacency[cbind(c(1, 2, 3, 4, 4, 6), c(2, 3, 4, 1, 5, 7))] <- 1
  adjacency + t(adjacency)
}

expect_exact_gradients <- function(block, hypers) {
  prior <- engine_prior(block, hypers)
  for (k in seq_along(hypers)) {
    step <- replace(0 * hypers, k, 1e-5)
    up <- engine_prior(block, hypers + step)
    down <- engine_prior(block, hypers - step)
    slope <- (up$log_normaliser - down$log_normaliser) / 2e-5
    testthat::expect_equal(prior$gradient[k], slope, tolerance = 1e-6)
    slopes <- (up$precision$x - down$precision$x) / 2e-5
    testthat::expect_equal(prior$derivatives[[k]]$x, slopes, tolerance = 1e-6)
  }
}

# The null vectors are a basis of the null space, and the constraints are independent.
expect_sound_subspace <- function(block, hypers = hyper_starts(block)) {
  prior <- engine_prior(block, hypers)
  precision <- sparse_to_dense(prior$precision, TRUE)
  null <- sparse_to_dense(prior$null)
  testthat::expect_lt(max(0, abs(null %*% precision)), 1e-9)
  testthat::expect_equal(qr(t(null))$rank, nrow(null))
  testthat::expect_equal(nrow(null), sum(diag(dense_prior(precision)$flat)))
  testthat::expect_equal(qr(t(sparse_to_dense(prior$constraints)))$rank, prior$constraints$dim[1])
}

# The truth is within 3.5 posterior sds, and those are small enough for that to mean something.
expect_hypers_near <- function(fit, truth) {
  rows <- tidy(fit, "hyper")
  testthat::expect_equal(nrow(rows), length(truth))
  testthat::expect_lt(max(abs(rows$estimate - truth) / rows$std.error), 3.5)
  testthat::expect_lt(max(rows$std.error / pmax(abs(truth), 0.5)), 0.25)
}

# The covariance of an intrinsic structure, scaled.
unit_covariance <- function(structure) {
  covariance <- dense_prior(structure)$covariance
  covariance / exp(mean(log(diag(covariance))))
}

settled_blocks <- function(calls, data, fixed, env = parent.frame()) {
  blocks <- lapply(calls, block_of, data, env)
  identify_blocks(blocks, lapply(blocks, `[[`, "design"), model.matrix(fixed, data))
}

mixing_hyper <- function(prior = NULL) {
  block_of(bquote(bym2(r, graph = small_adjacency(), phi = .(prior))), list(r = 1:8))$hypers[[2]]
}
