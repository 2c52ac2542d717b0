# Splits a formula's right side into `fixed` (a terms object), `offsets` (expressions), `latent`
# (lgm_terms) and `shared` (requests). `calls` are the summands of the last three.
parse_formula <- function(observation, scope) {
  response <- observation$formula[[2L]]
  rhs <- observation$formula[[3L]]
  if (own_call_name(rhs) %in% c("|", "||")) {
    abort("A random effect needs its parentheses, as in `y ~ x + (1 | g)`.")
  }
  found <- list(offsets = list(), latent = list(), shared = list(), calls = list())
  fixed <- strip_summands(rhs, scope, function(kind, items, call) {
    found[[kind]] <<- c(found[[kind]], items)
    found$calls <<- c(found$calls, call)
    NULL
  })
  if ("." %in% all.vars(fixed)) {
    variables <- lapply(c(found$latent, found$shared, list(observation$family)), `[[`, "variables")
    taken <- c(response, observation$weights, found$offsets, unlist(variables))
    fixed <- expand_dot(fixed, observation$data, taken)
  }
  found$fixed <- fixed_terms(fixed %||% 1)
  if (any(vapply(formula_variables(found$fixed), identical, NA, response))) {
    abort("The response `", deparse1(response), "` is also on the right of the formula. Remove it there.")
  }
  found
}

# The sum `e` without the summands that are not fixed effects, which go to `keep()`. NULL if none is left.
strip_summands <- function(e, scope, keep) {
  if (!is.call(e)) return(e)
  head <- call_name(e)
  if (head %in% c("+", "-") && length(e) == 3L) {
    left <- strip_summands(e[[2L]], scope, keep)
    right <- if (head == "+") strip_summands(e[[3L]], scope, keep) else check_fixed(e[[3L]], e, scope)
    return(if (is.null(right)) left else as.call(c(e[[1L]], left, right)))
  }
  if (is_term_call(e)) return(keep("latent", term_from_call(e, scope), e))
  switch(head,
    offset = if (length(e) == 2L) keep("offsets", e[[2L]], e) else abort("`offset()` takes one argument."),
    shared = keep("shared", list(read_shared(e, scope)), e),
    "(" = strip_summands(e[[2L]], scope, keep),
    check_fixed(e, e, scope)
  )
}

# The name of the function that a call calls, without its package.
call_name <- function(call) {
  head <- call[[1L]]
  if (is.call(head) && identical(head[[1L]], quote(`::`))) head <- head[[3L]]
  if (is.name(head)) as.character(head) else ""
}

# Refuses what can only be a summand of its own, inside the fixed term `whole`.
check_fixed <- function(e, whole, scope) {
  if (!is.call(e)) return(e)
  head <- call_name(e)
  if (head %in% c("+", "-", "*", ":", "/", "^", "%in%", "(")) {
    for (operand in as.list(e)[-1L]) check_fixed(operand, whole, scope)
  } else if (head %in% c("offset", "shared", "|", "||") || is_term_call(e)) {
    abort(
      "`", deparse1(e), "` must be added to the formula by itself, not as part of `", deparse1(whole), "`. ",
      "To let a latent term vary with a covariate, use `by`, as in `rw2(t, by = x)`."
    )
  } else if (head %in% c("f", "s", "te", "ti", "t2")) {
    reject_foreign_term(e, head, scope)
  } else if (head %in% names(survival_specials) && is_foreign(e, head, scope)) {
    abort("`", deparse1(e), "` is the survival package's notation. Use `", survival_specials[[head]], "`.")
  }
  e
}

# These would evaluate without complaint, and be fitted as ordinary covariates.
survival_specials <- c(
  strata = "family_cox(strata = g)", cluster = "(1 | g)", frailty = "(1 | g)", frailty.gaussian = "(1 | g)",
  frailty.gamma = "(1 | g)", pspline = "rw2(x)", tt = "Surv(start, stop, status)"
)

# A function of the user's with the same name as another package's term is an ordinary covariate.
is_foreign <- function(call, head, scope) {
  own <- if (is.name(call[[1L]])) get0(head, scope, mode = "function")
  is.null(own) || environmentName(environment(own)) %in% c("INLA", "mgcv", "brms", "survival")
}

# R-INLA's f() and mgcv's smooths.
reject_foreign_term <- function(call, head, scope) {
  if ((!is_foreign(call, head, scope) && is.null(call[["model"]])) || length(call) < 2L) return()
  abort(
    "`", deparse1(call), "` is ", if (head == "f") "R-INLA" else "mgcv", "'s notation. ",
    "In lapwing each model is a term of its own, such as `", native_form(call, head), "`."
  )
}

native_form <- function(call, head) {
  positional <- as.list(call)[-1L][!nzchar(names_or_blank(call)[-1L])]
  index <- vapply(positional, deparse1, "")
  model <- if (head == "f") call[["model"]] %||% "iid" else if (identical(call[["bs"]], "re")) "iid"
  model <- if (is.character(model)) model else if (length(index) > 1L || head == "f") "matern" else "rw2"
  switch(model,
    matern = paste0("matern(", if (head == "f") "x, y" else toString(index), ", mesh = mesh)"),
    besag = , bym2 = paste0(model, "(", index[1L], ", graph = graph)"),
    bym = paste0("bym2(", index[1L], ", graph = graph)"),
    seasonal = paste0("seasonal(", index[1L], ", period = 12)"),
    rw1 = , rw2 = , ar1 = , iid = , ou = paste0(model, "(", index[1L], ")"),
    paste0("rw2(", index[1L], ")")
  )
}

expand_dot <- function(rhs, data, taken) {
  if (is.null(data)) abort("A `.` in the formula needs `data`.")
  columns <- names(data)[!vapply(data, is.list, NA)]
  if (anyDuplicated(columns) || !all(nzchar(columns))) {
    abort("A `.` in the formula needs each column of `data` to have a name of its own.")
  }
  columns <- setdiff(columns, unlist(lapply(taken, all.vars)))
  sum <- if (length(columns)) Reduce(function(a, b) call("+", a, b), lapply(columns, as.name)) else 1
  do.call(substitute, list(rhs, list(. = call("(", sum))))
}

fixed_terms <- function(rhs) {
  formula <- call("~", rhs)
  attributes(formula) <- list(class = "formula", .Environment = baseenv())
  withCallingHandlers(
    stats::terms.formula(formula),
    error = function(e) abort("`", deparse1(rhs), "` is not a valid formula: ", conditionMessage(e))
  )
}

# The name that model.matrix() knows an expression by.
expression_name <- function(e) if (is.name(e)) as.character(e) else deparse1(e)

# The expressions that a terms object reads.
formula_variables <- function(terms) as.list(attr(terms, "variables"))[-1L]
