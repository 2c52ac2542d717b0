# A side's precision at sd = 1: the sum of `matrices` (lower triangles) times the coefficients that the
# engine's `kind` makes of the side's hyperparameters (engine/src/latent/kinds), which also reads the fields
# in `...`.
#   log_det  the constant in the log-determinant; NULL if the whole of it must come from a factorisation
#   means    null vectors (rows) that the default constraints remove, and `sums` those constraints
#   trends   the rest of the null space
# A structure may also get a `ceiling`: the value of its first hyperparameter beyond which rounding spoils it.
new_structure <- function(kind, matrices, log_det = 0, ..., means = NULL, sums = means, trends = NULL) {
  size <- matrices[[1L]]$dim[1L]
  none <- list(i = integer(), j = integer(), x = numeric(), dim = c(0L, size))
  means <- means %||% none
  trends <- trends %||% none
  list(
    kind = kind, matrices = matrices, log_det = log_det %||% 0, numeric = is.null(log_det), size = size,
    fields = list(...), means = means, null = sparse_rbind(means, trends), constraints = sums %||% none,
    flat = trends
  )
}

factor_task <- function(structure, hypers) {
  removed <- sparse_rbind(structure$constraints, structure$flat)
  c(structure[c("kind", "matrices", "log_det")], structure$fields, list(
    hypers = hypers, rank = structure$size - removed$dim[1L],
    whole = if (structure$numeric) list(constraints = removed, null = structure$null)
  ))
}

# `log_det` and, if asked, the marginal `variances` of sums of `matrices`, outside their null space. Also the
# `solutions` for the columns of `right`.
structure_moments <- function(matrices, coefficients = 1, null = NULL, variances = TRUE, right = NULL) {
  is_small <- length(matrices[[1L]]$x) * length(coefficients) < 4000L
  engine("determinant", threads = if (is_small) 0L, list(
    matrices = matrices, coefficients = as.double(coefficients), constraints = null, null = null,
    variances = variances, right = right, max_bytes = default_max_bytes()
  ))
}

# The same for one matrix, or NULL if it is not positive definite beyond rounding.
definite_moments <- function(matrix, ...) {
  moments <- tryCatch(structure_moments(list(matrix), ...), lapwing_error_singular = function(e) NULL)
  diagonal <- sparse_entries(matrix, matrix$i == matrix$j)
  if (!is.null(moments) && all(moments$variances[diagonal$i] * diagonal$x < 1e12)) moments
}

geometric_mean <- function(x) exp(mean(log(x)))

# An intrinsic structure times `scaling$variance`, the geometric mean of its own marginal variances.
scaled_structure <- function(matrix, scaling, means, trends = NULL) {
  rank <- matrix$dim[1L] - sum(means$dim[1L], trends$dim[1L])
  new_structure("constant", list(sparse_scale(matrix, scaling$variance)),
    scaling$log_det + rank * log(scaling$variance),
    means = means, trends = trends
  )
}

numeric_scaling <- function(matrix, null) {
  moments <- structure_moments(list(matrix), null = null)
  list(variance = geometric_mean(moments$variances), log_det = moments$log_det)
}

sum_row <- function(size) sparse_matrix(rep.int(1L, size), seq_len(size), 1, c(1L, size))

# D'D, where row r of D has `weights[[k]][r]` at node r + k - 1, for r in 1..rows. With `size` equal to
# `rows`, the nodes wrap round.
band_crossprod <- function(weights, rows, size = rows + length(weights) - 1L) {
  order <- length(weights) - 1L
  wraps <- size == rows
  bands <- lapply(0:order, function(lag) {
    x <- 0
    for (k in seq_len(order + 1L - lag)) {
      product <- rep_len(weights[[k]] * weights[[k + lag]], rows)
      x <- x + if (wraps) product else c(numeric(k - 1L), product, numeric(order + 1L - lag - k))
    }
    x
  })
  j <- sequence(lengths(bands))
  i <- sequence(lengths(bands), seq_along(bands))
  if (!wraps) return(sparse_matrix(i, j, unlist(bands), c(size, size)))
  i <- (i - 1L) %% size + 1L
  sparse_matrix(pmax(i, j), pmin(i, j), unlist(bands), c(size, size))
}
