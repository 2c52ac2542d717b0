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
  used <- usable_rows(response, parts, c(extra, needed_by_family(known, response$y)), selected)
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
  bound <- c(extra, list(
    parts = parts, y = y, observed = observed, selected = selected,
    size = length(selected %||% seq_len(size)),
    rows = if (is.null(selected)) used else which(selected %in% used),
    informative = if (all(informative)) seq_along(used) else which(informative)
  ))
  response[names(bound)] <- bound
  refuse_constant_response(response)
  response
}

# NA where one of the family's variables is missing beside a response. A row to predict does without.
needed_by_family <- function(known, y) {
  lapply(Filter(anyNA, known), function(x) ifelse(is.na(x) & !missing_responses(y), NA, TRUE))
}

evaluate_weights <- function(observation, size) {
  weights <- look_up(observation$weights, observation$data, observation$caller)
  if (is.null(weights)) return(NULL)
  if (!is.numeric(weights) || length(weights) != size) {
    abort("`weights` must be numeric, with one value for each of the ", size, " rows.")
  }
  as.double(weights)
}

evaluate_subset <- function(observation, size) {
  subset <- look_up(observation$subset, observation$data, observation$caller)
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
    labels <- c(names(part_columns(parts)), offsets, names(extra)[-1L])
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
    "Left out ", sum(incomplete), " of ", length(rows), " rows",
    if (!is.null(name)) paste0(" of `", name, "`"), " with a missing value in ", culprits, ": ",
    enumerate(rows[incomplete]), ".",
    class = "missing"
  )
  rows[!incomplete]
}

# The numbers, in the user's data, of the rows in use at `at`, by default the informative ones.
data_rows <- function(response, at = response$informative) {
  (response$selected %||% seq_len(response$size))[response$rows[at]]
}

# The number of rows before `subset`.
data_size <- function(response) {
  if (is.null(response$selected)) return(response$size)
  NROW(evaluate(response$observation$formula[[2L]], response$observation$data, response$scope))
}

# Values at the rows in use, lined up with the user's rows.
by_user_row <- function(values, response) {
  if (length(values) == response$size) return(values)
  replace(rep(NA_real_, response$size), response$rows, values)
}

by_informative_row <- function(values, response) {
  replace(rep(NA_real_, response$size), response$rows[response$informative], values)
}
