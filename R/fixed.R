# The fixed effects of one response. Coefficients are reported as glm() names them, but the engine works
# on z, with beta[whitened] = transform %*% z and uncorrelated, centred columns X %*% transform. Numerous
# mostly-zero columns are left as they are (`sparse`), since whitening would fill them in.
build_fixed <- function(response, control) {
  values <- response$parts[[1L]]$values
  levels <- Map(factor_levels, values, names(values))
  fixed <- list(
    terms = response$terms, xlevels = levels[lengths(levels) > 0L],
    has_intercept = !isFALSE(response$observed$intercept)
  )
  if (!fixed$has_intercept) attr(fixed$terms, "intercept") <- 1L
  size <- length(response$rows)
  if (length(fixed$xlevels)) check_fixed_size(fixed, size, control)
  x <- fixed_matrix(fixed, values, size)
  fixed[c("names", "contrasts")] <- list(as.character(colnames(x)), attr(x, "contrasts"))
  informative <- response$informative
  if (length(informative) < size) x <- x[informative, , drop = FALSE]
  fixed$sparse <- mostly_zero_columns(x)
  fixed$whitened <- which(!seq_len(ncol(x)) %in% fixed$sparse)
  basis <- whiten(if (length(fixed$sparse)) x[, fixed$whitened, drop = FALSE] else x)
  if (length(basis$aliased)) {
    inform(
      "The data cannot tell ", enumerate(backtick(paste0(response$prefix, basis$aliased))),
      " from the other fixed effects, so the prior decides how their effect is split.",
      class = "aliased"
    )
  }
  c(fixed, fixed_prior(fixed, basis, x, response))
}

factor_levels <- function(value, name) {
  if (is.logical(value) && !is.matrix(value)) return(c("FALSE", "TRUE"))
  if (is.factor(value) || is.character(value)) return(levels_in_use(value, name))
  if (!is.numeric(unclass(value)) && !is.logical(value)) abort("`", name, "` must be numeric or a factor.")
  NULL
}

levels_in_use <- function(value, name) {
  levels <- if (is.factor(value)) levels(value)[tabulate(value, nlevels(value)) > 0L] else sort(unique(value))
  if (length(levels) < 2L) {
    abort("`", name, "` has the single level \"", levels, "\" in the rows in use. Remove the term.")
  }
  if (!is.null(attr(value, "contrasts")) && length(levels) < nlevels(value)) {
    warn("`", name, "` has unused levels, so the default contrasts replace its own.", class = "contrasts")
  }
  levels
}

check_fixed_size <- function(fixed, rows, control) {
  factors <- attr(fixed$terms, "factors")
  if (length(factors) == 0L) return()
  variables <- vapply(as.list(attr(fixed$terms, "variables"))[-1L], expression_name, "")
  columns <- exp(crossprod(factors > 0L, log(pmax(lengths(fixed$xlevels[variables]), 1L))))
  bytes <- 8 * sum(columns) * max(rows, sum(columns))
  if (bytes > control$max_bytes) {
    owner <- paste("the fixed effect", backtick(colnames(factors)[which.max(columns)]))
    abort_too_large(bytes, control, owner, "Make it a random effect, as in `(1 | g)`")
  }
}

# The model matrix at any rows.
fixed_matrix <- function(fixed, values, size) {
  for (name in names(fixed$xlevels)) values[[name]] <- as_levels(values[[name]], fixed$xlevels[[name]], name)
  attributes(values) <- list(
    names = as.character(names(values)), class = "data.frame", row.names = .set_row_names(size),
    terms = fixed$terms
  )
  x <- stats::model.matrix.default(fixed$terms, values, fixed$contrasts)
  dimnames(x) <- list(NULL, colnames(x))
  if (!fixed$has_intercept) {
    x <- structure(x[, -1L, drop = FALSE], contrasts = attr(x, "contrasts"), assign = attr(x, "assign")[-1L])
  }
  if (!is.null(fixed$names) && !identical(as.character(colnames(x)), fixed$names)) {
    changed <- enumerate(backtick(setdiff(fixed$names, colnames(x))))
    abort("The data do not give the columns ", changed, ". Give each variable the type it had in the fit.")
  }
  x
}

as_levels <- function(value, levels, name) {
  if (identical(levels(value), levels)) return(value)
  coded <- factor(value, levels, exclude = NULL)
  if (anyNA(coded)) {
    unseen <- enumerate(unique(as.character(value[is.na(coded)])))
    abort("`", name, "` has levels without a coefficient: ", unseen, ". Use `(1 | g)` to allow new levels.")
  }
  coded
}

mostly_zero_columns <- function(x, least = 50L) {
  columns <- if (ncol(x) > least) which(colMeans(x != 0) < 0.1, useNames = FALSE)
  if (length(columns) > least) columns else integer()
}

# Directions in coefficient space, one for each column. Along the `level` direction, if there is one, the
# predictor is constant at 1. Along the others it has variance 1, and mean 0 if there is a level; they are
# uncorrelated. The exception is an aliased column's direction, along which the predictor does not move.
whiten <- function(x) {
  rows <- nrow(x)
  if (ncol(x) == 0L) return(list(directions = diag(0), level = integer()))
  means <- colMeans(x)
  centred <- x - rep(means, each = rows)
  dimnames(centred) <- NULL
  spread <- sqrt(colMeans(centred^2))
  extreme <- which(!(spread < 1e100) | (spread < 1e-100 & means != 0 & abs(means) < 1e-100))
  if (length(extreme)) {
    abort(enumerate(backtick(colnames(x)[extreme])), " is too large or too small to square. Change its unit.")
  }
  constant <- spread <= 1e-14 * abs(means)
  centred[, constant] <- 0
  spread[constant] <- ifelse(means[constant] == 0, 1, abs(means[constant]))
  decomposition <- qr.default(centred, tol = 1e-9)
  rank <- decomposition$rank
  free <- decomposition$pivot[seq_len(rank)]
  null <- decomposition$pivot[seq_len(ncol(x)) > rank]
  directions <- independent <- diag(1 / spread, ncol(x))
  if (rank > 0L) {
    r <- decomposition$qr[seq_len(rank), , drop = FALSE]
    inverse <- backsolve(r, diag(rank), rank)
    directions[free, free] <- inverse * sqrt(rows)
    directions[free, null] <- -inverse %*% r[, -seq_len(rank), drop = FALSE] %*% independent[null, null]
  }
  shifts <- drop(means %*% directions)
  level <- null[abs(shifts[null]) > 1e-8 * drop(abs(means) %*% abs(directions))[null]]
  level <- if (length(level)) min(level) else integer()
  aliased <- null[!null %in% level]
  # With more columns than rows their covariance says nothing about new rows.
  if (ncol(x) > rows) {
    independent[, level] <- directions[, level]
    directions <- independent
    shifts <- drop(means %*% directions)
  }
  if (length(level)) {
    unit <- directions[, level] / shifts[level]
    directions <- directions - tcrossprod(unit, shifts)
    directions[, level] <- unit
  }
  list(directions = directions, level = level, aliased = colnames(x)[sort(aliased)])
}
