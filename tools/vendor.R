# Packs the sources of the Rust crates into the .tar.xz file that the argument names.
source("tools/crates.R")

archive <- commandArgs(TRUE)
vendor <- file.path(tempdir(), "vendor")
invisible(cargo("vendor", "--versioned-dirs", shQuote(vendor)))
bundled <- bundled_crates()$folder

for (crate in list.files(vendor, full.names = TRUE)) {
  if (basename(crate) %in% bundled) {
    unlink(file.path(crate, c("tests", "test_data", "fixtures", "examples")), recursive = TRUE)
  } else {
    # Cargo wants the manifest of every locked crate, even of those for tests and other platforms.
    unlink(setdiff(list.files(crate, full.names = TRUE), file.path(crate, "Cargo.toml")), recursive = TRUE)
    dir.create(file.path(crate, "src"))
    file.create(file.path(crate, "src", "lib.rs"))
  }
  record <- file.path(crate, ".cargo-checksum.json")
  writeLines(sprintf('{"files":{},"package":"%s"}', jsonlite::read_json(record)$package), record)
}

quit(status = system2("tar", c("-cJf", shQuote(archive), "-C", shQuote(tempdir()), "vendor")))
