#' Print or summarise a fit
#'
#' Both show the model and the posterior of its fixed effects and hyperparameters. `summary()` adds the
#' median, the size of each latent term, the log marginal likelihood, the time taken and the verdict of
#' [lgm_check()].
#'
#' @param x,object A fit from [lgm()], or its summary.
#' @param conf.level The probability of the equal-tailed credible intervals.
#' @param digits The number of significant digits.
#' @param ... Must be empty for `summary()`.
#' @return `summary()` gives a list whose `fixed` and `hyper` are tables as from [tidy.lgm_fit()].
#' @examples
#' summary(lgm(weight ~ Time + (1 | Chick), ChickWeight))
#' @export
summary.lgm_fit <- function(object, conf.level = 0.95, ...) { # nolint
  reject_dots("summary", ...)
  blocks <- object$model$blocks
  sizes <- vapply(blocks, function(block) as.integer(reported_size(block$sides)), 0L)
  summary <- list(
    fixed = tidy(object, "fixed", conf.level), hyper = tidy(object, "hyper", conf.level),
    model = unlist(lapply(object$model$responses, describe_response), use.names = FALSE),
    terms = stats::setNames(sizes, block_labels(blocks)),
    conf.level = conf.level, log_marginal_likelihood = object$posterior$log_marginal_likelihood,
    effective_parameters = object$posterior$effective_parameters,
    seconds = sum(object$timings[c("r", "engine")]), verdict = verdict(lgm_check(object))
  )
  structure(summary, class = "lgm_summary")
}

#' @rdname summary.lgm_fit
#' @export
print.lgm_fit <- function(x, digits = 3L, ...) {
  print_posterior(summary(x), c("estimate", "std.error", "conf.low", "conf.high"), digits, most = 12L)
  invisible(x)
}

#' @rdname summary.lgm_fit
#' @export
print.lgm_summary <- function(x, digits = 3L, ...) {
  print_posterior(x, c("estimate", "std.error", "conf.low", "median", "conf.high"), digits, most = 30L)
  cat("\n")
  if (length(x$terms)) {
    sizes <- paste0(names(x$terms), " [", x$terms, "]", collapse = ", ")
    writeLines(strwrap(paste("Latent terms [nodes]:", sizes), exdent = 2L))
  }
  cat(sprintf(
    "Log marginal likelihood %.2f, effective parameters %.1f, fitted in %s s\n",
    x$log_marginal_likelihood, x$effective_parameters, format(signif(x$seconds, 2L))
  ))
  writeLines(strwrap(paste("lgm_check():", x$verdict), exdent = 2L))
  invisible(x)
}

print_posterior <- function(summary, columns, digits, most) {
  writeLines(summary$model)
  headings <- c("mean", "sd", percent_labels(interval_probabilities(summary$conf.level)))
  names(headings) <- c("estimate", "std.error", "conf.low", "median", "conf.high")
  print_table("Fixed effects", summary$fixed, headings[columns], digits, most)
  print_table("Hyperparameters", summary$hyper, headings[columns], digits, most)
}

# Each row is formatted by itself, since rows have different units, with digits enough to show its sd.
print_table <- function(title, table, headings, digits, most) {
  if (nrow(table) == 0L) return()
  shown <- utils::head(table, most)
  cells <- t(apply(as.matrix(shown[names(headings)]), 1L, function(row) {
    decimals <- if (row[2L] > 0) digits - 1L - floor(log10(row[2L])) else digits
    if (decimals > 8L || max(abs(row)) > 1e9) return(formatC(row, digits, format = "e"))
    formatC(row, max(decimals, 0L), format = "f")
  }))
  dimnames(cells) <- list(paste0("  ", row_labels(shown)), unname(headings))
  cat("\n", title, "\n", sep = "")
  print(cells, quote = FALSE, right = TRUE, print.gap = 2L)
  if (nrow(table) > most) cat("  and", nrow(table) - most, "more: see tidy()\n")
}

describe_response <- function(response) {
  observed <- length(response$informative)
  counts <- c(observed, length(response$rows) - observed, response$size - length(response$rows))
  rows <- toString(paste(counts, c("observed", "predicted", "left out"))[counts > 0L])
  family <- format(response$observation$family)
  formula <- response$observation$formula
  if (is.null(response$name)) {
    return(c(formula_lines(formula, "Formula: "), paste(c("Family: ", "Rows:   "), c(family, rows))))
  }
  c(paste0("Response ", response$name, ": ", toString(c(family, rows))), formula_lines(formula, "  "))
}

# Lines break only between terms.
formula_lines <- function(formula, heading) {
  text <- gsub("\\s+", " ", deparse1(formula))
  outer_gap <- "(\\((?:[^()]++|(?1))*\\))(*SKIP)(*FAIL)|(?<=[+~]) "
  pieces <- strsplit(text, outer_gap, perl = TRUE)[[1L]]
  lines <- utils::capture.output(cat(pieces, fill = max(getOption("width") - nchar(heading), 20L)))
  paste0(c(heading, rep(strrep(" ", nchar(heading)), length(lines) - 1L)), trimws(lines))
}
