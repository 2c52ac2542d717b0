#!/bin/sh
# Compiles the engine into src/liblapwing.a, for Makevars. The argument, on Windows, is Rust's target.
# A release tarball builds offline from vendor.tar.xz and leaves nothing behind. CARGO_TARGET_DIR,
# if set, keeps the compiled crates from one installation to the next.
set -e
cd "$(dirname "$0")"
target=$1
set -- build --lib --locked --jobs 2 --profile dist ${target:+--target "$target"}

native_path() { if [ -n "$target" ]; then cygpath -m "$1"; else echo "$1"; fi; }

if [ -f vendor.tar.xz ]; then
  scratch="$PWD/scratch"
  trap 'rm -rf "$scratch"' EXIT
  export CARGO_HOME="$scratch/home"
  output=${CARGO_TARGET_DIR:-$scratch}
  # Cargo reuses a compiled crate only if its source is in the same place.
  rm -rf "$output/lapwing-crates"
  mkdir -p "$output/lapwing-crates"
  (cd "$output/lapwing-crates" && tar -xJf -) < vendor.tar.xz
  sources=$(native_path "$output/lapwing-crates/vendor")
  set -- "$@" --offline --config 'source.crates-io.replace-with="bundled"' \
    --config "source.bundled.directory=\"$sources\""
else
  output=${CARGO_TARGET_DIR:-$PWD/target}
fi

if [ -n "$target" ]; then
  # Rust asks the linker for libgcc_eh, which Rtools has merged into libgcc.
  mkdir -p "$output/libgcc_mock"
  touch "$output/libgcc_mock/libgcc_eh.a"
  LIBRARY_PATH="$LIBRARY_PATH;$(native_path "$output/libgcc_mock")"
  export LIBRARY_PATH
fi

echo cargo "$@"
cargo "$@" --target-dir "$output"
cp "$output/${target:+$target/}dist/liblapwing.a" ..
