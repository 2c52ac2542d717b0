# Prior sds of the default, in units of the family's scale: see ?default_priors.
default_widths <- c(slope = 5, level = 10, sparse = 10)

# The working coordinates of the fixed effects, in which their prior is independent: `transform`, and the
# `mean` and `sd` of each coordinate (the whitened ones, then the sparse ones). `priors` describes the
# prior by coefficient.
fixed_prior <- function(fixed, basis, x, response) {
  given <- given_priors(fixed$names, response)
  whitened <- fixed$whitened
  sparse <- fixed$sparse
  level <- basis$level
  offset <- if (is.null(response$offset)) 0 else mean(response$offset[response$informative])
  centre <- if (fixed$has_intercept) response$observed$centre - offset else 0
  scale <- response$observed$scale
  # Without an intercept the slopes may have to carry the predictor's level.
  if (length(level) == 0L) scale <- sqrt(scale^2 + centre^2)
  mean <- numeric(length(whitened))
  sd <- rep(default_widths[["slope"]] * scale, length(whitened))
  mean[level] <- centre
  sd[level] <- sqrt((default_widths[["level"]] * scale)^2 + (response$observed$centre_sd %||% 0)^2)
  # What each coefficient's default speaks of: itself, or for the intercept the level.
  subject <- basis$directions
  intercept <- which(fixed$names[whitened] == "(Intercept)")
  subject[intercept, ] <- as.double(seq_along(whitened) == intercept)
  priors <- given
  priors$is_default <- is.na(given$sd)
  priors$mean[whitened] <- subject %*% mean
  priors$sd[whitened] <- sqrt(subject^2 %*% sd^2)
  if (length(sparse)) {
    priors$mean[sparse] <- 0
    priors$sd[sparse] <- default_widths[["sparse"]] * scale / nonzero_size(sparse_columns(x, sparse))
  }
  priors$mean[!priors$is_default] <- given$mean[!priors$is_default]
  priors$sd[!priors$is_default] <- given$sd[!priors$is_default]
  working <- list(transform = basis$directions, mean = mean, sd = sd)
  if (!all(priors$is_default[whitened])) {
    working <- replace_priors(working, subject, given$mean[whitened], given$sd[whitened])
  }
  list(
    transform = working$transform, mean = c(working$mean, priors$mean[sparse]),
    sd = c(working$sd, priors$sd[sparse]), priors = priors
  )
}

nonzero_size <- function(x) {
  size <- sqrt(image_squares(x) / tabulate(x$j, x$dim[2L]))
  replace(size, is.na(size), 1)
}

# Writes the prior as L z ~ N(m, I): a row for each given prior, and for the other coefficients their
# joint marginal under the default. Rotating z by L's right singular vectors keeps the columns white and
# makes the prior diagonal, without ever squaring L's condition number.
replace_priors <- function(default, subject, mean, sd) {
  given <- !is.na(sd)
  rows <- default$transform[given, , drop = FALSE] / sd[given]
  targets <- mean[given] / sd[given]
  if (!all(given)) {
    kept <- t(qr.Q(qr.default(t(subject[!given, , drop = FALSE]) * default$sd, tol = 0)))
    kept <- kept / rep(default$sd, each = nrow(kept))
    rows <- rbind(rows, kept)
    targets <- c(targets, kept %*% default$mean)
  }
  # Rows in decreasing size keep the small singular values accurate.
  ranking <- order(rowSums(rows^2), decreasing = TRUE, method = "radix")
  parts <- La.svd(t(rows[ranking, , drop = FALSE]))
  list(
    transform = default$transform %*% parts$u, mean = drop(parts$vt %*% targets[ranking]) / parts$d,
    sd = 1 / parts$d
  )
}

# The user's `mean` and `sd` by coefficient, NA where there is none.
given_priors <- function(names, response) {
  prior <- response$observation$prior
  prior_intercept <- response$observation$prior_intercept
  given <- list(mean = rep(NA_real_, length(names)), sd = rep(NA_real_, length(names)))
  set <- function(where, prior, argument) {
    if (!is_prior(prior) || prior$kind != "normal") {
      abort("`", argument, "` must be a `prior_normal()`, since coefficients are Gaussian in these models.")
    }
    given$mean[where] <<- prior$mean
    given$sd[where] <<- prior$sd
  }
  if (is.list(prior) && !is.object(prior)) {
    check_prior_names(names_or_blank(prior), names, prior_intercept)
    for (name in names(prior)) set(names == name, prior[[name]], paste0("prior$", name))
  } else if (!is.null(prior)) {
    set(names != "(Intercept)", prior, "prior")
  }
  if (!is.null(prior_intercept)) {
    if (!"(Intercept)" %in% names) abort("`prior_intercept` is given, but the model has no intercept.")
    set(names == "(Intercept)", prior_intercept, "prior_intercept")
  }
  given
}

check_prior_names <- function(given, coefficients, prior_intercept) {
  if (!all(nzchar(given)) || anyDuplicated(c(given, if (!is.null(prior_intercept)) "(Intercept)"))) {
    abort("A list in `prior` must name each coefficient once, as in `list(x = prior_normal(0, 1))`.")
  }
  unknown <- setdiff(given, coefficients)
  if (length(unknown)) {
    abort(
      "`prior` names ", enumerate(backtick(unknown)), ", but the coefficients are ",
      enumerate(backtick(coefficients), 20L), "."
    )
  }
}
