# A formula is evaluated in a scope: an empty child of its environment. Once the model is built, the
# scope takes copies of what the formula mentions and lets go of its parent, so that a saved fit has
# what it needs and nothing else of the caller's.
new_scope <- function(observation) {
  parent <- environment(observation$formula) %||% observation$caller
  scope <- new.env(parent = parent)
  # Priors inside a formula need no library(lapwing), just as terms do not.
  names <- all.names(observation$formula)
  for (name in names[startsWith(names, "prior_")]) {
    if (!exists(name, parent) && exists(name, topenv())) scope[[name]] <- get(name, topenv())
  }
  scope
}

detach_scope <- function(response) {
  observation <- response$observation
  scope <- response$scope
  columns <- names(observation$data)
  variables <- c(
    observation$formula[[2L]], response$offsets, observation$family$variables,
    unlist(lapply(response$parts, `[[`, "variables"), use.names = FALSE)
  )
  rows <- c(observation$weights, observation$subset)
  capture(free_names(rows, columns), observation$caller, scope)
  capture(c(free_names(variables, columns), setting_names(response$calls)), parent.env(scope), scope)
  parent.env(scope) <- globalenv()
  environment(observation$formula) <- observation$caller <- scope
  response$observation <- observation
  response$calls <- NULL
  response
}

free_names <- function(expressions, columns) {
  expressions <- as.expression(expressions)
  variables <- all.vars(expressions)
  names <- all.names(expressions, unique = TRUE)
  names[!names %in% variables[variables %in% columns]]
}

# The variables in arguments such as `graph = g`, which update() evaluates again, and all that a function
# written there uses, since the scope is its environment.
setting_names <- function(calls) {
  unlist(lapply(calls, function(call) {
    if (!is.call(call) || is.null(names(call))) return()
    settings <- as.expression(as.list(call)[!names(call) %in% c("", "by", "effects", "group")])
    names <- all.names(settings, unique = TRUE)
    c(if ("function" %in% names) names else all.vars(settings), setting_names(list(call[["group"]])))
  }))
}

capture <- function(names, from, scope, enclosing = character()) {
  for (name in names) {
    value <- mget(name, from, ifnotfound = list(NULL), inherits = TRUE)
    if (identical(value[[1L]], quote(expr = )) || identical(value[[1L]], baseenv()[[name]])) next # nolint
    scope[[name]] <- detach_function(value[[1L]], scope, c(name, enclosing))
  }
  scope
}

# A user's function with copies of what it mentions in place of its environment. Anything else is unchanged.
detach_function <- function(f, parent = globalenv(), enclosing = character()) {
  if (typeof(f) != "closure" || isNamespace(environment(f))) return(f)
  mentioned <- all.names(as.expression(c(body(f), formals(f))))
  used <- setdiff(mentioned, c(names(formals(f)), enclosing, ""))
  environment(f) <- capture(used, environment(f), new.env(parent = parent), enclosing)
  f
}
