#' Cross-validation without refitting
#'
#' Leaves out each row, or each group of rows, and gives the log density with which the other rows
#' predict it. Leaving out whole clusters, regions or periods measures how the model predicts new ones,
#' which leaving out single rows does not.
#'
#' At each integration point \eqn{\theta}{theta}, the group's part is divided out of the Gaussian
#' approximation from expectation propagation, and its true likelihood is integrated against what is left.
#' The points are then reweighted:
#' \deqn{1 / p(y_G \mid y_{-G}) = E[1 / p(y_G \mid y_{-G}, \theta) \mid y].}{
#'   1 / p(y_G | y_-G) = E[1 / p(y_G | y_-G, theta) | y].}
#' The first step is exact for a Gaussian likelihood, and otherwise least accurate for outliers, whose
#' `elpd` may be off by 0.1 or so. The second fails for a group that largely decides the hyperparameters by
#' itself, and a warning names such groups. A group may depend on at most 2,000 latent nodes, and cannot be
#' predicted if it alone informs a flat direction of an intrinsic term.
#'
#' @param fit A fit from [lgm()].
#' @param groups `NULL` to leave out one row at a time; a formula such as `~ patient` or `~ region + year`,
#'   whose combinations of values in the data are the groups; or a vector with a label for each row. With
#'   several responses, a formula or a named list of these, and rows with equal labels leave together.
#'   Rows whose label is `NA` are never left out.
#' @param ... Must be empty.
#' @param response With several responses, the name of the only one whose rows are left out.
#' @return A data frame with a row for each group: its label `group` (a row's number, if there are no
#'   groups), its number of observed `rows`, its `elpd`, and the `efficiency` of the reweighting, from 0 to 1.
#' @seealso [compare()]
#' @examples
#' fit <- lgm(weight ~ Time + (1 | Chick), ChickWeight)
#' sum(lgm_cv(fit)$elpd)
#' sum(lgm_cv(fit, ~Chick)$elpd)
#' @export
lgm_cv <- function(fit, groups = NULL, ..., response = NULL) {
  reject_dots("lgm_cv", ...)
  cross_validate(fit, groups, response, "The fit")
}

# `name` is what a warning calls the fit.
cross_validate <- function(fit, groups, response, name) {
  responses <- chosen_responses(fit, response)
  table <- if (is.null(groups)) leave_rows_out(fit, responses) else leave_groups_out(fit, responses, groups)
  doubtful <- !is.finite(table$elpd) | table$efficiency < 0.2
  if (any(doubtful)) {
    warn(
      name, " changes too much without ", if (is.null(groups)) "row" else "group",
      if (sum(doubtful) > 1L) "s " else " ",
      enumerate(table$group[doubtful]), " for its `elpd` to be reliable. Refit with these responses missing.",
      class = "cross_validation"
    )
  }
  list2DF(table)
}

leave_rows_out <- function(fit, responses) {
  stack_tables(lapply(responses, function(response) {
    scores <- pointwise_criteria(fit, response)
    rows <- data_rows(response)
    list(
      group = if (length(responses) > 1L) paste0(response$prefix, rows) else rows,
      rows = rep(1L, length(rows)), elpd = scores$log_cpo, efficiency = scores$efficiency
    )
  }))
}

leave_groups_out <- function(fit, responses, groups) {
  labels <- lapply(unname(responses), group_labels, groups, length(responses) > 1L)
  all <- if (length(labels) == 1L) labels[[1L]] else unlist(lapply(labels, as.character))
  distinct <- unique(all[!is.na(all)])
  if (length(distinct) == 0L) abort("`groups` is missing in every row that has a response.")
  numbers <- unlist(Map(function(labels, response) {
    match(labels, distinct)[observation_origins(response)]
  }, labels, responses))
  observations <- unlist(lapply(responses, observation_numbers, model = fit$model), use.names = FALSE)
  kept <- !is.na(numbers)
  scores <- revisit_fit(fit, "criteria", observations = observations[kept], groups = numbers[kept])
  list(
    group = distinct, rows = tabulate(match(all, distinct), length(distinct)), elpd = scores$log_cpo,
    efficiency = scores$efficiency
  )
}

groups_of_response <- function(response, groups, is_joint) {
  if (identical(class(groups), "list") && !is.null(response$name)) {
    return(groups[[response$name]] %||% abort("`groups` has no element ", backtick(response$name), "."))
  }
  if (is_joint && !inherits(groups, "formula")) {
    abort("With several responses, `groups` must be a formula, or a list named by response.")
  }
  groups
}

# The label of each informative row.
group_labels <- function(response, groups, is_joint) {
  groups <- groups_of_response(response, groups, is_joint)
  size <- data_size(response)
  if (inherits(groups, "formula") && length(groups) == 2L && length(all.vars(groups))) {
    variables <- formula_variables(stats::terms(groups, allowDotAsName = TRUE))
    values <- lapply(variables, evaluate, response$observation$data, environment(groups), size)
    groups <- if (length(values) == 1L) values[[1L]] else interaction(values, drop = TRUE, sep = ",")
  }
  if (!is.atomic(groups) || length(groups) != size) {
    abort("`groups` must be a formula such as `~ g`, or have a label for each of the data's ", size, " rows.")
  }
  groups[data_rows(response)]
}
