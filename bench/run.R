# Times lapwing as a user calls it, and prints Markdown tables. From the project's root, with
# lapwing installed:
#   Rscript bench/run.R [section ...] [--seed=1]
# The sections are the files of bench/speed. All of them take about 13 minutes on two cores.
library(lapwing)
options(lapwing.threads = 2, lapwing.progress = FALSE)
source("bench/markdown.R")
source("bench/timing.R")
source("bench/inputs.R")

arguments <- commandArgs(TRUE)
seed <- as.integer(c(sub("--seed=", "", grep("^--seed=", arguments, value = TRUE)), 1)[1])
sections <- grep("^--", arguments, value = TRUE, invert = TRUE)
if (!length(sections)) sections <- sub("[.]R$", "", list.files("bench/speed"))

for (section in sections) {
  cat("\n## ", section, "\n\n", sep = "")
  set.seed(seed)
  source(file.path("bench/speed", paste0(section, ".R")), local = new.env())
}
