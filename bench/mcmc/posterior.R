# Joins fixed effects, terms and a likelihood from densities.R into a model for sampler.R.
# The state holds the coefficients, then each term's z, then every hyperparameter.

posterior <- function(fixed, data, family, ..., prior_sd = 10, offset = 0) {
  x <- model.matrix(fixed, data)
  terms <- list(...)
  owners <- c(terms, list(family))
  hypers <- do.call(c, lapply(owners, `[[`, "hypers"))
  sizes <- c(ncol(x), vapply(terms, `[[`, 0, "size"), lengths(lapply(owners, `[[`, "hypers")))
  places <- split(seq_len(sum(sizes)), factor(rep(seq_along(sizes), sizes), seq_along(sizes)))
  hyper_places <- tail(places, length(owners))
  hyper_rows <- unlist(hyper_places)
  slopes <- lapply(c("eta", names(family$hypers)), function(name) D(family$log_density, name))

  values <- function(q, k, nudged = 0) {
    own <- owners[[k]]$hypers
    Map(function(hyper, j) hyper$value(q[hyper_places[[k]][j], ] + 1e-6 * (j == nudged)), own, seq_along(own))
  }
  expand <- function(q) {
    beta <- q[places[[1]], , drop = FALSE]
    z <- lapply(places[seq_along(terms) + 1], function(rows) q[rows, , drop = FALSE])
    h <- lapply(seq_along(owners), values, q = q)
    u <- lapply(seq_along(terms), function(k) terms[[k]]$effects(z[[k]], h[[k]]))
    eta <- x %*% beta + offset
    for (k in seq_along(terms)) eta <- eta + terms[[k]]$design(u[[k]])
    scope <- c(list(eta = eta), family$data, lapply(h[[length(h)]], rep, each = nrow(x)))
    list(beta = beta, z = z, h = h, u = u, scope = scope)
  }
  spread <- function(k, h) if (is.null(terms[[k]]$spread)) 1 else terms[[k]]$spread(h)
  z_prior <- function(k, z, h) -colSums(z^2) / (2 * spread(k, h)^2) - nrow(z) * log(spread(k, h))
  hyper_priors <- function(q) do.call(rbind, Map(function(h, row) h$log_prior(q[row, ]), hypers, hyper_rows))

  log_density <- function(q) {
    at <- expand(q)
    total <- colSums(eval(family$log_density, at$scope)) - colSums((at$beta / prior_sd)^2) / 2
    for (k in seq_along(terms)) total <- total + z_prior(k, at$z[[k]], at$h[[k]])
    if (length(hypers)) total + colSums(hyper_priors(q)) else total
  }
  gradient <- function(q) {
    at <- expand(q)
    score <- eval(slopes[[1]], at$scope)
    out <- q
    out[places[[1]], ] <- crossprod(x, score) - at$beta / prior_sd^2
    if (length(hypers)) out[hyper_rows, ] <- (hyper_priors(q + 1e-6) - hyper_priors(q)) / 1e-6
    for (k in seq_along(owners)) {
      h <- at$h[[k]]
      is_term <- k <= length(terms)
      if (is_term) {
        z <- at$z[[k]]
        g <- terms[[k]]$gather(score)
        out[places[[k + 1]], ] <- terms[[k]]$pull(g, h) - by_chain(z, rep_len(spread(k, h)^-2, ncol(z)))
      }
      for (j in seq_along(h)) {
        moved <- values(q, k, j)
        change <- if (is_term) {
          colSums(g * (terms[[k]]$effects(z, moved) - at$u[[k]])) + z_prior(k, z, moved) - z_prior(k, z, h)
        } else {
          colSums(eval(slopes[[j + 1]], at$scope)) * (moved[[j]] - h[[j]])
        }
        out[hyper_places[[k]][j], ] <- out[hyper_places[[k]][j], ] + change / 1e-6
      }
    }
    out
  }
  start <- c(numeric(sum(sizes) - length(hypers)), vapply(hypers, `[[`, 0, "start"))
  distinct <- which(!duplicated(round(expand(matrix(sin(seq_along(start))))$scope$eta[, 1] - offset, 10)))
  report <- function(q) {
    at <- expand(q)
    unname(do.call(rbind, c(list(at$beta), do.call(c, at$h), at$u, list(at$scope$eta[distinct, ]))))
  }
  list(
    start = unname(start), is_hyper = seq_along(start) %in% hyper_rows, log_density = log_density,
    gradient = gradient, report = report, rows = reported_rows(colnames(x), terms, family, distinct)
  )
}

# The names that tidy() gives to what `report` returns.
reported_rows <- function(coefficients, terms, family, predictors) {
  hyper_rows <- function(owner, label) {
    if (!length(owner$hypers)) return(NULL)
    names <- if (is.null(owner$hyper_names)) names(owner$hypers) else owner$hyper_names
    level <- if (is.null(owner$hyper_levels)) NA else owner$hyper_levels
    data.frame(effect = "hyper", term = paste0(label, ".", names), level)
  }
  do.call(rbind, c(
    list(data.frame(effect = "fixed", term = coefficients, level = NA)),
    lapply(terms, function(term) hyper_rows(term, term$label)), list(hyper_rows(family, family$name)),
    lapply(terms, function(term) data.frame(effect = "random", term = term$label, level = term$levels)),
    list(data.frame(effect = "predictor", term = "eta", level = predictors))
  ))
}
