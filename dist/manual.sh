#!/bin/sh
# Writes man pages and shell completions. Usage: dist/manual.sh BINARY SHARE_DIR
set -eu
binary=$1 share=$2

mkdir -p "$share/man/man1" "$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
"$binary" man "$share/man/man1"
"$binary" completions bash >"$share/bash-completion/completions/claimhook"
"$binary" completions zsh >"$share/zsh/site-functions/_claimhook"
"$binary" completions fish >"$share/fish/vendor_completions.d/claimhook.fish"
