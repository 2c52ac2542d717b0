# Prints a row of a Markdown table as soon as it is known.
table_row <- function(...) {
  cells <- lapply(c(list(), ...), function(x) {
    if (is.na(x)) "" else if (is.numeric(x)) format(signif(x, 3), big.mark = ",", scientific = FALSE) else x
  })
  cat("|", paste(cells, collapse = " | "), "|\n")
}

table_head <- function(...) {
  table_row(...)
  cat("|", strrep("---|", length(c(...))), "\n", sep = "")
}

print_markdown <- function(table) {
  table_head(names(table))
  for (row in seq_len(nrow(table))) table_row(table[row, ])
  cat("\n")
}
