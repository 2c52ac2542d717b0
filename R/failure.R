# The engine's failures, in the words of the user's model.

# Runs an engine task, and words a failure at a node in the model's terms.
run_on_model <- function(model, name, task, control) {
  withCallingHandlers(
    engine(name, task, control$threads, control$progress),
    lapwing_error_improper = function(e) blame_hyper(model$hypers[[e$node]]$term),
    lapwing_error_numerical = explain_failure,
    lapwing_error = function(e) if (length(e$node)) blame_term(e, node_owner(model, e$node), control)
  )
}

explain_failure <- function(error) {
  abort(
    "The computation failed: ", conditionMessage(error), ". Look for extreme offsets, weights or fixed ",
    "hyperparameters, and for responses that are all zero or that the model can fit exactly. ",
    "More informative priors often help.",
    class = "numerical"
  )
}

blame_hyper <- function(term) {
  abort(
    "The posterior is improper: its density keeps rising as ", backtick(term), " runs to the end of its ",
    "range. This happens when the model can fit the response exactly, as it can a constant one. Fix that ",
    "hyperparameter at a number, or give it a prior that rules out the extreme, such as `prior_lognormal()`.",
    class = "improper", fields = list(term = term)
  )
}

blame_term <- function(error, owner, control) {
  fields <- list(term = owner, bytes = error$bytes)
  if (inherits(error, "lapwing_error_too_large")) {
    remedy <- if (owner == "the rows") "Use fewer rows or threads" else "Give it fewer nodes"
    abort_too_large(error$bytes, control, owner, remedy, fields)
  }
  abort(
    "The posterior is improper or numerically singular in ", owner, ". Remove a term that duplicates it, ",
    "give it `constraint = \"sum\"`, use a more informative prior, or fix its hyperparameters at ",
    "less extreme values.",
    class = "singular", fields = fields
  )
}

node_owner <- function(model, node) {
  k <- findInterval(node - 1L, node_offsets(model))
  if (k == 0L) return("the fixed effects")
  if (k > length(model$blocks)) return("the rows")
  paste("the term", backtick(model$blocks[[k]]$label))
}
