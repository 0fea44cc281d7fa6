#!/bin/sh
# Puts claimhook on this machine and, given a bare repository, gates it.
set -eu

usage() {
  cat <<'EOF'
Usage: ./install.sh [--prefix DIR] [REPO] [OPTIONS]

Installs the binary in DIR/bin, with its man pages and shell completions. DIR is ~/.local, or /usr/local for root;
every user who pushes must be able to run the binary there. In a checkout it is built first, which needs Rust.

With REPO, then runs `claimhook install REPO OPTIONS`:
  --judge-url URL --judge-model NAME   an OpenAI-compatible endpoint for the judge
  --operator NAME                      a pusher to whom no rule applies (repeatable)
EOF
}

fail() {
  echo "install.sh: $1" >&2
  exit "$2"
}

here=$(cd "$(dirname "$0")" && pwd)
prefix=
for _ in "$@"; do
  argument=$1
  shift
  if [ "$prefix" = next ]; then
    prefix="=$argument"
    continue
  fi
  case $argument in
    -h | --help) usage && exit ;;
    --prefix) prefix=next ;;
    --prefix=*) prefix=${argument#--prefix} ;;
    *) set -- "$@" "$argument" ;;
  esac
done
case $prefix in
  next | =) fail "--prefix needs a directory" 2 ;;
  =*) prefix=${prefix#=} ;;
  *) if [ "$(id -u)" = 0 ]; then prefix=/usr/local; else prefix=$HOME/.local; fi ;;
esac
if ! mkdir -p "$prefix/bin" 2>/dev/null || [ ! -w "$prefix/bin" ]; then
  fail "cannot write to $prefix/bin; choose another place with --prefix DIR" 2
fi

if [ -x "$here/bin/claimhook" ]; then
  binary=$here/bin/claimhook
else
  command -v cargo >/dev/null || fail "building needs Rust 1.95 or later (https://rustup.rs); a release archive needs none" 3
  cargo build --release --locked --manifest-path "$here/Cargo.toml" --target-dir "${CARGO_TARGET_DIR:-$here/target}"
  binary=${CARGO_TARGET_DIR:-$here/target}/release/claimhook
fi

# Replaced in one step, since a push may be running it.
if ! cmp -s "$binary" "$prefix/bin/claimhook"; then
  install -m 755 "$binary" "$prefix/bin/.claimhook.new"
  mv -f "$prefix/bin/.claimhook.new" "$prefix/bin/claimhook"
  "$here/dist/manual.sh" "$binary" "$prefix/share"
fi
echo "The binary is $prefix/bin/claimhook."
case :$PATH: in
  *":$prefix/bin:"*) ;;
  *) echo "That directory is not on your PATH. The hooks work without it; add it to run claimhook by name." ;;
esac

if [ $# -gt 0 ]; then
  exec "$prefix/bin/claimhook" install "$@"
fi
