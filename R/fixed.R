# A response with its `fixed` effects. Coefficients are reported as glm() names them, but the engine works
# on z, with beta[whitened] = transform %*% z and uncorrelated, centred columns X %*% transform. Numerous
# mostly-zero columns are left as they are (`sparse`), since whitening would fill them in.
bind_fixed <- function(response, control) {
  values <- response$parts[[1L]]$values
  levels <- Map(factor_levels, values, names(values))
  fixed <- list(
    terms = response$terms, xlevels = levels[lengths(levels) > 0L],
    has_intercept = !isFALSE(response$observed$intercept)
  )
  if (!fixed$has_intercept) attr(fixed$terms, "intercept") <- 1L
  size <- length(response$rows)
  is_wide <- length(fixed$xlevels) > 0L && count_columns(fixed, control) > many_columns
  x <- fixed_matrix(fixed, if (is_wide) lapply(values, take_rows, 0L) else values, if (is_wide) 0L else size)
  fixed$names <- as.character(colnames(x))
  fixed[c("contrasts", "assign")] <- list(attr(x, "contrasts"), attr(x, "assign"))
  if (is_wide) {
    fixed$codings <- term_codings(fixed, values)
    x <- sparse_fixed_matrix(fixed, values, size)
  } else {
    response$parts[[1L]]$matrix <- x
  }
  informative <- response$informative
  if (length(informative) < size) x <- if (is_wide) sparse_rows(x, informative) else take_rows(x, informative)
  fixed$sparse <- mostly_zero_columns(x)
  fixed$whitened <- which(!seq_along(fixed$names) %in% fixed$sparse)
  check_room(24 * size * length(fixed$whitened), control, "the fixed effects' matrix", "Use fewer columns")
  basis <- whiten(dense_columns(x, fixed$whitened), fixed$names[fixed$whitened], control$threads)
  if (length(basis$aliased)) {
    inform(
      "The data cannot tell ", enumerate(backtick(paste0(response$prefix, basis$aliased))),
      " from the other fixed effects, so the prior decides how their effect is split.",
      class = "aliased"
    )
  }
  response$fixed <- c(fixed, fixed_prior(fixed, basis, x, response))
  response
}

factor_levels <- function(value, name) {
  if (is.logical(value) && !is.matrix(value)) return(c("FALSE", "TRUE"))
  if (is_text(value)) return(levels_in_use(value, name))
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

many_columns <- 50L

# About how many columns the factors give. R holds a few copies of their contrasts, which are square.
count_columns <- function(fixed, control) {
  factors <- attr(fixed$terms, "factors")
  if (length(factors) == 0L) return(0)
  variables <- vapply(formula_variables(fixed$terms), expression_name, "")
  columns <- exp(crossprod(factors > 0L, log(pmax(lengths(fixed$xlevels[variables]), 1L))))
  check_fixed_room(24 * max(columns)^2, colnames(factors)[which.max(columns)], control)
  sum(columns)
}

check_fixed_room <- function(bytes, label, control) {
  owner <- paste("the fixed effect", backtick(label))
  check_room(bytes, control, owner, "Make it a random effect, as in `(1 | g)`")
}

# The model matrix at any rows.
fixed_matrix <- function(fixed, values, size) {
  x <- plain_matrix(fixed, values, size) %||% coded_matrix(fixed, values, size)
  if (!is.null(fixed$names) && !identical(as.character(colnames(x)), fixed$names)) {
    changed <- enumerate(backtick(setdiff(fixed$names, colnames(x))))
    abort("The data do not give the columns ", changed, ". Give each variable the type it had in the fit.")
  }
  x
}

# Numeric vectors that each stand alone are the columns themselves. model.matrix() would copy them twice.
plain_matrix <- function(fixed, values, size) {
  labels <- attr(fixed$terms, "term.labels")
  is_plain <- function(value) is.numeric(value) && is.null(attributes(value))
  if (!identical(labels, as.character(names(values))) || !all(vapply(values, is_plain, NA))) return(NULL)
  if (length(fixed$xlevels)) return(NULL)
  has_ones <- fixed$has_intercept && attr(fixed$terms, "intercept") == 1L
  x <- unlist(c(list(rep(1, size * has_ones)), values), use.names = FALSE)
  attributes(x) <- list(
    dim = c(size, has_ones + length(labels)), dimnames = list(NULL, c(if (has_ones) "(Intercept)", labels)),
    assign = c(if (has_ones) 0L, seq_along(labels))
  )
  x
}

coded_matrix <- function(fixed, values, size) {
  for (name in names(fixed$xlevels)) values[[name]] <- as_levels(values[[name]], fixed$xlevels[[name]], name)
  attributes(values) <- list(
    names = as.character(names(values)), class = "data.frame", row.names = .set_row_names(size),
    terms = fixed$terms
  )
  x <- stats::model.matrix.default(fixed$terms, values, fixed$contrasts)
  dimnames(x) <- list(NULL, colnames(x))
  if (fixed$has_intercept) return(x)
  structure(x[, -1L, drop = FALSE], contrasts = attr(x, "contrasts"), assign = attr(x, "assign")[-1L])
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

mostly_zero_columns <- function(x) {
  if (is.matrix(x) && ncol(x) <= many_columns) return(integer())
  shares <- if (is.matrix(x)) colMeans(x != 0) else tabulate(x$j, x$dim[2L]) / x$dim[1L]
  columns <- which(shares < 0.1, useNames = FALSE)
  if (length(columns) > many_columns) columns else integer()
}

# The columns less their means, or for many rows a short matrix with the same inner products.
centred_columns <- function(x, means, threads) {
  if (nrow(x) > max(2000L, 8L * ncol(x))) {
    short <- engine("shorten", list(x = x, means = means), if (length(x) < 1e5) 0L else threads)
    # An overflow spreads to other columns, and so would hide its cause.
    if (is.finite(sum(short^2))) return(matrix(short, ncol = ncol(x), byrow = TRUE))
  }
  unname(x - rep(means, each = nrow(x)))
}

# Directions in coefficient space, one for each column. Along the `level` direction, if there is one, the
# predictor is constant at 1. Along the others it has variance 1, and mean 0 if there is a level; they are
# uncorrelated. The exception is an aliased column's direction, along which the predictor does not move.
whiten <- function(x, names, threads) {
  rows <- nrow(x)
  if (ncol(x) == 0L) return(list(directions = diag(0), level = integer()))
  means <- colMeans(x)
  centred <- centred_columns(x, means, threads)
  spread <- sqrt(colSums(centred^2) / rows)
  extreme <- which(!(spread < 1e100) | (spread < 1e-100 & means != 0 & abs(means) < 1e-100))
  if (length(extreme)) {
    abort(enumerate(backtick(names[extreme])), " is too large or too small to square. Change its unit.")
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
    # The signs of R's diagonal depend on the order of the rows.
    directions[free, free] <- inverse * rep(sign(diag(inverse)) * sqrt(rows), each = rank)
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
  list(directions = directions, level = level, aliased = names[sort(aliased)])
}
