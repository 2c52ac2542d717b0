#' @importFrom generics glance
#' @export
generics::glance

#' Model criteria
#'
#' `glance()` computes the criteria from the stored fit, with no refit. They concern the rows of the data
#' that have a response, each with its log-likelihood \eqn{l_i} times its weight.
#'
#' | column | meaning |
#' |---|---|
#' | `nobs` | the number of those rows |
#' | `log_marginal_likelihood` | \eqn{\log p(y)}, with every normalising constant |
#' | `effective_parameters` | the posterior mean of \eqn{\mathrm{tr}(\Sigma A^\top W A)}{tr(Sigma A'WA)} |
#' | `dic` | \eqn{-2 \sum_i (2 E[l_i] - \bar l_i)}{-2 sum(2 E[l_i] - lbar_i)}; lower is better |
#' | `waic` | \eqn{-2 \sum_i (\log E[e^{l_i}] - \mathrm{var}[l_i])}{-2 sum(log E[exp(l_i)] - var[l_i])} |
#' | `elpd_loo` | \eqn{\sum_i \log p(y_i \mid y_{-i})}{sum(log p(y_i given the rest))}; higher is better |
#'
#' \eqn{\bar l_i}{lbar_i} is \eqn{l_i} at the posterior means of the predictor and of the family's
#' hyperparameters. Where each row has a latent effect of its own, DIC and WAIC are too optimistic, and
#' `elpd_loo` is the one to use. [lgm_cv()] says how it is computed.
#'
#' In the marginal likelihood, an intrinsic term's flat directions have density 1 in orthonormal
#' coordinates. It depends on the priors far more than the other criteria do.
#'
#' @param x A fit from [lgm()].
#' @param ... Must be empty.
#' @param response With several responses, the name of one, to which `nobs`, `dic`, `waic` and `elpd_loo`
#'   are then restricted. By default they are sums over all.
#' @return A data frame with one row.
#' @seealso [compare()], [augment.lgm_fit()]
#' @examples
#' glance(lgm(y ~ lbase + trt + (1 | subject), MASS::epil, poisson()))
#' @export
glance.lgm_fit <- function(x, ..., response = NULL) {
  reject_dots("glance", ...)
  sums <- rowSums(vapply(chosen_responses(x, response), FUN.VALUE = numeric(3L), function(response) {
    scores <- pointwise_criteria(x, response)
    c(2 * sum(scores$mean) - plug_in_log_likelihood(x, response), sum(elpd_waic(scores)), sum(scores$log_cpo))
  }))
  list2DF(list(
    nobs = nobs(x, response = response), log_marginal_likelihood = x$posterior$log_marginal_likelihood,
    effective_parameters = x$posterior$effective_parameters, dic = -2 * sums[[1L]], waic = -2 * sums[[2L]],
    elpd_loo = sums[[3L]]
  ))
}

elpd_waic <- function(scores) scores$lppd - scores$variance

# The engine's numbers for a response's likelihood rows: it counts those of all responses in turn.
observation_numbers <- function(model, response) {
  counts <- vapply(model$responses, function(response) length(likelihood_rows(response)$rows), 0L)
  position <- if (is.null(response$name)) 1L else match(response$name, names(counts))
  sum(counts[seq_len(position - 1L)]) + seq_len(counts[[position]])
}

# For each likelihood row, the place of its origin among the informative rows.
observation_origins <- function(response) match(likelihood_rows(response)$origin, response$informative)

# The scores of a response's informative rows (see engine/src/criteria/score.rs). A Cox row is a group of
# likelihood rows, and a censored one may have its event at any later time.
pointwise_criteria <- function(fit, response, pit = FALSE) {
  is_split <- !is.null(response$observed$expansion)
  scores <- revisit_fit(
    fit, "criteria", observations = observation_numbers(fit$model, response), pit = pit,
    groups = if (is_split) observation_origins(response)
  )
  if (is_split) scores$up_to[response$observed$y[response$informative] == 0] <- 1
  scores
}

plug_in_log_likelihood <- function(fit, response) {
  likelihood <- likelihood_task(response, response_layout(fit$model, response))
  targets <- fit$posterior$row_targets[likelihood$rows]
  distinct <- unique(targets)
  eta <- target_means(fit, distinct)[match(targets, distinct)]
  parameters <- vapply(response$hyper_index, function(k) {
    fit$posterior$hypers[[k]]$mean %||% fit$model$hypers[[k]]$start
  }, 0)
  observed <- list(task = likelihood$family, columns = likelihood$response)
  densities <- evaluate_family(observed, parameters, eta + (likelihood$offset %||% 0), "log_density")
  sum(densities * (likelihood$weights %||% 1))
}
