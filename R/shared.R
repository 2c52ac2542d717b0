# A shared() of a formula: its `name`, the expressions that replace variables, and its settings.
read_shared <- function(call, scope) {
  call[[1L]] <- quote(shared)
  # Matched by hand, since match.call() would take a column called `n` for `name`.
  arguments <- as.list(call)[-1L]
  labels <- names_or_blank(arguments)
  first <- match("name", labels, match("", labels))
  name <- if (!is.na(first)) tryCatch(eval(arguments[[first]], scope), error = function(e) NULL)
  if (!is.character(name) || length(name) != 1L || is.na(name)) {
    abort("`", deparse1(call), "` must start with a name in quotes, as in `shared(\"field\", x, y)`.")
  }
  names(arguments) <- labels
  is_setting <- labels %in% c("name", "scale", "effect")
  list(
    name = name, variables = arguments[!is_setting & seq_along(labels) != first], call = call,
    scale = eval(arguments[["scale"]], scope) %||% 1, effect = eval(arguments[["effect"]], scope)
  )
}

# Turns each response's shared() into parts, and their scales into hyperparameters.
resolve_shared <- function(model) {
  done <- logical(length(model$responses))
  resolve <- function(r, waiting) {
    response <- model$responses[[r]]
    if (r %in% waiting) abort("The predictor of `", response$name, "` is shared with itself.")
    if (done[r]) return(response$parts)
    labels <- number_repeats(vapply(response$shared, `[[`, "", "name"))
    for (k in seq_along(response$shared)) {
      request <- response$shared[[k]]
      parts <- borrow_parts(request, model, function(source) resolve(source, c(waiting, r)))
      scale <- scale_hyper(request, paste0(response$prefix, labels[k]))
      if (!is.null(scale)) model$hypers[[length(model$hypers) + 1L]] <<- scale
      response$parts <- c(response$parts, lapply(parts, function(part) {
        part$values <- NULL
        part$label <- labels[k]
        if (is.null(scale)) part$factor <- part$factor * request$scale
        if (!is.null(scale)) part$scale <- c(part$scale, length(model$hypers))
        part
      }))
    }
    response$shared <- NULL
    model$responses[[r]] <<- response
    done[r] <<- TRUE
    response$parts
  }
  for (r in seq_along(done)) if (length(model$responses[[r]]$shared)) resolve(r, integer())
  model
}

# "a", "b", "a.2"
number_repeats <- function(names) {
  count <- stats::ave(seq_along(names), names, FUN = seq_along)
  ifelse(count > 1L, paste0(names, ".", count), names)
}

# NULL for a scale that is a number.
scale_hyper <- function(request, label) {
  if (is_number(request$scale)) return(NULL)
  hyper <- new_hyper("scale", request$scale, NULL, -Inf, Inf, owner = deparse1(request$call))
  hyper$term <- paste0(label, ".scale")
  hyper
}

# The parts that a name stands for, with the request's variables in place of their own.
borrow_parts <- function(request, model, predictor_of) {
  name <- request$name
  block <- match(name, names(model$terms))
  source <- match(name, names(model$responses))
  if (!is.na(block) && !is.na(source)) {
    abort("`shared(\"", name, "\")` could mean a term or a response. Rename one of them.")
  }
  if (is.na(block) && !is.null(request$effect)) abort("`effect` in `shared()` is for a term with `effects`.")
  if (!is.na(block)) return(list(borrow_term(request, model$terms[[block]]$part)))
  if (!is.na(source)) return(rename_columns(predictor_of(source), request$variables, request))
  list(borrow_coefficient(request, model))
}

borrow_term <- function(request, part) {
  given <- request$variables
  variables <- part$variables
  indices <- given[!nzchar(names(given))]
  given <- given[nzchar(names(given))]
  own <- names(given) %in% names(variables)
  part <- rename_columns(list(part), given[!own], request)[[1L]]
  if (length(indices) > length(variables)) {
    abort("`", deparse1(request$call), "` has more indices than the term `", request$name, "`.")
  }
  part$variables[seq_along(indices)] <- indices
  part$variables[names(given)[own]] <- given[own]
  part$indices <- which(vapply(part$values[seq_along(indices)], NCOL, 0L) == 1L)
  part$effect <- request$effect
  part
}

rename_columns <- function(parts, replacements, request) {
  if (length(replacements) == 0L) return(parts)
  columns <- all.vars(as.expression(unlist(lapply(parts, `[[`, "variables"))))
  if (!all(names(replacements) %in% columns)) {
    abort(
      "`", deparse1(request$call), "` can only replace, by name, the variables of `", request$name, "`: ",
      enumerate(backtick(columns), 10L), "."
    )
  }
  lapply(parts, function(part) {
    part$variables <- lapply(part$variables, function(e) do.call(substitute, list(e, replacements)))
    part
  })
}

borrow_coefficient <- function(request, model) {
  name <- request$name
  prefixes <- vapply(model$responses, function(response) response$prefix %||% "", "")
  owners <- which(startsWith(name, prefixes) & nzchar(prefixes))
  if (length(owners) == 0L) {
    abort(
      "`shared()` finds no term, response or coefficient called \"", name, "\". ",
      "Give the term that name, as in `iid(g, name = \"", name, "\")`."
    )
  }
  source <- owners[[which.max(nchar(prefixes[owners]))]]
  coefficient <- substring(name, nchar(prefixes[source]) + 1L)
  own <- c(list("(Intercept)" = 1), model$responses[[source]]$parts[[1L]]$variables)[[coefficient]]
  variables <- if (length(request$variables)) request$variables else c(own)
  if (length(variables) != 1L) {
    abort("`shared(\"", name, "\", x)` must name a coefficient, and the one covariate that it multiplies.")
  }
  c(new_part("coefficient", name, source, as.list(variables)), coefficient = coefficient)
}

# Coefficients have names only once the fixed effects are built.
locate_coefficients <- function(model) {
  for (r in seq_along(model$responses)) {
    for (k in seq_along(model$responses[[r]]$parts)) {
      part <- model$responses[[r]]$parts[[k]]
      if (part$kind != "coefficient") next
      owner <- model$responses[[part$source]]
      column <- match(part$coefficient, owner$fixed$names)
      if (is.na(column)) {
        known <- enumerate(backtick(coefficient_names(owner)), 20L)
        abort("`shared()` finds no coefficient `", owner$prefix, part$coefficient, "` among ", known, ".")
      }
      model$responses[[r]]$parts[[k]]$column <- column
    }
  }
  model
}
