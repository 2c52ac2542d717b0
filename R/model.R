# The model that a fit stores: `responses` (frame.R, each with its `fixed` effects), the `blocks` of the
# latent terms, and all `hypers` under their reported names. engine_model() turns it into numbers.
build_model <- function(observations, control) {
  responses <- lapply(seq_along(observations), function(r) {
    read_response(observations[[r]], names(observations)[r], r)
  })
  names(responses) <- names(observations)
  model <- list(responses = responses, terms = list(), hypers = list())
  for (r in seq_along(responses)) model <- add_formula_terms(model, r)
  model <- resolve_shared(model)
  model$responses <- lapply(lapply(model$responses, bind_rows_in_use), bind_fixed, control)
  for (r in seq_along(responses)) model <- add_expansion_terms(model, r)
  model <- place_fixed(locate_coefficients(model))
  model$blocks <- lapply(seq_along(model$terms), build_block, model)
  model <- add_hypers(constrain_blocks(model))
  model$terms <- NULL
  model$responses <- lapply(model$responses, detach_scope)
  model
}

# The model as a fit stores it. Its model matrices would take as much room as the data.
without_matrices <- function(model) {
  for (r in seq_along(model$responses)) model$responses[[r]]$parts[[1L]]$matrix <- NULL
  model
}

# Registers a latent term as response r's, with the part that uses it.
add_term <- function(model, r, term, part, slot) {
  if (part$label %in% names(model$terms)) {
    abort(
      "Two terms have the label `", part$label, "`. ",
      "Tell them apart with `name`, as in `iid(g, name = \"a\")`."
    )
  }
  part$source <- length(model$terms) + 1L
  model$terms[[part$label]] <- list(term = term, owner = r, part = part)
  model$responses[[r]][[slot]] <- c(model$responses[[r]][[slot]], list(part))
  model
}

# In a joint model a term that the user named keeps its name, and the others take the response's first.
add_formula_terms <- function(model, r) {
  response <- model$responses[[r]]
  for (term in response$latent) {
    part <- new_part("block", term[["name"]] %||% paste0(response$prefix, term$label), NA, term$variables)
    part <- learn_part(part, response$observation$data, response$scope, response$size)
    model <- add_term(model, r, term, part, "parts")
  }
  model$responses[[r]]$latent <- NULL
  model
}

# A family that splits rows (Cox) brings terms of its own, which only its likelihood's rows have.
add_expansion_terms <- function(model, r) {
  expansion <- model$responses[[r]]$observed$expansion
  if (is.null(expansion)) return(model)
  for (k in seq_along(expansion$terms)) {
    term <- expansion$terms[[k]]
    label <- paste0(model$responses[[r]]$prefix, term$label)
    part <- new_part("block", label, NA, term$variables, expansion$values[[k]])
    model <- add_term(model, r, term, part, "expansion_parts")
  }
  model$responses[[r]]$observed$expansion[c("terms", "values")] <- NULL
  model
}

# Numbers the fixed effects' nodes. The first `dense_nodes` go to the engine as a dense matrix, which has
# no multiplier, so coefficients that are shared come after them, with the mostly-zero columns.
place_fixed <- function(model) {
  borrowed <- unlist(lapply(model$responses, function(response) {
    lapply(response$parts[-1L], function(part) if (part$kind != "block") part$source)
  }))
  dense <- vapply(model$responses, function(response) length(response$fixed$whitened), 0L)
  dense[borrowed] <- 0L
  model$dense_nodes <- model$fixed_nodes <- sum(dense)
  for (r in seq_along(dense)) {
    rest <- length(model$responses[[r]]$fixed$names) - dense[[r]]
    nodes <- c(sum(dense[seq_len(r - 1L)]) + seq_len(dense[[r]]), model$fixed_nodes + seq_len(rest))
    model$responses[[r]]$fixed$nodes <- nodes
    model$fixed_nodes <- model$fixed_nodes + rest
  }
  model
}

# A term's nodes cover the values of every part that uses it.
build_block <- function(k, model) {
  entry <- model$terms[[k]]
  owner <- model$responses[[entry$owner]]
  parts <- lapply(c(list(owner), model$responses[-entry$owner]), function(r) c(r$parts, r$expansion_parts))
  uses <- Filter(function(part) part$kind == "block" && part$source == k, unlist(parts, recursive = FALSE))
  values <- if (length(uses) == 1L) uses[[1L]]$values else pool_values(uses)
  label <- names(model$terms)[k]
  build_term(entry$term, values, list(scale = owner$observed$scale, env = owner$scope, label = label))
}

constrain_blocks <- function(model) {
  intrinsic <- which(vapply(model$blocks, function(block) length(intrinsic_roles(block)) > 0L, NA))
  if (length(intrinsic) == 0L) return(model)
  thin <- replace(model, "responses", list(lapply(model$responses, with_spanning_expansion)))
  design <- likelihood_design(thin, intrinsic)
  model$blocks <- identify_blocks(model$blocks, block_columns(design, thin), fixed_columns(design, thin))
  model
}

# Hyperparameters are in the order: shared scales, latent terms, families.
add_hypers <- function(model) {
  add <- function(hypers, owner) {
    index <- length(model$hypers) + seq_along(hypers)
    model$hypers[index] <<- lapply(hypers, function(hyper) {
      hyper$term <- paste0(owner, ".", hyper$name)
      hyper
    })
    index
  }
  for (k in seq_along(model$blocks)) {
    index <- add(model$blocks[[k]]$hypers, model$blocks[[k]]$label)
    model$blocks[[k]]$hyper_index <- index
  }
  for (r in seq_along(model$responses)) {
    response <- model$responses[[r]]
    index <- add(response$observed$hypers, paste0(response$prefix, response$observation$family$name))
    model$responses[[r]]$hyper_index <- index
  }
  model
}

# The number of nodes before each block, and last the total.
node_offsets <- function(model) {
  cumsum(c(model$fixed_nodes, vapply(model$blocks, function(block) as.integer(block$size), 0L)))
}

block_labels <- function(blocks) vapply(blocks, `[[`, "", "label")

# The response that a `response` argument names.
choose_response <- function(model, response) {
  if (is.null(response) && length(model$responses) == 1L) return(model$responses[[1L]])
  if (is.null(names(model$responses))) abort("`response` is only for fits with several responses.")
  check_option(response, "response", names(model$responses))
  model$responses[[response]]
}

# A list of the named response, or of all.
chosen_responses <- function(fit, response) {
  check_fit(fit)
  if (is.null(response)) fit$model$responses else list(choose_response(fit$model, response))
}

# f of the chosen or only response, else of each.
by_response <- function(fit, response, f) {
  check_fit(fit)
  responses <- fit$model$responses
  if (is.null(response) && length(responses) > 1L) return(lapply(responses, f))
  f(choose_response(fit$model, response))
}
