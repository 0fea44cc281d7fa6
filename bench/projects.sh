#!/usr/bin/env bash
# Runs `claimhook init --gate DIR`, with no other flag, on a copy of each clone, and counts the trials that pass.
# Usage: bench/projects.sh BINARY CLONE...    With LOGS=DIR, all that init prints is kept there.
#
# docs/figures.md has one try each of blinker, brace-expansion, byteorder, cachetools, cleo, cwalk, go-humanize, ms, prop-types and
# scule. They use pip, poetry, npm, pnpm, yarn, Cargo, Go and CMake. cwalk's CMake file asks for a test switch that it never declares.
set -euo pipefail
binary=$(realpath "${1:?usage: bench/projects.sh BINARY CLONE...}")
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
logs=$(realpath -m "${LOGS:-$scratch/logs}")
mkdir -p "$logs"

passed=0
for clone in "$@"; do
  name=$(basename "$clone")
  log=$logs/$name.log
  cp -a "$clone" "$scratch/$name"
  SECONDS=0
  result=fails
  # A project for which init finds no command also exits 0, so the line of the trial decides.
  if "$binary" -C "$scratch/$name" init --gate "$scratch/$name.git" >"$log" 2>&1; then
    if grep -q '^ok  *verify  *passes' "$log"; then
      result=passes
    elif grep -q '^warning  *verify  *on .* passed and' "$log"; then
      result='passes, with failing tests'
    fi
  fi
  [ "$result" = fails ] || passed=$((passed + 1))
  printf '%-20s %4d s  %-27s %s\n' "$name" "$SECONDS" "$result" "$(sed -n 's/^  verify  *//p' "$log" | cut -c1-70)"
  rm -rf "${scratch:?}/$name" "$scratch/$name.git"
done
echo "$passed of $# pass their trial."
