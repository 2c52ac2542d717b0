# A design maps the latent nodes to `rows` predictors, in the engine's form. Each `dense` piece gives some
# rows of the first `width` columns. Each `sparse` piece is multiplied by the hyperparameters at its `scale`.
new_design <- function(rows, dense = list(), sparse = list(), width = 0L) {
  list(rows = rows, width = width, dense = dense, sparse = sparse)
}

# It stands for x %*% transform. The engine multiplies them, which spares R two copies of a long matrix.
new_dense_piece <- function(x, transform = diag(ncol(x))) list(x = x, transform = transform, row_offset = 0L)

# A design's first `width` columns.
dense_matrix <- function(design) {
  product <- function(piece) piece$x %*% piece$transform
  pieces <- design$dense
  if (length(pieces) == 1L && nrow(pieces[[1L]]$x) == design$rows) return(product(pieces[[1L]]))
  dense <- matrix(0, design$rows, design$width)
  for (piece in pieces) dense[piece$row_offset + seq_len(nrow(piece$x)), ] <- product(piece)
  dense
}

new_piece <- function(entries, node_offset) {
  c(entries[c("i", "j", "x")], list(row_offset = 0L, node_offset = node_offset, scale = integer()))
}

# The design of any `size` rows: the sum of `parts`, which carry their values at those rows.
predictor_design <- function(model, parts, size) {
  offsets <- node_offsets(model)
  dense <- sparse <- list()
  for (part in parts) {
    if (part$kind == "block") {
      entries <- block_entries(model$blocks[[part$source]], part, size)
      pieces <- list(new_piece(entries, offsets[part$source]))
    } else {
      fixed <- model$responses[[part$source]]$fixed
      design <- coefficient_design(model, fixed, covariates(fixed, part, size))
      dense <- c(dense, design$dense)
      pieces <- design$sparse
    }
    for (piece in pieces) {
      if (part$factor != 1) piece$x <- piece$x * part$factor
      piece$scale <- part$scale
      sparse[[length(sparse) + 1L]] <- piece
    }
  }
  new_design(size, dense, sparse, model$dense_nodes)
}

covariates <- function(fixed, part, size) {
  if (!is.null(part$matrix)) return(part$matrix)
  if (part$kind == "fixed") {
    x <- (if (is.null(fixed$codings)) fixed_matrix else sparse_fixed_matrix)(fixed, part$values, size)
    if (is.null(part$terms)) return(x)
    chosen <- fixed$assign %in% part$terms
    return(if (is.matrix(x)) x * rep(chosen, each = size) else sparse_entries(x, chosen[x$j]))
  }
  if (!is.numeric(part$values[[1L]]) || NCOL(part$values[[1L]]) != 1L) {
    abort("The shared coefficient `", part$label, "` must multiply a numeric vector.")
  }
  sparse_indicator(rep(part$column, size), length(fixed$names), part$values[[1L]])
}

# The design of x %*% beta, for one response's coefficients beta.
# Without `x`, its rows are the coefficients themselves.
coefficient_design <- function(model, fixed, x = NULL) {
  x <- x %||% (if (length(fixed$sparse)) sparse_diagonal else diag)(length(fixed$names))
  whitened <- seq_along(fixed$whitened)
  columns <- dense_columns(x, fixed$whitened)
  dense <- sparse <- list()
  if (length(whitened) && fixed$nodes[1L] > model$dense_nodes) {
    sparse <- list(new_piece(as_sparse(columns %*% fixed$transform), fixed$nodes[1L] - 1L))
  } else if (length(whitened)) {
    transform <- matrix(0, length(whitened), model$dense_nodes)
    transform[, fixed$nodes[whitened]] <- fixed$transform
    dense <- list(new_dense_piece(columns, transform))
  }
  if (length(fixed$sparse)) {
    before <- fixed$nodes[length(whitened) + 1L] - 1L
    sparse <- c(sparse, list(new_piece(sparse_columns(x, fixed$sparse), before)))
  }
  new_design(nrow(columns), dense, sparse, model$dense_nodes)
}

# Designs one below the other.
stack_designs <- function(designs, model) {
  stacked <- new_design(0L, width = model$dense_nodes)
  for (design in designs) {
    for (kind in c("dense", "sparse")) {
      for (piece in design[[kind]]) {
        piece$row_offset <- piece$row_offset + stacked$rows
        stacked[[kind]] <- c(stacked[[kind]], list(piece))
      }
    }
    stacked$rows <- stacked$rows + design$rows
  }
  stacked
}

# The design of a response's rows as its family expands them.
expanded_design <- function(model, response) {
  row <- response$observed$expansion$row
  predictor_design(model, c(parts_at_rows(response$parts, row), response$expansion_parts), length(row))
}

# A response's likelihood: its `rows` (in use, or expanded) that inform, and their `columns`, `offset` and
# `weights`. `origin` is the row in use that each came from.
likelihood_rows <- function(response) {
  observed <- response$observed
  expansion <- observed$expansion
  origin <- rows <- response$informative
  is_whole <- length(rows) == length(response$rows)
  pick <- if (is_whole) identity else function(x) x[rows]
  if (is.null(expansion)) {
    columns <- lapply(observed$columns, pick)
    offset <- pick(response$offset)
    weights <- pick(observed$weights)
  } else {
    rows <- if (is_whole) seq_along(expansion$row) else which(expansion$row %in% origin)
    origin <- pick(expansion$row)
    columns <- lapply(expansion$columns, pick)
    offset <- pick(expansion$offset) + (response$offset[origin] %||% 0)
    weights <- observed$weights[origin]
  }
  list(rows = rows, origin = origin, columns = columns, offset = offset, weights = weights)
}

# A response's parts, the family's own included, at the rows of its `likelihood`.
likelihood_parts <- function(response, likelihood) {
  parts <- response$parts
  if (!identical(likelihood$origin, seq_along(response$rows))) {
    parts <- parts_at_rows(parts, likelihood$origin)
  }
  c(parts, parts_at_rows(response$expansion_parts, likelihood$rows))
}

# The design of every row that has a likelihood, for the fixed effects and some `blocks`.
likelihood_design <- function(model, blocks = seq_along(model$blocks)) {
  stack_designs(model = model, lapply(model$responses, function(response) {
    likelihood <- likelihood_rows(response)
    is_wanted <- function(part) part$kind != "block" || part$source %in% blocks
    parts <- Filter(is_wanted, likelihood_parts(response, likelihood))
    predictor_design(model, parts, length(likelihood$rows))
  }))
}

# A design's columns for the nodes after `before`, as one sparse matrix. Unknown multipliers stand at
# distinct irrational values, so that no two terms cancel by accident.
design_columns <- function(design, before, size) {
  pieces <- Filter(function(p) p$node_offset >= before && p$node_offset < before + size, design$sparse)
  if (length(pieces) == 1L) {
    piece <- pieces[[1L]]
    is_placed <- piece$row_offset == 0L && piece$node_offset == before && length(piece$scale) == 0L
    if (is_placed) return(sparse_matrix(piece$i, piece$j, piece$x, c(design$rows, size)))
  }
  gather <- function(f) unlist(lapply(pieces, f))
  sparse_matrix(
    gather(function(p) p$i + p$row_offset), gather(function(p) p$j + (p$node_offset - before)),
    gather(function(p) p$x * prod(log(p$scale + 2))), c(design$rows, size)
  )
}

block_columns <- function(design, model) {
  offsets <- node_offsets(model)
  lapply(seq_along(model$blocks), function(k) design_columns(design, offsets[k], model$blocks[[k]]$size))
}

fixed_columns <- function(design, model) {
  rest <- model$fixed_nodes - model$dense_nodes
  # Thresholds that replace an intercept supply the mean just as it would.
  implied <- !vapply(model$responses, function(response) response$fixed$has_intercept, NA)
  if (rest == 0L && !any(implied)) return(dense_matrix(design))
  sizes <- vapply(model$responses, function(response) length(likelihood_rows(response)$rows), 0L)
  dense <- cbind(dense_matrix(design), outer(rep(seq_along(sizes), sizes), which(implied), "=="))
  rest <- design_columns(design, model$dense_nodes, rest)
  if (rest$dim[2L] > many_columns) return(sparse_cbind(as_sparse(dense), rest))
  cbind(dense, sparse_to_dense(rest))
}

# A sparse matrix times a design.
design_product <- function(a, design) {
  dense <- list(new_dense_piece(sparse_times(a, dense_matrix(design))))
  new_design(a$dim[1L], dense, width = design$width, lapply(design$sparse, function(piece) {
    entries <- sparse_matrix(piece$i + piece$row_offset, piece$j, piece$x, c(design$rows, max(piece$j, 0L)))
    replace(new_piece(sparse_product(a, entries), piece$node_offset), "scale", list(piece$scale))
  }))
}
