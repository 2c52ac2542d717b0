# Numbers, lists and labels as messages and tables show them.

# "3, 8, 9, 12, 20 and 14 more"
enumerate <- function(x, most = 5L) {
  shown <- toString(utils::head(x, most))
  if (length(x) > most) paste(shown, "and", length(x) - most, "more") else shown
}

backtick <- function(x) paste0("`", x, "`")

count_of <- function(n, noun) paste0(n, " ", noun, if (n != 1) "s")

percent_labels <- function(probabilities, gap = "") paste0(signif(100 * probabilities, 6L), gap, "%")

row_labels <- function(table) {
  ifelse(is.na(table$level), table$term, paste0(table$term, "[", table$level, "]"))
}

hyper_label <- function(hyper) if (is.na(hyper$level)) hyper$term else row_labels(hyper)

# Whole numbers keep their digits, and -0 loses its sign.
level_text <- function(x) as.character(level_label(x))

# The same, but whole numbers stay integers. R turns those into text only as each is looked at.
level_label <- function(x) {
  if (inherits(x, "POSIXct")) return(format(x, "%Y-%m-%d %H:%M:%S"))
  if (!is.numeric(x)) return(as.character(x))
  if (is.integer(x) || all(x == trunc(x) & abs(x) < 2e9)) as.integer(x) else sprintf("%.15g", x + 0)
}

with_commas <- function(count) format(count, big.mark = ",", scientific = FALSE)
