#!/usr/bin/env bash
# Generates src/messages.ts and compiles the page. Both are committed, so that running the server
# needs no Node.js. With --check it changes nothing, and fails if either is out of date.
set -euo pipefail
cd "$(dirname "$0")"
built=../../service/nextpoint/web/static/js
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --ignore-scripts --silent
stale() { echo 'Run `make stubs`.' >&2; exit 1; }

python generate.py >"$scratch/messages.ts"
if [ "${1:-}" = --check ]; then
  diff "$scratch/messages.ts" src/messages.ts || stale
else
  cp "$scratch/messages.ts" src/messages.ts
fi
node_modules/.bin/tsc -p page --outDir "$scratch/js"
if [ "${1:-}" = --check ]; then
  diff -r "$scratch/js" "$built" || stale
else
  rm -rf "$built" && cp -r "$scratch/js" "$built"
fi
