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
  if (is.null(report$matrix)) diag(block$size)[report$nodes, , drop = FALSE] else sparse_to_dense(report$matrix)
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
