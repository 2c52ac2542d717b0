#' Heavy-tailed responses
#'
#' \eqn{y = \eta + \mathrm{sd} \sqrt{(\mathrm{df} - 2) / \mathrm{df}} \; t}, where \eqn{t} has
#' Student's distribution on `df` degrees of freedom, so that `sd` is the standard deviation.
#' Outliers pull the fit less than they would a Gaussian one.
#' @param df The degrees of freedom, above 2: a prior or a number. The default is
#'   `prior_gamma(2, 0.1)`.
#' @inheritParams family_gaussian
#' @inherit family_gaussian return seealso
#' @export
#' @examples
#' lgm(stack.loss ~ Air.Flow + Water.Temp, stackloss, family_student(df = 4))
family_student <- function(df = NULL, sd = NULL) {
  new_family("student", bind_student, "identity", hypers = list(df = df, sd = sd))
}

own_df <- function(family) own_hyper(family, "df", prior_gamma(2, 0.1), start = 8, lower = 2)

bind_student <- function(family, response) {
  y <- numeric_response(family, response)
  seen <- without_missing(y)
  spread <- spread_of(seen, abs(seen[1]))
  start <- start_within(stats::mad(seen), 0.01 * spread, spread)
  list(
    columns = list(y), hypers = list(own_df(family), own_sd(family, spread, start)),
    centre = stats::median(seen), scale = spread
  )
}
