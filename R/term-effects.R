# The `scale` side of a block: one sd, or the covariance of the columns of `effects`.

read_effects <- function(effects, label) {
  if (is.null(effects)) return(NULL)
  if (!inherits(effects, "formula") || length(effects) != 2L) {
    abort("`effects` of `", label, "` must be a one-sided formula, such as `~ 1 + x`.")
  }
  terms <- fixed_terms(effects[[2L]])
  slopes <- attr(terms, "term.labels")
  has_intercept <- attr(terms, "intercept") == 1L
  if (!is.null(attr(terms, "offset")) || length(slopes) + has_intercept == 0L) {
    abort("`effects` of `", label, "` needs an intercept or a covariate, and takes no offset.")
  }
  if (length(slopes) == 0L) return(NULL)
  indices <- formula_variables(terms)
  names(indices) <- paste0("effect.", seq_along(indices))
  list(terms = terms, indices = indices, lone = if (length(slopes) == 1L && !has_intercept) slopes)
}

effects_matrix <- function(nodes, index, label) {
  for (k in which(lengths(nodes$levels) > 0L)) {
    codes <- match_levels(index[[k]], nodes$levels[[k]])
    unknown <- unique(index[[k]][is.na(codes)])
    if (length(unknown)) abort("`", label, "` has no effect for ", enumerate(unknown), ".")
    index[[k]] <- structure(codes, levels = nodes$levels[[k]], class = nodes$classes[[k]])
  }
  names(index) <- vapply(formula_variables(nodes$terms), expression_name, "")
  rows <- .set_row_names(NROW(index[[1L]]))
  frame <- structure(index, class = "data.frame", row.names = rows, terms = nodes$terms)
  stats::model.matrix.default(nodes$terms, frame, nodes$contrasts)
}

setup_effects <- function(side, index, context) {
  side$nodes <- list(size = 1L)
  side$scales <- 1
  if (length(index)) side <- measure_effects(side, index, context$label)
  names <- if (side$nodes$size > 1L) side$nodes$names else NA
  sd <- function(given, scale, level) {
    sd_hyper(given, scale, start = context$typical * scale, level = level, owner = context$label)
  }
  sds <- Map(sd, effect_sds(side[["sd"]], names, context$label), context$scale * side$scales, names)
  side$hypers <- c(unname(sds), correlation_hypers(side$cor, names, context$label))
  side
}

# The user's `sd` as a list with one element, or one for each effect.
effect_sds <- function(sd, names, label) {
  if (length(names) == 1L || is_prior(sd) || length(sd) != length(names)) return(list(sd))
  if (is.null(names(sd))) return(as.list(sd))
  if (!setequal(names(sd), names)) abort("`sd` of `", label, "` must be named ", toString(names), ".")
  as.list(sd)[names]
}

# Finds the effects, and the `scales` at which each moves the predictor by about 1. Default priors are for the
# intercept at the covariates' `centres`, so that a covariate's origin does not matter.
measure_effects <- function(side, index, label) {
  levels <- lapply(index, function(x) if (is_text(x)) distinct_levels(x))
  if (any(lengths(levels) == 1L)) abort("A factor among the `effects` of `", label, "` has only one level.")
  classes <- lapply(index, function(x) c(if (is.ordered(x)) "ordered", "factor"))
  nodes <- list(terms = side$terms, levels = levels, classes = classes)
  columns <- effects_matrix(nodes, index, label)
  side$nodes <- c(nodes, list(size = ncol(columns), names = colnames(columns)))
  side$nodes$contrasts <- attr(columns, "contrasts")
  centres <- unname(colMeans(columns)) * attr(side$terms, "intercept")
  centres[1L] <- 0
  side$scales <- 1 / vapply(seq_along(centres), function(k) root_mean_square(columns[, k] - centres[k]), 0)
  offsets <- centres * side$scales
  if (is.null(side[["sd"]]) && is.null(side$cor) && any(abs(offsets) > 1e-8)) {
    side$centres <- centres[-1L]
  } else {
    side$scales[1L] <- side$scales[1L] * sqrt(1 + sum(offsets^2))
  }
  side
}

# Canonical partial correlations, by column. Under LKJ they are independent betas (Lewandowski et al., 2009).
correlation_hypers <- function(given, names, label) {
  size <- length(names)
  if (size == 1L) return(if (!is.null(given)) abort("`cor` of `", label, "` needs two or more `effects`."))
  is_lkj <- is.null(given) || (is_prior(given) && given$kind == "lkj")
  if (size > 2L && !is_lkj && !(is_number(given) && given == 0)) {
    abort("With three or more effects, `cor` of `", label, "` must be `prior_lkj()` or 0.")
  }
  pairs <- which(lower.tri(diag(size)), arr.ind = TRUE)
  lapply(seq_len(nrow(pairs)), function(k) {
    new_hyper("cor", given, prior_lkj(1), -1, 1, 0,
      level = paste(names[pairs[k, 2:1]], collapse = ","), owner = label,
      setting = list(lkj_shift = (size - 1 - pairs[[k, 2L]]) / 2)
    )
  })
}

# Each row of `partials` gives one matrix's correlations, in the same order.
correlations_from_partials <- function(partials, size) {
  pairs <- which(lower.tri(diag(size)), arr.ind = TRUE)
  root <- array(0, c(nrow(partials), size, size))
  rest <- matrix(1, nrow(partials), size)
  for (k in seq_len(nrow(pairs))) {
    i <- pairs[k, 1L]
    j <- pairs[k, 2L]
    root[, j, j] <- rest[, j]
    root[, i, j] <- rest[, i] * partials[, k]
    rest[, i] <- rest[, i] * sqrt(1 - partials[, k]^2)
    partials[, k] <- rowSums(root[, i, , drop = FALSE] * root[, j, , drop = FALSE])
  }
  partials
}

# Each row holds the sds and then the correlations, the first effect's taken at `centres`. This moves it to 0.
uncentre_effects <- function(values, centres) {
  size <- length(centres) + 1L
  column <- matrix(0L, size, size)
  column[lower.tri(column)] <- size + seq_len(choose(size, 2))
  column <- column + t(column)
  # The new intercept is a weighted sum of the standardised effects.
  weights <- values[, seq_len(size), drop = FALSE] * rep(c(1, -centres), each = nrow(values))
  covariances <- weights
  for (k in seq_len(size)) {
    correlations <- values[, column[-k, k], drop = FALSE]
    covariances[, k] <- weights[, k] + rowSums(weights[, -k, drop = FALSE] * correlations)
  }
  values[, 1L] <- sqrt(rowSums(weights * covariances))
  values[, column[-1L, 1L]] <- covariances[, -1L] / values[, 1L]
  values
}

effects_model <- list(
  setup = setup_effects,
  structure = function(side) {
    size <- side$nodes$size
    if (size == 1L) return(new_structure("scale", list(sparse_diagonal(1L))))
    cells <- sparse_lower(as_sparse(matrix(1, size, size)))
    cells[c("part", "parts")] <- list(seq_along(cells$x), length(cells$x))
    new_structure("correlated", list(cells), centres = side$centres)
  },
  design = function(nodes, index, label) as_sparse(effects_matrix(nodes, index, label)),
  levels = function(nodes) nodes$names
)
