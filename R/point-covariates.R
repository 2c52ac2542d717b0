# A named list of functions, images and one-layer rasters.
checked_covariates <- function(covariates, by) {
  if (inherits(covariates, "SpatRaster")) {
    covariates <- stats::setNames(terra::as.list(covariates), names(covariates))
  }
  usable <- function(x) {
    is.function(x) || inherits(x, "im") || (inherits(x, "SpatRaster") && terra::nlyr(x) == 1L)
  }
  if (!is.null(covariates) && !(is.list(covariates) && all(vapply(covariates, usable, NA)))) {
    abort("`covariates` must be a terra raster, or a named list of functions, images and one-layer rasters.")
  }
  taken <- c(survey_columns, by)
  if (length(setdiff(names(covariates), c("", taken))) != length(covariates)) {
    abort("Each of `covariates` needs a name of its own, other than ", toString(backtick(taken)), ".")
  }
  covariates
}

# The side of a pixel in the mesh's unit, where the two are in the same coordinates.
covariate_resolution <- function(covariate, mesh) {
  if (is.function(covariate)) return(Inf)
  if (inherits(covariate, "im")) return(min(covariate$xstep, covariate$ystep))
  if (!is_spherical(mesh) && !needs_projection(covariate, mesh$crs)) min(terra::res(covariate)) else 0
}

needs_projection <- function(raster, crs) {
  !is.null(crs) && nzchar(terra::crs(raster)) && sf::st_crs(terra::crs(raster)) != crs
}

# A missing value is an error: leaving out its row would shrink the window.
add_covariates <- function(rows, covariates, by, crs) {
  for (name in names(covariates)) {
    values <- covariate_values(covariates[[name]], rows, by, crs)
    if (!is.atomic(values) || length(values) != length(rows$x)) {
      abort("The covariate ", backtick(name), " must give one value for each pair of `x` and `y`.")
    }
    gaps <- which(is.na(values))
    if (length(gaps)) {
      places <- paste0("(", signif(rows$x[gaps], 7L), ", ", signif(rows$y[gaps], 7L), ")")
      abort(
        "The covariate ", backtick(name), " must cover the window, but is missing at ", enumerate(places, 3L),
        "."
      )
    }
    rows[[name]] <- values
  }
  list2DF(rows)
}

covariate_values <- function(covariate, rows, by, crs) {
  if (inherits(covariate, "im")) {
    return(spatstat.geom::lookup.im(covariate, rows$x, rows$y, naok = TRUE, strict = FALSE))
  }
  if (is.function(covariate)) {
    return(do.call(covariate, c(list(rows$x, rows$y), rows[intersect(by, names(formals(covariate)))])))
  }
  at <- cbind(rows$x, rows$y)
  if (needs_projection(covariate, crs)) at <- sf::sf_project(crs, sf::st_crs(terra::crs(covariate)), at)
  pixel_values <- function(at) terra::extract(covariate, at)[[1L]]
  values <- pixel_values(at)
  # A raster masked to the window lacks some pixels along its border, whose neighbours stand in.
  for (step in list(c(1, 0), c(-1, 0), c(0, 1), c(0, -1), c(1, 1), c(-1, 1), c(1, -1), c(-1, -1))) {
    gaps <- which(is.na(values))
    if (!length(gaps)) break
    values[gaps] <- pixel_values(sweep(at[gaps, , drop = FALSE], 2L, step * terra::res(covariate), "+"))
  }
  values
}
