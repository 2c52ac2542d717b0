lint_files <- function(files) unlist(lapply(files, lintr::lint), recursive = FALSE)

# object_usage_linter does not follow source(), so it is told the names that `files` define.
declare_names <- function(files) {
  statements <- unlist(lapply(files, function(file) as.list(parse(file))))
  assignments <- Filter(function(x) is.call(x) && identical(x[[1]], quote(`<-`)), statements)
  declared <- attach(NULL)
  for (x in assignments) assign(all.vars(x[[2]])[1], function(...) NULL, declared)
}

files <- system2("git", c("ls-files", shQuote(c("*.R", "*.Rmd"))), stdout = TRUE)
is_test <- startsWith(files, "tests/")
is_bench <- startsWith(files, "bench/")
invisible(loadNamespace("lapwing"))

# In this order, so that the package cannot lean on a helper unnoticed, nor a test on a benchmark.
lints <- lint_files(files[!is_test & !is_bench])
library(testthat)
declare_names(Sys.glob("tests/testthat/helper-*.R"))
lints <- c(lints, lint_files(files[is_test]))
declare_names(files[is_bench])
lints <- c(lints, lint_files(files[is_bench]))

for (lint in lints) print(lint)
cat(sprintf("lintr: %d findings in %d files\n", length(lints), length(files)))
quit(status = as.integer(length(lints) > 0))
