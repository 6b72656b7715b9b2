#!/usr/bin/env bash
# Writes the Python stubs into the folder given. Run by `make stubs` and `make lint`.
set -euo pipefail
target=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$(dirname "$0")"
python -m grpc_tools.protoc -I. --python_out="$scratch" --mypy_out=quiet:"$scratch" nextpoint/v1/*.proto
# The stubs ship in the client, so that it installs without the service.
for file in "$scratch"/nextpoint/v1/*; do
  sed -E -e 's/^from nextpoint\.v1 /from nextpoint_client.v1 /' \
    -e "s/'nextpoint\.v1\.([a-z]+_pb2)'/'nextpoint_client.v1.\1'/" "$file" >"$target/${file##*/}"
done
echo '"""Generated from proto/ by `make stubs`."""' >"$target/__init__.py"
