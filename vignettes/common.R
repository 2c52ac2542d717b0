# What every vignette does first. It ends the page early if a package that it `needs` is missing.
start_vignette <- function(needs = character()) {
  knitr::opts_chunk$set(
    collapse = TRUE, comment = "#>", fig.width = 7, fig.height = 3.2, dpi = 90, fig.retina = 1
  )
  options(digits = 3, width = 90)
  set.seed(1)
  absent <- Filter(function(name) !requireNamespace(name, quietly = TRUE), c("ggplot2", needs))
  if (length(absent)) knitr::knit_exit(paste0("This page needs the packages ", toString(absent), "."))
  if (!length(absent)) ggplot2::theme_set(ggplot2::theme_minimal(10))
}

number <- function(x, digits = 2) {
  sub("[.]$", "", formatC(signif(x, digits), digits, format = "fg", flag = "#"))
}

percent <- function(x) paste0(round(100 * x), "%")

# A row of a summary table in words: "0.73 (0.53 to 0.99)".
with_interval <- function(row, show = number) {
  paste0(show(row$estimate), " (", show(row$conf.low), " to ", show(row$conf.high), ")")
}

row_of <- function(fit, term, ...) {
  table <- generics::tidy(fit, ...)
  table[table$term == term, ]
}
