#!/bin/sh
# Serves a model on loopback with llama.cpp, and prints the policy that makes it the judge.
set -eu

if [ $# -lt 1 ] || [ $# -gt 2 ] || [ "$1" = --help ] || [ "$1" = -h ]; then
  cat >&2 <<'USAGE'
Usage: examples/local-judge.sh MODEL [PORT]

MODEL is a .gguf file, or a Hugging Face repository of such files for llama.cpp to download.
PORT is 8080 unless given. The server runs until Ctrl-C.
USAGE
  exit 2
fi
model=$1
port=${2:-8080}
context=8192

if ! command -v llama-server >/dev/null; then
  echo "llama-server is not on the PATH. Install llama.cpp, for example from conda-forge or Homebrew." >&2
  exit 3
fi
if [ -f "$model" ]; then
  source=--model
elif [ "${model%.gguf}" = "$model" ]; then
  source=--hf-repo
else
  echo "There is no file $model." >&2
  exit 2
fi

cat <<POLICY
[judge]
url = "http://127.0.0.1:$port/v1"
model = "$(basename "$model" .gguf | tr -d '\\"')"
context_tokens = $context
timeout_secs = 600
parallel = 1
body.chat_template_kwargs.enable_thinking = false
POLICY

# One slot, so that every question reuses the instructions that the last one left in the server's cache.
exec llama-server "$source" "$model" --host 127.0.0.1 --port "$port" --ctx-size "$context" --parallel 1 >&2
