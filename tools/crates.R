cargo <- function(...) {
  output <- system2("cargo", c(..., "--locked", "--quiet", "--manifest-path=src/rust/Cargo.toml"), TRUE)
  if (!is.null(attr(output, "status"))) stop("cargo failed.", call. = FALSE)
  output
}

# Cargo's metadata for the crates that some platform of R compiles into lapwing, or runs to build it.
bundled_crates <- function() {
  platforms <- c(
    outer(c("x86_64-", "aarch64-"), c("unknown-linux-gnu", "unknown-linux-musl", "apple-darwin"), paste0),
    "x86_64-pc-windows-gnu", "aarch64-pc-windows-gnullvm", "x86_64-unknown-freebsd"
  )
  tree <- cargo("tree", "--edges=normal,build", "--prefix=none", paste0("--target=", platforms))
  used <- sub("^(\\S+) v(\\S+).*", "\\1-\\2", tree)
  crates <- jsonlite::parse_json(cargo("metadata", "--format-version=1"), simplifyVector = TRUE)$packages
  crates$folder <- paste0(crates$name, "-", crates$version)
  crates[crates$folder %in% used & !is.na(crates$source), ]
}
