# nolint start: object_name_linter.

#' @exportS3Method emmeans::recover_data
recover_data.lgm_fit <- function(object, data = NULL, response = NULL, ...) {
  rows <- prediction_rows(object, response)
  response <- rows$response
  terms <- grid_terms(response, population_parts(object, response))
  if (is.null(data)) {
    values <- lapply(stats::setNames(nm = all.vars(terms)), function(name) {
      evaluate(as.name(name), rows$data, response$scope)
    })
    # Anything shorter than the data is a setting, such as the degree of a polynomial.
    is_column <- vapply(values, NROW, 0L) >= max(rows$selected, rows$size)
    data <- lapply(
      values[is_column], function(value) take_rows(at_data_rows(value, rows), response$informative)
    )
    data <- structure(data, class = "data.frame", row.names = seq_along(response$informative))
    settings <- names(values)[!is_column]
  } else {
    settings <- setdiff(all.vars(terms), names(data))
  }
  call <- call("lgm", formula = response$observation$formula)
  emmeans::recover_data(call, terms, NULL, data = droplevels(data), params = settings)
}

#' @exportS3Method emmeans::emm_basis
emm_basis.lgm_fit <- function(object, trms, xlev, grid, response = NULL, ndraws = NULL, ...) {
  name <- response
  response <- choose_response(object$model, name)
  family <- response$observation$family
  parts <- population_parts(object, response)
  labels <- vapply(parts, `[[`, "", "label")
  for (part in response$parts) {
    if (part$label %in% labels || (part$kind == "block" && !holds_mean(object, part))) next
    abort(
      "emmeans would set `", part$label, "` to zero, but it holds a mean or a slope. Add that as a fixed ",
      "effect, or use `predict()`."
    )
  }
  basis <- if (length(parts) == 1L) {
    coefficient_basis(object, response, grid, ndraws)
  } else {
    row_basis(object, prediction_rows(object, name, grid, labels, FALSE), ndraws)
  }
  c(basis, list(
    nbasis = matrix(NA), dffun = function(k, dfargs) Inf, dfargs = list(),
    misc = emmeans::.std.link.labels(list(family = family$name, link = family$link), list())
  ))
}

# nolint end

# The parts of the population-level predictor. A shared predictor has several parts under one label, and
# counts only if they all do.
population_parts <- function(fit, response) {
  counts <- vapply(response$parts, function(part) {
    sides <- if (part$kind == "block") fit$model$blocks[[part$source]]$sides
    is.null(sides) || (sides$main$model %in% c("walk", "rw2d") && is.null(sides$group))
  }, NA)
  labels <- vapply(response$parts, `[[`, "", "label")
  response$parts[!labels %in% labels[!counts]]
}

holds_mean <- function(fit, part) isTRUE(fit$model$blocks[[part$source]]$holds_mean)

# The fixed part's terms, with the other parts' variables and the offsets.
grid_terms <- function(response, parts) {
  others <- unlist(lapply(parts[-1L], function(part) all.vars(as.expression(part$variables))))
  offsets <- lapply(response$offsets, function(offset) call("offset", offset))
  additions <- c(lapply(others, as.name), offsets)
  sum <- Reduce(function(a, b) call("+", a, b), additions, response$fixed$terms[[2L]])
  terms <- stats::terms(stats::as.formula(call("~", sum), response$scope))
  variables <- attr(terms, "variables")
  variables[seq_along(parts[[1L]]$variables) + 1L] <- unname(parts[[1L]]$variables)
  structure(terms, predvars = variables)
}

coefficient_basis <- function(fit, response, grid, ndraws) {
  values <- lapply(response$parts[[1L]]$variables, evaluate, grid, response$scope, nrow(grid))
  names <- coefficient_names(response)
  basis <- list(
    X = fixed_matrix(response$fixed, values, nrow(grid)), bhat = coef(fit)[names],
    V = vcov(fit)[names, names, drop = FALSE]
  )
  if (!is.null(ndraws)) basis$post.beta <- lgm_draws(fit, ndraws, "fixed")[, names, drop = FALSE]
  basis
}

# The parameters are the predictor's coordinates in an orthonormal basis of the grid's design.
row_basis <- function(fit, rows, ndraws) {
  design <- rows_design(rows)
  columns <- lapply(design$sparse, function(piece) {
    used <- unique(piece$j)
    sparse_to_dense(sparse_matrix(piece$i, match(piece$j, used), piece$x, c(design$rows, length(used))))
  })
  span <- qr(do.call(cbind, c(list(dense_matrix(design)), columns)), tol = 1e-10)
  x <- qr.Q(span)[, seq_len(span$rank), drop = FALSE]
  basis <- list(
    X = x, bhat = drop(summarise_rows(fit, rows, list(type = "link"))$estimate %*% x),
    V = design_covariance(fit, rows$model, design_product(as_sparse(t(x)), design))
  )
  if (!is.null(ndraws)) basis$post.beta <- draw_rows(fit, rows, "link", ndraws, FALSE) %*% x
  basis
}
