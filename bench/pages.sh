#!/usr/bin/env bash
# Times the review pages: a queue of 1,000 entries, and an entry whose diff has 5,000 lines of this project's Rust.
# Each must be served within 300 ms, the first time too. Usage: bench/pages.sh BINARY    Needs curl.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"
rounds=21

base=$(echo base | commit '' base base)
gate "$base" $'[paths]\nreview = ["held/"]\n[limits]\nparked = 100000'
park() { [[ $(push "$1" | verdict) = PARKED* ]] || fault "$1 was not parked"; }
for entry in $(seq 999); do park "$(echo "$entry" | commit "$base" "held-$entry" "held/$entry")"; done
cat "$(dirname "$0")"/../crates/claimhook-gate/src/{evaluation,review}/*.rs >"$root/source"
large=$(head -n 5000 "$root/source" | commit "$base" large held/large.rs)
park "$large"
# The branch moves on, so that the entry's page must work out a merge.
[ "$(push "$(echo 1 | commit "$base" other other)" | verdict)" = ACCEPTED ] || fault "the branch did not move"

"$claimhook" -C "$server" serve --listen 127.0.0.1:0 >"$root/url" &
pid=$!
trap 'kill "$pid"; rm -rf "$root"' EXIT
until [ -s "$root/url" ]; do sleep 0.05; done
url=$(cat "$root/url")

# measure NAME PATH ROW_PATTERN ROWS
measure() {
  for _ in $(seq "$rounds"); do
    curl -fsS --noproxy '*' -H "Authorization: Bearer ${url#*token=}" -o "$root/page" -w '%{time_total}\n' "${url%/*}$2"
  done >"$root/times"
  [ "$(grep -c "$3" "$root/page")" = "$4" ] || fault "$1 does not have its $4 rows"
  jq -sr --arg name "$1" 'map(. * 1000 | round) | "\($name): first \(.[0]) ms, median \(sort[length / 2 | floor]) ms, at most \(max) ms"' "$root/times"
  jq -se 'max < 0.3' "$root/times" >/dev/null || fault "$1 took more than 300 ms"
}

measure "the queue" / 'class="title"' 1000
measure "the entry" "/entry?repo=$(basename "$server" .git)&name=refs/needs-review/main/${large:0:12}" '^<tr' 5000
echo "its colours reach line $(grep '^<tr' "$root/page" | grep -n '<span' | tail -n 1 | cut -d : -f 1)"
finish
