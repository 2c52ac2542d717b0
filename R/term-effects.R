# The `scale` side of a block: one sd, or the covariance of the columns of `effects`.

read_effects <- function(effects, label) {
  if (is.null(effects)) return(NULL)
  if (!inherits(effects, "formula") || length(effects) != 2L) {
    abort("`effects` of `", label, "` must be a one-sided formula, such as `~ 1 + x`.")
  }
  terms <- fixed_terms(effects[[2L]])
  slopes <- attr(terms, "term.labels")
  has_intercept <- attr(terms, "intercept") == 1L
  if (!is.null(attr(terms, "offset")) || (length(slopes) == 0L && !has_intercept)) {
    abort("`effects` of `", label, "` needs an intercept or a covariate, and takes no offset.")
  }
  if (length(slopes) == 0L) return(NULL)
  indices <- as.list(attr(terms, "variables"))[-1L]
  names(indices) <- paste0("effect.", seq_along(indices))
  list(terms = terms, indices = indices, lone = if (length(slopes) == 1L && !has_intercept) slopes)
}

effects_matrix <- function(nodes, index, label) {
  for (k in which(lengths(nodes$levels) > 0L)) {
    codes <- match_levels(index[[k]], nodes$levels[[k]])
    if (anyNA(codes)) abort("`", label, "` has no effect for ", enumerate(unique(index[[k]][is.na(codes)])), ".")
    index[[k]] <- structure(codes, levels = nodes$levels[[k]], class = nodes$classes[[k]])
  }
  names(index) <- vapply(as.list(attr(nodes$terms, "variables"))[-1L], expression_name, "")
  rows <- .set_row_names(NROW(index[[1L]]))
  frame <- structure(index, class = "data.frame", row.names = rows, terms = nodes$terms)
  stats::model.matrix.default(nodes$terms, frame, nodes$contrasts)
}

setup_effects <- function(side, index, context) {
  label <- context$label
  scales <- context$scale
  side$nodes <- list(size = 1L)
  if (length(index)) {
    levels <- lapply(index, function(x) if (is_text(x)) distinct_levels(x))
    if (any(lengths(levels) == 1L)) abort("A factor among the `effects` of `", label, "` has only one level.")
    classes <- lapply(index, function(x) c(if (is.ordered(x)) "ordered", "factor"))
    nodes <- list(terms = side$terms, levels = levels, classes = classes)
    columns <- effects_matrix(nodes, index, label)
    side$nodes <- c(nodes, list(size = ncol(columns), names = colnames(columns)))
    side$nodes$contrasts <- attr(columns, "contrasts")
    scales <- scales * effect_scales(columns, attr(side$terms, "intercept") == 1L)
  }
  size <- side$nodes$size
  if (size == 1L && !is.null(side$cor)) abort("`cor` of `", label, "` needs two or more `effects`.")
  sds <- if (size > 1L && !is_prior(side$sd) && length(side$sd) == size) as.list(side$sd) else list(side$sd)
  names <- if (size > 1L) side$nodes$names else NA
  if (!is.null(names(sds))) {
    if (!setequal(names(sds), names)) abort("`sd` of `", label, "` must be named ", toString(names), ".")
    sds <- sds[names]
  }
  sd <- function(given, scale, level) {
    sd_hyper(given, scale, start = context$typical * scale, level = level, owner = label)
  }
  side$hypers <- c(unname(Map(sd, sds, scales, names)), correlation_hypers(side$cor, names, label))
  side
}

# The size of each effect that moves the predictor by about 1. An intercept far from the data must also
# offset the slopes.
effect_scales <- function(columns, has_intercept) {
  if (!has_intercept) return(1 / apply(columns, 2L, root_mean_square))
  slopes <- columns[, -1L, drop = FALSE]
  centres <- colMeans(slopes)
  spreads <- vapply(seq_along(centres), function(k) root_mean_square(slopes[, k] - centres[[k]]), 0)
  c(sqrt(1 + sum((centres / spreads)^2)), 1 / spreads)
}

# Canonical partial correlations, by column. Under LKJ they are independent betas (Lewandowski et al., 2009).
correlation_hypers <- function(given, names, label) {
  size <- length(names)
  if (size == 1L) return(NULL)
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

effects_model <- list(
  setup = setup_effects,
  structure = function(side) {
    size <- side$nodes$size
    if (size == 1L) return(new_structure("scale", list(sparse_diagonal(1L))))
    cells <- sparse_lower(as_sparse(matrix(1, size, size)))
    new_structure("correlated", list(c(cells, list(part = seq_along(cells$x), parts = length(cells$x)))))
  },
  design = function(nodes, index, label) as_sparse(effects_matrix(nodes, index, label)),
  levels = function(nodes) nodes$names
)
