# Hamiltonian Monte Carlo with a dense mass matrix, on many chains at once: one chain a column.
# A model has `start`, `is_hyper`, and the functions `log_density(q)`, `gradient(q)` and `report(q)`.

# Each chain draws its own step size, so that narrow parts of a funnel are entered and left.
transition <- function(model, state, metric, step) {
  q <- state$q
  size <- rep(step * exp(runif(ncol(q), -0.9, 0.3)), each = nrow(q))
  p <- backsolve(metric$root, matrix(rnorm(length(q)), nrow(q)))
  kinetic <- function(p) colSums((metric$root %*% p)^2) / 2
  before <- state$log_density - kinetic(p)
  gradient <- state$gradient
  for (leap in seq_len(ceiling(runif(1, 0.4, 1) * min(4 / step, 80)))) {
    p <- p + (if (leap == 1) size / 2 else size) * gradient
    q <- q + size * (metric$covariance %*% p)
    gradient <- model$gradient(q)
  }
  log_density <- model$log_density(q)
  gain <- log_density - kinetic(p + size / 2 * gradient) - before
  gain[!is.finite(gain)] <- -Inf
  moved <- log(runif(ncol(q))) < gain
  state$q[, moved] <- q[, moved]
  state$gradient[, moved] <- gradient[, moved]
  state$log_density[moved] <- log_density[moved]
  state$acceptance <- mean(exp(pmin(gain, 0)))
  state
}

new_metric <- function(covariance) list(covariance = covariance, root = chol(covariance))

# The Gaussian approximation at the starting hyperparameters, which are given a small variance.
first_guess <- function(model) {
  latent <- which(!model$is_hyper)
  at <- function(x) matrix(replace(model$start, latent, x))
  mode <- at(optim(
    model$start[latent], function(x) -model$log_density(at(x)), function(x) -model$gradient(at(x))[latent],
    method = "BFGS", control = list(maxit = 500)
  )$par)
  hessian <- (c(model$gradient(mode)) - model$gradient(c(mode) + diag(1e-5, length(mode)))) / 1e-5
  covariance <- diag(0.01, length(mode))
  covariance[latent, latent] <- solve((hessian + t(hessian))[latent, latent] / 2)
  list(mode = c(mode), metric = new_metric(covariance))
}

warm_up <- function(model, chains) {
  guess <- first_guess(model)
  metric <- guess$metric
  size <- length(guess$mode)
  q <- guess$mode + crossprod(metric$root, matrix(rnorm(size * chains), size)) / 2
  state <- list(q = q, log_density = model$log_density(q), gradient = model$gradient(q))
  step <- 0.15
  for (window in c(20, 30, 50, 30)) {
    draws <- vector("list", window)
    for (i in seq_len(window)) {
      state <- transition(model, state, metric, step)
      step <- step * exp(state$acceptance - 0.85)
      draws[[i]] <- state$q
    }
    kept <- t(do.call(cbind, draws[-(1:5)]))
    trust <- nrow(kept) / (nrow(kept) + 5 * size)
    centred <- scale(kept, scale = FALSE)
    metric <- new_metric(trust * crossprod(centred) / nrow(kept) + (1 - trust) * metric$covariance)
  }
  list(state = state, metric = metric, step = step)
}

# The chains are independent, so the spread of their averages gives the Monte Carlo errors.
chain_error <- function(x, chains) sd(rowMeans(matrix(x, chains))) / sqrt(chains)

summarise_draws <- function(x, chains) {
  p <- c(0.025, 0.975)
  limits <- quantile(x, p, names = FALSE)
  blur <- vapply(limits, function(limit) chain_error(x <= limit, chains), 0)
  around <- quantile(x, pmin(pmax(c(p - blur, p + blur), 0), 1), names = FALSE)
  c(
    mean = mean(x), sd = sd(x), q025 = limits[1], q975 = limits[2],
    mcse_mean = chain_error(x, chains), mcse_sd = chain_error((x - mean(x))^2, chains) / (2 * sd(x)),
    mcse_q025 = (around[3] - around[1]) / 2, mcse_q975 = (around[4] - around[2]) / 2
  )
}

# Runs until every reported mean has the effective size asked for, or for `most` iterations of each chain.
sample_posterior <- function(model, effective_size, chains = 48, batch = 100, most = 3000) {
  tuned <- warm_up(model, chains)
  state <- tuned$state
  draws <- list()
  sums <- squares <- 0
  repeat {
    for (i in seq_len(batch)) {
      state <- transition(model, state, tuned$metric, tuned$step)
      reported <- model$report(state$q)
      draws[[length(draws) + 1]] <- t(reported)
      sums <- sums + reported
      squares <- squares + rowMeans(reported^2)
    }
    n <- length(draws)
    sizes <- chains * (squares / n - rowMeans(sums / n)^2) / apply(sums / n, 1, var)
    if (min(sizes) >= effective_size || n >= most) break
  }
  message(sprintf("%d draws, step %.3f, least effective size %.0f", n * chains, tuned$step, min(sizes)))
  t(apply(do.call(rbind, draws), 2, summarise_draws, chains))
}
