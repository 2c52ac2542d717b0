# The model matrix of factors with many levels, built from its nonzeros alone. It has the columns of
# model.matrix(), which supplies their names and the contrasts from a frame without rows.

# For each term, its variables' sparse codings of levels as columns: NULL for a numeric variable.
term_codings <- function(fixed, values) {
  factors <- attr(fixed$terms, "factors")
  rownames(factors) <- names(values)
  is_factor <- names(values) %in% names(fixed$xlevels)
  # Without an intercept, the first factor has a column for every level.
  if (attr(fixed$terms, "intercept") == 0L) factors[which(factors * is_factor > 0L)[1L]] <- 2L
  lapply(seq_len(ncol(factors)), function(term) {
    used <- stats::setNames(nm = names(values)[factors[, term] > 0L])
    lapply(used, function(name) {
      levels <- fixed$xlevels[[name]]
      if (is.null(levels)) return(NULL)
      if (factors[name, term] == 2L) return(sparse_diagonal(length(levels)))
      as_sparse(stats::contrasts(as_levels(values[[name]], levels, name)))
    })
  })
}

sparse_fixed_matrix <- function(fixed, values, size) {
  columns <- lapply(fixed$codings, function(codings) {
    Reduce(sparse_row_kronecker, Map(coded_variable, names(codings), codings, list(values), list(fixed)))
  })
  if (fixed$assign[1L] == 0L) columns <- c(list(sparse_indicator(rep(1L, size), 1L)), columns)
  x <- Reduce(sparse_cbind, columns)
  if (x$dim[2L] != length(fixed$names)) abort("Give each variable the type it had in the fit.")
  x
}

coded_variable <- function(name, coding, values, fixed) {
  value <- values[[name]]
  if (!is.null(coding)) {
    codes <- as.integer(as_levels(value, fixed$xlevels[[name]], name))
    bytes <- 16 * sum(as.double(tabulate(coding$i, coding$dim[1L])[codes]))
    check_fixed_room(bytes, name, list(max_bytes = default_max_bytes()))
    return(sparse_rows(coding, codes))
  }
  if (is_text(value)) abort(backtick(name), " must be numeric, as in the fit.")
  as_sparse(as.matrix(unclass(value)))
}

# Some columns of a model matrix in either form, as a dense matrix or as a sparse one.
dense_columns <- function(x, columns) {
  if (!is.matrix(x)) return(sparse_to_dense(sparse_columns(x, columns)))
  if (length(columns) == ncol(x)) x else x[, columns, drop = FALSE]
}

sparse_columns <- function(x, columns) {
  if (is.matrix(x)) return(as_sparse(x[, columns, drop = FALSE]))
  x$j <- match(x$j, columns)
  x$dim[2L] <- length(columns)
  sparse_entries(x, !is.na(x$j))
}
