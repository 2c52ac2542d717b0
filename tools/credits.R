# Writes inst/AUTHORS from the manifests of the bundled Rust crates.
source("tools/crates.R")

crates <- bundled_crates()
crates <- crates[order(crates$folder, method = "radix"), ]
authors <- vapply(crates$authors, function(names) toString(sub(" *<.*", "", names)), "")
authors <- ifelse(nzchar(authors), authors, paste("the contributors to", crates$name))
home <- ifelse(is.na(crates$repository), paste0("https://crates.io/crates/", crates$name), crates$repository)

writeLines(con = "inst/AUTHORS", useBytes = TRUE, c(
  "lapwing is built with the Rust crates below, whose copyright is their authors'. A release bundles",
  "their sources, with the licence files that they ship, in src/rust/vendor.tar.xz.",
  "",
  "faer also carries the notices of code that it derives from Eigen (MPL-2.0), and from LAPACK and",
  "SuiteSparse's AMD and COLAMD (BSD).",
  "",
  "This file is written by tools/credits.R.",
  sprintf("\n%s %s\n  Authors: %s\n  Licence: %s\n  Source: %s", crates$name, crates$version, authors,
          crates$license, home)
))
