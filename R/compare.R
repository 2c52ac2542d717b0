#' Compare fits to the same rows
#'
#' Ranks fits by their expected log predictive density (elpd). The standard error of a difference comes
#' from the paired differences \eqn{d_i} of the \eqn{n} rows or groups, as \eqn{\sqrt{n} \, sd(d)}{
#' sqrt(n) sd(d)}. A difference of less than about two standard errors is weak evidence.
#'
#' The fits must have the same responses and weights in the same order, so a transformed response, or a
#' covariate whose missing values remove rows, is an error. A density and a probability are not comparable:
#' do not set a continuous family against a discrete one.
#'
#' A flat prior has no scale, so there is no Bayes factor between fits whose intrinsic terms have different
#' flat directions, such as the linear trend of an `rw2()` that only one of them has.
#'
#' @param ... Two or more fits from [lgm()], or one list of them. Names label the rows.
#' @param criterion `"loo"` for cross-validation, or `"waic"`.
#' @param groups,response As in [lgm_cv()]. With `response`, each joint fit is judged on that response
#'   alone, and may be compared with a fit that has no other.
#' @return A data frame with the best fit first: `model`, `elpd` and its `std.error`, `elpd_diff` from the
#'   best and its `se_diff`, `log_marginal_likelihood`, and the `log_bayes_factor` against the first row,
#'   `NA` where there is none.
#' @examples
#' plain <- lgm(y ~ lbase + trt, MASS::epil, poisson())
#' mixed <- lgm(y ~ lbase + trt + (1 | subject), MASS::epil, poisson())
#' compare(plain, mixed)
#' @export
compare <- function(..., criterion = "loo", groups = NULL, response = NULL) {
  fits <- named_fits(list(...), as.list(substitute(list(...)))[-1L])
  check_option(criterion, "criterion", c("loo", "waic"))
  if (criterion == "waic" && !is.null(groups)) abort("`groups` needs `criterion = \"loo\"`.")
  judged <- lapply(fits, function(fit) if (!is.null(names(fit$model$responses))) response)
  if (all(lengths(judged) == 0L)) judged[] <- list(response)
  responses <- Map(chosen_responses, fits, judged)
  for (name in names(fits)[-1L]) refuse_other_rows(responses[c(names(fits)[1L], name)])
  pointwise <- lapply(names(fits), function(name) {
    if (criterion == "loo") return(cross_validate(fits[[name]], groups, judged[[name]], backtick(name))$elpd)
    unlist(lapply(responses[[name]], function(own) elpd_waic(pointwise_criteria(fits[[name]], own))))
  })
  ranking <- order(vapply(pointwise, sum, 0), decreasing = TRUE)
  pointwise <- pointwise[ranking]
  fits <- fits[ranking]
  differences <- lapply(pointwise, `-`, pointwise[[1L]])
  error_of_sum <- function(x) sqrt(length(x) * stats::var(x))
  evidence <- unname(vapply(fits, function(fit) fit$posterior$log_marginal_likelihood, 0))
  list2DF(list(
    model = names(fits), elpd = vapply(pointwise, sum, 0), std.error = vapply(pointwise, error_of_sum, 0),
    elpd_diff = vapply(differences, sum, 0), se_diff = vapply(differences, error_of_sum, 0),
    log_marginal_likelihood = evidence,
    log_bayes_factor = replace(evidence - evidence[1L], !has_bayes_factor(fits), NA)
  ))
}

named_fits <- function(fits, expressions) {
  if (length(fits) == 1L && is.list(fits[[1L]]) && !is.object(fits[[1L]])) {
    fits <- fits[[1L]]
    expressions <- vector("list", length(fits))
  }
  labels <- names_or_blank(fits)
  for (k in which(!nzchar(labels))) {
    labels[k] <- if (is.name(expressions[[k]])) as.character(expressions[[k]]) else paste0("model", k)
  }
  is_fit <- vapply(fits, inherits, NA, "lgm_fit")
  if (!all(is_fit)) {
    abort("`compare()` takes fits from `lgm()`, which ", backtick(labels[!is_fit][1L]), " is not.")
  }
  if (length(fits) < 2L) abort("`compare()` needs two or more fits. `glance()` describes one.")
  stats::setNames(fits, make.unique(labels))
}

# NULL if two lists of responses are the same observations, else what differs.
row_difference <- function(a, b) {
  if (length(a) != length(b) || (length(a) > 1L && !identical(names(a), names(b)))) return("their responses")
  unlist(Map(a, b, f = function(a, b) {
    same <- function(read) {
      values <- lapply(list(a, b), function(response) take_rows(read(response), response$informative))
      isTRUE(all.equal(c(unclass(values[[1L]])), c(unclass(values[[2L]])), check.attributes = FALSE))
    }
    counts <- c(length(a$informative), length(b$informative))
    if (counts[1L] != counts[2L]) return(paste0("their numbers of rows, ", counts[1L], " and ", counts[2L]))
    # One response may be written in several ways, and two families may store it in different ways.
    if (!same(function(r) r$y) && !same(function(r) do.call(cbind, r$observed$columns))) {
      return("the values of the response")
    }
    if (!same(function(r) r$observed$weights %||% rep(1, length(r$rows)))) "their weights"
  }))[1L]
}

refuse_other_rows <- function(pair) {
  difference <- row_difference(pair[[1L]], pair[[2L]])
  if (is.null(difference)) return(invisible())
  abort(
    paste(backtick(names(pair)), collapse = " and "), " were fitted to different rows: they differ in ",
    difference, ". Fit both to the same rows, with the response on the same scale.",
    class = "different_rows"
  )
}

# Whether each fit has the first one's observations and flat directions.
has_bayes_factor <- function(fits) {
  flats <- lapply(fits, function(fit) flat_terms(fit$model))
  is_within <- function(a, b) all(vapply(a, function(term) any(vapply(b, identical, NA, term)), NA))
  same_flats <- vapply(flats, function(flat) is_within(flat, flats[[1L]]) && is_within(flats[[1L]], flat), NA)
  if (!all(same_flats)) {
    inform(
      "No Bayes factor for ", enumerate(backtick(names(fits)[!same_flats])), " against ",
      backtick(names(fits)[1L]), ", since their intrinsic terms have different flat directions.",
      class = "flat_directions"
    )
  }
  same_flats & vapply(fits, function(fit) {
    is.null(row_difference(fit$model$responses, fits[[1L]]$model$responses))
  }, NA)
}

# What defines each term's flat directions, and their effect on the predictor.
flat_terms <- function(model) {
  delayedAssign("designs", block_columns(likelihood_design(model), model))
  terms <- lapply(seq_along(model$blocks), function(k) {
    flat <- block_rows(model$blocks[[k]], "flat")
    if (flat$dim[1L] > 0L) list(flat, model$blocks[[k]]$pins, designs[[k]])
  })
  terms[lengths(terms) > 0L]
}
