# The factorisation's and the selected inverse's GFLOP/s on one thread, beside faer's dense product.
example <- c("--package", "lapwing-engine", "--example", "kernels", "--manifest-path", "src/rust/Cargo.toml")
system2("cargo", c("run", "--quiet", "--release", example, "--", "1"))
