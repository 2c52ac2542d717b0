name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Tests, linters and the release tarball, on the oldest R supported.
  debian:
    runs-on: ubuntu-latest
    container: rust:bookworm
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: bash .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: tarball
          path: lapwing_*.tar.gz

  # CRAN's checks of that tarball, on the newest R and the oldest Rust supported.
  cran:
    needs: debian
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: tarball
      - run: rustup default "$(sed -n 's/^rust-version = "\([0-9.]*\).*/\1/p' src/rust/Cargo.toml)"
      - if: runner.os == 'Windows'
        run: rustup target add x86_64-pc-windows-gnu
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::rcmdcheck
      - shell: Rscript {0}
        env:
          _R_CHECK_CRAN_INCOMING_: false
        run: |
          rcmdcheck::rcmdcheck(Sys.glob("lapwing_*.tar.gz"), args = c("--as-cran", "--no-manual"), error_on = "warning")
