#!/usr/bin/env bash
# python.sh VERSION DIRECTORY: leave that Python as DIRECTORY/bin/pythonVERSION, whether or not the machine has it.
set -euo pipefail
version=$1
directory=$(realpath -m "$2")
export UV_SYSTEM_CERTS=1 UV_PYTHON_INSTALL_DIR=$directory/own

rm -rf "$directory"
mkdir -p "$directory/bin"
if found=$(uv python find --system --no-project "$version" 2>/dev/null); then
  :
elif command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --override-channels --channel=conda-forge --prefix "$directory/own" "python=$version"
  found=$directory/own/bin/python$version
else
  uv python install --quiet --no-bin "$version"
  found=$(uv python find --system --no-project "$version")
fi
ln -s "$found" "$directory/bin/python$version"
touch "$directory/ready"
