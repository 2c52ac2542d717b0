# The model in the engine's form. Its design has the rows that design_layout() lists.
engine_model <- function(model) {
  layout <- design_layout(model)
  designs <- lapply(model$responses, function(response) {
    list(
      predictor_design(model, response$parts, length(response$rows)),
      if (!is.null(response$observed$expansion)) expanded_design(model, response),
      coefficient_design(model, response$fixed)
    )
  })
  designs <- c(unlist(designs, recursive = FALSE), report_designs(model, which(lengths(layout$blocks) > 0L)))
  list(
    hypers = lapply(model$hypers, hyper_task),
    components = engine_components(model),
    design = stack_designs(designs[lengths(designs) > 0L], model),
    likelihoods = lapply(seq_along(model$responses), function(r) {
      likelihood_task(model$responses[[r]], layout$responses[[r]])
    }),
    key_rows = unlist(lapply(layout$responses, `[[`, "coefficients"), use.names = FALSE)
  )
}

engine_components <- function(model) {
  c(fixed_component(model), lapply(model$blocks, function(block) block_component(block, block$hyper_index)))
}

# Which design rows stand for what. For each response: the `predictors` of its rows in use, its `expanded`
# rows and its `coefficients`. For each block, the reported quantities that are not nodes.
design_layout <- function(model) {
  rows <- 0L
  claim <- function(count) {
    rows <<- rows + count
    if (count > 0L) (rows - count + 1L):rows else integer()
  }
  responses <- lapply(model$responses, function(response) {
    list(
      predictors = claim(length(response$rows)), expanded = claim(length(response$observed$expansion$row)),
      coefficients = claim(length(response$fixed$names))
    )
  })
  blocks <- lapply(model$blocks, function(block) {
    claim(if (has_basis(block$sides)) as.integer(reported_size(block$sides)) else 0L)
  })
  list(responses = responses, blocks = blocks)
}

response_layout <- function(model, response) design_layout(model)$responses[[response$name %||% 1L]]

# The designs of the reported quantities of the blocks at `chosen`.
report_designs <- function(model, chosen = seq_along(model$blocks)) {
  offsets <- node_offsets(model)
  lapply(chosen, function(k) {
    report <- block_report(model$blocks[[k]])
    report <- report$matrix %||% sparse_indicator(report$nodes, model$blocks[[k]]$size)
    new_design(report$dim[1L], sparse = list(new_piece(report, offsets[k])))
  })
}

fixed_component <- function(model) {
  size <- model$fixed_nodes
  if (size == 0L) return(list())
  mean <- sd <- numeric(size)
  for (response in model$responses) {
    mean[response$fixed$nodes] <- response$fixed$mean
    sd[response$fixed$nodes] <- response$fixed$sd
  }
  list(constant_component(sparse_diagonal(size, 1 / sd^2), mean))
}

likelihood_task <- function(response, layout) {
  likelihood <- likelihood_rows(response)
  rows <- if (is.null(response$observed$expansion)) layout$predictors else layout$expanded
  list(
    family = response$observed$task, hypers = response$hyper_index, response = unname(likelihood$columns),
    rows = rows[likelihood$rows], offset = likelihood$offset, weights = likelihood$weights
  )
}

# What the engine needs to rebuild the fit's integration points, for a design of further `rows`.
revisit_task <- function(fit, model, rows) {
  list(
    model = engine_model(model), control = fit$control["max_bytes"], design = fit$posterior$design,
    rows = rows
  )
}

# Runs an engine task that goes back to the fit's integration points.
revisit_fit <- function(fit, name, ...) {
  run_on_model(fit$model, name, c(revisit_task(fit, fit$model, NULL), list(...)), fit$control)
}
