# A response's predictor is a sum of parts. Each has a `kind` ("fixed", "block" or "coefficient"), a
# `label`, its `source` (which response's coefficients, or which block), the `variables` that it reads
# from the data, their `values` at the rows in use, and a multiplier: `factor` times the hyperparameters
# at `scale`.
new_part <- function(kind, label, source, variables, values = NULL) {
  list(
    kind = kind, label = label, source = source, variables = variables, values = values,
    factor = 1, scale = integer()
  )
}

# Parses one observe() and evaluates its response and its own fixed effects at all rows.
read_response <- function(observation, name, position) {
  data <- observation$data
  scope <- new_scope(observation)
  parsed <- parse_formula(observation, scope)
  y <- evaluate(observation$formula[[2L]], data, scope, if (is.data.frame(data)) nrow(data))
  variables <- as.list(attr(parsed$fixed, "variables"))[-1L]
  names(variables) <- vapply(variables, expression_name, "")
  list(
    name = name, prefix = if (!is.null(name)) paste0(name, "."), observation = observation, scope = scope,
    y = y, size = NROW(y), terms = parsed$fixed, offsets = parsed$offsets, latent = parsed$latent,
    shared = parsed$shared, calls = parsed$calls,
    parts = list(learn_part(new_part("fixed", "fixed", position, variables), data, scope, NROW(y)))
  )
}

# Evaluates a part in the data that define it, and fixes what poly(), ns() and scale() learn from them.
learn_part <- function(part, data, scope, size) {
  part$values <- lapply(part$variables, evaluate, data, scope, size)
  for (k in seq_along(part$variables)) {
    variable <- part$variables[[k]]
    if (is.call(variable)) part$variables[[k]] <- stats::makepredictcall(part$values[[k]], variable)
  }
  part
}

# The value of an expression in the data, with `size` rows. A constant serves for all rows.
evaluate <- function(expression, data, scope, size = NULL) {
  value <- if (is.name(expression)) .subset2(data, as.character(expression))
  value <- value %||% withCallingHandlers(eval(expression, data, scope), error = function(e) {
    absent <- Filter(function(name) !exists(name, scope), setdiff(all.vars(expression), names(data)))
    if (length(absent) && !"$" %in% all.names(expression)) {
      abort("`", absent[1L], "` is neither in the data nor in the formula's environment.")
    }
  })
  if (inherits(value, "POSIXlt")) value <- as.POSIXct(value)
  if (is.null(value) || !(is.atomic(value) || isS4(value) || inherits(value, "sfc"))) {
    abort(
      "`", deparse1(expression), "` must be a column of the data, a vector or a matrix, but is ",
      if (is.null(value)) "NULL" else paste("a", class(value)[1L]), "."
    )
  }
  if (is.null(size) || NROW(value) == size) return(value)
  if (length(value) == 1L && !is.name(expression)) return(rep(value, size))
  abort("`", deparse1(expression), "` has ", NROW(value), " values, but the data have ", size, " rows.")
}

# The parts with their values at any data. With `keep`, values that a part already has stay.
evaluate_parts <- function(parts, data, scope, size, keep = FALSE) {
  lapply(parts, function(part) {
    part$data_rows <- NULL
    if (!keep || is.null(part$values)) part$values <- lapply(part$variables, evaluate, data, scope, size)
    part
  })
}

evaluate_offset <- function(offsets, data, scope, size) {
  Reduce(`+`, lapply(offsets, function(expression) {
    value <- evaluate(expression, data, scope, size)
    if (!is.numeric(value) || NCOL(value) != 1L) {
      abort("The offset `", deparse1(expression), "` must be a numeric vector.")
    }
    as.double(value)
  }))
}

take_rows <- function(value, rows) {
  if (length(dim(value)) == 2L) value[rows, , drop = FALSE] else value[rows]
}

parts_at_rows <- function(parts, rows) {
  lapply(parts, function(part) {
    part$values <- lapply(part$values, take_rows, rows)
    part$data_rows <- part$data_rows[rows] %||% rows
    part
  })
}

# The values of all parts, under the names of their expressions.
part_columns <- function(parts) {
  unlist(recursive = FALSE, lapply(parts, function(part) {
    if (part$kind != "fixed") names(part$values) <- vapply(part$variables, expression_name, "")
    part$values
  }))
}

# Evaluates the rest of a response, leaves out unusable rows, and binds the family. Results cover `size`
# rows, those `selected` by `subset` (NULL for all). `rows` are the positions among these that are in use.
bind_rows_in_use <- function(response) {
  observation <- response$observation
  data <- observation$data
  size <- response$size
  parts <- evaluate_parts(response$parts, data, response$scope, size, keep = TRUE)
  extra <- list(
    offset = evaluate_offset(response$offsets, data, response$scope, size),
    weights = evaluate_weights(observation, size)
  )
  known <- lapply(observation$family$variables, evaluate, data, response$scope, size)
  selected <- evaluate_subset(observation, size)
  used <- usable_rows(response, parts, extra, selected)
  y <- response$y
  if (!identical(used, seq_len(size))) {
    parts <- parts_at_rows(parts, used)
    extra <- lapply(extra, take_rows, used)
    known <- lapply(known, take_rows, used)
    y <- take_rows(y, used)
  }
  observed <- bind_response(observation$family, y, extra$weights, known, used)
  informative <- !observed$missing
  if (!is.null(observed$weights)) informative <- informative & observed$weights > 0
  if (!any(informative)) {
    abort("No row has an observed `", deparse1(observation$formula[[2L]]), "` and a positive weight.")
  }
  response[c("parts", "y", "offset", "weights", "observed", "selected", "size", "rows", "informative")] <- list(
    parts, y, extra$offset, extra$weights, observed, selected, length(selected %||% seq_len(size)),
    if (is.null(selected)) used else which(selected %in% used),
    if (all(informative)) seq_along(used) else which(informative)
  )
  response
}

evaluate_weights <- function(observation, size) {
  if (is.null(observation$weights)) return(NULL)
  weights <- eval(observation$weights, observation$data, observation$caller)
  if (is.null(weights)) return(NULL)
  if (!is.numeric(weights) || length(weights) != size) {
    abort("`weights` must be numeric, with one value for each of the ", size, " rows.")
  }
  as.double(weights)
}

evaluate_subset <- function(observation, size) {
  subset <- eval(observation$subset, observation$data, observation$caller)
  if (is.null(subset)) return(NULL)
  if (is.logical(subset) && length(subset) == size) return(which(unname(subset)))
  if (!is.numeric(subset) || !isTRUE(all(abs(subset) <= size)) || (any(subset < 0) && any(subset > 0))) {
    abort("`subset` must be a logical vector for the ", size, " rows, or row numbers.")
  }
  seq_len(size)[subset]
}

# The selected rows at which nothing but the response is missing. Infinite values are errors.
usable_rows <- function(response, parts, extra, selected) {
  values <- c(unlist(lapply(parts, `[[`, "values"), recursive = FALSE, use.names = FALSE), extra)
  rows <- selected %||% seq_len(response$size)
  if (length(rows) == 0L) abort("The data have no rows", if (!is.null(selected)) " in `subset`", ".")
  suspect <- which(vapply(values, has_gaps, NA))
  if (length(suspect)) {
    offsets <- paste0("offset(", vapply(response$offsets, deparse1, ""), ")", collapse = " + ")
    labels <- c(names(part_columns(parts)), offsets, "weights")
    rows <- drop_incomplete(rows, values[suspect], labels[suspect], response$name)
  }
  negative <- rows[extra$weights[rows] < 0]
  if (length(negative)) abort("`weights` are negative in rows ", enumerate(negative), ".")
  rows
}

has_gaps <- function(value) {
  if (is.double(value)) !is.finite(sum(unclass(value))) else is.atomic(value) && anyNA(value)
}

drop_incomplete <- function(rows, values, labels, name) {
  rows_where <- function(value, test) {
    flags <- test(unclass(value))
    (if (is.matrix(flags)) rowSums(flags) > 0 else flags)[rows]
  }
  gaps <- lapply(values, rows_where, is.na)
  incomplete <- Reduce(`|`, gaps)
  for (k in seq_along(values)) {
    infinite <- rows[rows_where(values[[k]], is.infinite) & !incomplete]
    if (length(infinite)) {
      abort("`", labels[k], "` is infinite in rows ", enumerate(infinite), ". Correct or remove them.")
    }
  }
  if (!any(incomplete)) return(rows)
  culprits <- enumerate(backtick(unique(labels[vapply(gaps, any, NA)])))
  if (all(incomplete)) abort("Every row has a missing value in ", culprits, ".")
  inform(
    "Left out ", sum(incomplete), " of ", length(rows), " rows", if (!is.null(name)) paste0(" of `", name, "`"),
    " with a missing value in ", culprits, ": ", enumerate(rows[incomplete]), ".",
    class = "missing"
  )
  rows[!incomplete]
}
