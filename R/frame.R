# A response's predictor is a sum of parts. Each has a `kind` ("fixed", "block" or "coefficient"), a
# `label`, its `source` (which response's coefficients, or which block), the `variables` that it reads
# from the data, their `values` at the rows in use, and a multiplier: `factor` times the hyperparameters
# at `scale`. While a model is built, a response's own fixed part may have its model `matrix` at those rows.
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
  variables <- formula_variables(parsed$fixed)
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
  part$variables <- lapply(part$variables, learn_polynomial, data, scope, size)
  part$values <- lapply(part$variables, evaluate, data, scope, size)
  for (k in seq_along(part$variables)) {
    variable <- part$variables[[k]]
    if (is.call(variable)) part$variables[[k]] <- stats::makepredictcall(part$values[[k]], variable)
  }
  part
}

# poly() refuses missing values until it has its coefficients, so it learns those from the complete rows.
learn_polynomial <- function(variable, data, scope, size) {
  if (!is.call(variable) || call_name(variable) != "poly") return(variable)
  complete <- match.call(stats::poly, variable)
  x <- evaluate(complete$x, data, scope, size)
  if (!anyNA(x)) return(variable)
  complete$x <- x[!is.na(x)]
  stats::makepredictcall(eval(complete, data, scope), variable)
}

# eval(), with a plain error for a name that is nowhere.
look_up <- function(expression, data, scope,
                    complaint = "is neither in the data nor in the formula's environment.") {
  if (is.null(expression)) return(NULL)
  withCallingHandlers(eval(expression, data, scope), error = function(e) {
    absent <- Filter(function(name) !exists(name, scope), setdiff(all.vars(expression), names(data)))
    if (length(absent) && !any(c("$", "function", "with") %in% all.names(expression))) {
      abort("`", absent[1L], "` ", complaint)
    }
  })
}

# The value of an expression in the data, with `size` rows. A constant serves for all rows.
evaluate <- function(expression, data, scope, size = NULL) {
  value <- if (is.name(expression)) .subset2(data, as.character(expression))
  value <- value %||% look_up(expression, data, scope)
  if (inherits(value, "sfc")) need_sf()
  if (inherits(value, "POSIXlt")) value <- as.POSIXct(value)
  if (!is_column(value)) {
    abort(
      "`", deparse1(expression), "` must be a column of the data, a vector or a matrix, but is ",
      if (is.null(value)) "NULL" else paste("a", class(value)[1L]), "."
    )
  }
  if (is.null(size) || NROW(value) == size) return(value)
  if (length(value) == 1L && !is.name(expression)) return(rep(value, size))
  abort("`", deparse1(expression), "` has ", NROW(value), " values, but the data have ", size, " rows.")
}

is_column <- function(x) !is.null(x) && (is.atomic(x) || isS4(x) || inherits(x, "sfc"))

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
    if (!is.null(part$matrix)) part$matrix <- take_rows(part$matrix, rows)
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
