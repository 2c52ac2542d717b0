# Checks the model response `y` against its family. `values` are the family's variables, and `rows` the
# user's row numbers. The result has
#   columns    what the engine reads, with stand-ins where the response is `missing`
#   y          the response on the scale of the family's mean
#   weights    multipliers of the log-likelihood, or NULL
#   hypers, task         the hyperparameters, and the family as the engine reads it
#   centre, scale        a typical value of the predictor, and the typical size of its variation
#   centre_sd            how far the family's hyperparameters may move that typical value, or NULL
#   intercept, expansion whether the formula keeps its intercept; see expand_cox()
bind_response <- function(family, y, weights = NULL, values = list(), rows = seq_len(NROW(y))) {
  response <- list(y = y, weights = weights, values = values, rows = rows, missing = missing_responses(y))
  bound <- family$bind(family, response)
  observed <- list(
    missing = response$missing, weights = weights, y = bound$columns[[1]], hypers = list(), scale = 1,
    intercept = TRUE, expansion = NULL
  )
  observed[names(bound)] <- bound
  observed$columns <- lapply(unname(bound$columns), function(column) as.double(fill_missing(column, 1)))
  observed$task <- utils::modifyList(list(kind = family$name, link = family$link), as.list(bound$task))
  if (!is_number(observed$centre)) observed$centre <- 0
  observed
}

missing_responses <- function(y) as.vector(if (is.matrix(y)) rowSums(is.na(unclass(y))) > 0 else is.na(y))

fill_missing <- function(x, stand_in) if (anyNA(x)) replace(x, is.na(x), stand_in) else x

without_missing <- function(x) if (anyNA(x)) x[!is.na(x)] else x

# An error if any of `bad` is TRUE. The other arguments say what the rows should be.
refuse_responses <- function(response, bad, ...) {
  if (!any(bad, na.rm = TRUE)) return(invisible())
  rows <- response$rows[which(bad)]
  where <- paste(if (length(rows) == 1L) "row" else "rows", enumerate(rows))
  abort(..., " See ", where, ".", fields = list(rows = rows))
}

response_of <- function(family) paste0("The response of the ", family$name, " family")

# The response as one vector of finite numbers and NAs.
numeric_response <- function(family, response) {
  y <- response$y
  if (inherits(y, "Surv")) {
    abort(response_of(family), " cannot be a `Surv()`. Use `family_weibull()`, `family_cox()` or their kin.")
  }
  if (!(is.numeric(y) || is.logical(y) || inherits(y, "difftime")) || NCOL(y) != 1L) {
    abort(response_of(family), " must be one numeric column, not of class ", backtick(class(y)[1]), ".")
  }
  y <- as.double(y)
  if (has_gaps(y)) refuse_responses(response, is.infinite(y), response_of(family), " must be finite.")
  y
}

# One of the family's variables, a positive number for each row with a response; NULL if it was not given.
known_column <- function(response, name, allow_zero) {
  x <- response$values[[name]]
  if (is.null(x)) return(NULL)
  size <- length(response$missing)
  if (!is.numeric(x) || !length(x) %in% c(1L, size)) abort(backtick(name), " must be a number for each row.")
  x <- rep_len(as.double(x), size)
  is_bad <- !is.finite(x) | x < 0 | (x == 0 & !allow_zero)
  limit <- if (allow_zero) "not negative" else "positive"
  refuse_responses(response, is_bad & !response$missing, backtick(name), " must be finite and ", limit, ".")
  replace(x, is_bad, NA)
}

# Rounds away the error of arithmetic such as 0.3 * 10, and refuses what is still no count.
as_counts <- function(x, response, ...) {
  counts <- round(x)
  if (identical(counts, x) && is.finite(sum(x)) && min(x, 0) == 0) return(x)
  refuse_responses(response, is.infinite(x) | counts < 0 | abs(x - counts) > 1e-7 + 1e-14 * counts, ...)
  counts
}

# The sd of `x`; for want of any variation, the first of `otherwise` and 1 that is positive.
spread_of <- function(x, otherwise = NULL) {
  largest <- max(abs(x), 0) # scaling first keeps the squares in range
  candidates <- c(largest * stats::sd(x / largest), otherwise, 1)
  candidates[is.finite(candidates) & candidates > 0][1]
}

# A moment estimate, kept within the range where it is a sound start.
start_within <- function(estimate, lower, upper) {
  if (is.na(estimate)) sqrt(lower * upper) else min(max(estimate, lower), upper)
}
