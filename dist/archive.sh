#!/bin/sh
# Builds the release archive, whose install.sh needs no Rust, and prints its path.
# Usage: dist/archive.sh [OUTPUT_DIR [BINARY]]    The defaults are target/dist and a fresh release build.
set -eu
top=$(cd "$(dirname "$0")/.." && pwd)
output=${1:-$top/target/dist}
binary=${2:-${CARGO_TARGET_DIR:-$top/target}/release/claimhook}
if [ $# -lt 2 ]; then
  cargo build --release --locked --manifest-path "$top/Cargo.toml"
fi

name=claimhook-$("$binary" --version | cut -d ' ' -f 2)-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/$name/bin" "$stage/$name/dist" "$output"
cp "$binary" "$stage/$name/bin/claimhook"
cp "$top/dist/manual.sh" "$stage/$name/dist/"
for part in README.md CHANGELOG.md SECURITY.md CONTRIBUTING.md LICENSE install.sh docs examples hooks; do
  cp -R "$top/$part" "$stage/$name/"
done
"$top/dist/manual.sh" "$binary" "$stage/$name/share"
tar -C "$stage" --owner=0 --group=0 -czf "$output/$name.tar.gz" "$name"
echo "$output/$name.tar.gz"
