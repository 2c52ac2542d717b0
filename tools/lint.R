lint_files <- function(files) unlist(lapply(files, lintr::lint), recursive = FALSE)

files <- system2("git", c("ls-files", shQuote(c("*.R", "*.Rmd"))), stdout = TRUE)
is_test <- startsWith(files, "tests/")
invisible(loadNamespace("lapwing"))
lints <- lint_files(files[!is_test])

# Only now, so that the package's own code cannot lean on testthat or on a helper unnoticed.
library(testthat)
helpers <- new.env(parent = asNamespace("lapwing"))
invisible(source_test_helpers("tests/testthat", helpers))
attach(helpers)
lints <- c(lints, lint_files(files[is_test]))

for (lint in lints) print(lint)
cat(sprintf("lintr: %d findings in %d files\n", length(lints), length(files)))
quit(status = as.integer(length(lints) > 0))
