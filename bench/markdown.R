print_markdown <- function(table) {
  line <- function(cells) cat("| ", paste(cells, collapse = " | "), " |\n", sep = "")
  line(names(table))
  cat("|", strrep("---|", ncol(table)), "\n", sep = "")
  for (row in seq_len(nrow(table))) line(vapply(table[row, ], as.character, ""))
  cat("\n")
}
