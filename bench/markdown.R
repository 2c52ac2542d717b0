source("bench/timing.R")

print_markdown <- function(table) {
  table_head(names(table))
  for (row in seq_len(nrow(table))) table_row(table[row, ])
  cat("\n")
}
