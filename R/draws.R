#' Joint draws of a fit's quantities
#'
#' Independent draws from the joint posterior of the coefficients, the hyperparameters and the latent terms,
#' or from their prior. [set.seed()] repeats them, whatever the number of threads.
#'
#' The hyperparameters follow their marginals, and each draw of them is paired with a nearby integration
#' point. There the latent field is \eqn{\mu + d + \Sigma A^\top (\kappa (e^2 - v) / 6)}{mu + d + Sigma
#' A'(kappa (e^2 - v) / 6)}: \eqn{\mu} is its corrected mean, \eqn{d \sim N(0, \Sigma)}{d ~ N(0, Sigma)} a
#' deviation that meets the constraints, \eqn{e = A d} the change in the predictors, \eqn{v} their variances
#' and \eqn{\kappa} the third derivatives of their log-likelihoods. The last term gives every linear
#' combination its skewness. A small field that the fit integrated directly is resampled by importance.
#'
#' The pairing is not exact. It weakens the dependence between a latent term and its own hyperparameters, such
#' as that of random effects' spread on their `sd`, by about a fifth where there is one hyperparameter.
#'
#' A flat prior cannot be drawn from, so in prior draws such directions, as the slope of an `rw2()`, are 0.
#' @param fit A fit from [lgm()].
#' @param ndraws The number of draws.
#' @param effects Any of `"fixed"`, `"hyper"` and `"random"`.
#' @param prior Whether to draw from the prior.
#' @return A matrix with a row for each draw and a column for each row of [tidy.lgm_fit()], named `term` or
#'   `term[level]`. `posterior::as_draws_df()` and its kin give the same in their formats.
#' @seealso [posterior_predict()], [lgm_derive()]
#' @examples
#' fit <- lgm(weight ~ Time + (1 | Chick), ChickWeight)
#' draws <- lgm_draws(fit, effects = c("fixed", "hyper"))
#' cor(draws)
#' @export
lgm_draws <- function(fit, ndraws = 1000, effects = c("fixed", "hyper", "random"), prior = FALSE) {
  do.call(cbind, lapply(draw_effects(fit, ndraws, effects, prior), function(effect) {
    structure(effect$draws, dimnames = list(NULL, row_labels(effect)))
  }))
}

# For each kind of effect, its quantities with their `draws`.
draw_effects <- function(fit, ndraws, effects, prior) {
  check_fit(fit)
  check_option(effects, "effects", c("fixed", "hyper", "random"), several = TRUE)
  model <- fit$model
  plan <- plan_draws(fit, ndraws, prior)
  latent <- latent_quantities(fit, effects)
  draws <- if (latent$design$rows > 0L) run_draws(fit, model, plan, latent$design) else matrix(0, ndraws, 0L)
  lapply(unique(effects), function(effect) {
    if (effect == "hyper") return(hyper_draws(fit, plan))
    at <- latent$effect == effect
    list(
      term = latent$term[at], level = latent$level[at],
      draws = if (all(at)) draws else draws[, at, drop = FALSE]
    )
  })
}

# The `effect`, `term` and `level` of the fixed and random quantities among `effects`, with their `design`.
latent_quantities <- function(fit, effects) {
  model <- fit$model
  layout <- design_layout(model)
  tables <- list(new_quantities("fixed", character(), character()))
  designs <- list()
  if ("fixed" %in% effects) {
    tables <- c(tables, list(fixed_quantities(fit, layout)))
    designs <- c(designs, lapply(model$responses, function(response) {
      coefficient_design(model, response$fixed)
    }))
  }
  if ("random" %in% effects) {
    tables <- c(tables, list(random_quantities(fit, layout)))
    designs <- c(designs, report_designs(model))
  }
  c(stack_tables(tables), list(design = stack_designs(designs, model)))
}

hyper_draws <- function(fit, plan) {
  draws <- t(plan$hypers)
  for (block in fit$model$blocks) {
    derive <- block_derived_hypers(block)
    if (!is.null(derive)) draws[, block$hyper_index] <- derive(draws[, block$hyper_index, drop = FALSE])
  }
  free <- free_hypers(fit)
  hyper_table(fit$model$hypers[free], draws = draws[, free, drop = FALSE])
}

# Draws of a design's rows, one draw to a row. `...` are further fields of the engine's task.
run_draws <- function(fit, model, plan, design, ...) {
  bytes <- 8 * plan$count * (max(node_offsets(model)) + 3 * (list(...)$totals$dim[1L] %||% design$rows))
  check_room(bytes, fit$control, "the draws", "Ask for fewer `ndraws`")
  task_of <- if (is.null(plan$points)) prior_task else revisit_task
  task <- task_of(fit, if (is.null(model$extension)) model else fit$model, design)
  task <- c(task, plan, list(extension = model$extension, ...))
  matrix(run_on_model(model, "draw", task, fit$control), plan$count, byrow = TRUE)
}

prior_task <- function(fit, model, design) {
  model$blocks <- lapply(model$blocks, function(block) {
    block$pins <- sparse_product(block_rows(block, "flat"), sparse_transpose(block_basis(block)))
    block
  })
  task <- revisit_task(fit, model, design)
  task$model <- c(task$model[c("hypers", "components")], list(design = new_design(0L)))
  task[names(task) != "design"]
}

# New nodes are drawn after the fit's own, from their prior given those. So a block that has any goes back to
# its plain nodes, and the model's `extension` gives these in terms of the fit's. A block with constraints on
# two sides has no plain form, and then all nodes are drawn together.
separate_new_nodes <- function(model, fit) {
  is_extended <- diff(node_offsets(model)) != diff(node_offsets(fit$model))
  is_constrained <- function(side) side$structure$constraints$dim[1L] + side$structure$null$dim[1L] > 0L
  is_plain <- function(block) sum(vapply(block$sides, is_constrained, NA)) < 2L
  if (!any(is_extended) || !all(vapply(model$blocks[is_extended], is_plain, NA))) return(model)
  old <- sparse_diagonal(model$fixed_nodes)
  for (k in seq_along(model$blocks)) {
    own <- sparse_diagonal(model$blocks[[k]]$size)
    if (is_extended[k]) {
      sides <- lapply(model$blocks[[k]]$sides, in_own_nodes)
      own <- sparse_product(sparse_transpose(old_node_positions(sides)), block_basis(fit$model$blocks[[k]]))
      model$blocks[[k]][c("sides", "size")] <- list(sides, own$dim[1L])
    }
    old <- sparse_add(sparse_embed(own, old$dim + own$dim, old$dim), old)
  }
  model$extension <- list(components = engine_components(model), old = old)
  model
}
