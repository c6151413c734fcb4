#!/usr/bin/env bash
# Move the runtime role's hashed locks to the newest versions that fit. Needs uv.
# A changed lock means a new runtime, and so a restart, on every host.
set -euo pipefail

locks=$(realpath "$(dirname "$0")/../roles/vllm_runtime/files/locks")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# lock NAME LIKE PYTHONS PLATFORM REQUIREMENT...
# It keeps the versions of the lock LIKE where it can, so that the two share uv's cache.
lock() {
  local name=$1 like=$2 pythons=$3 platform=$4
  shift 4
  mkdir "$scratch/$name"
  [ "$like" = - ] || cp "$scratch/$like/uv.lock" "$scratch/$name"
  cat > "$scratch/$name/pyproject.toml" <<TOML
[project]
name = "lock"
version = "0"
requires-python = "$pythons"
dependencies = [$(printf '"%s", ' "$@")]

[tool.uv]
package = false
no-build = true
environments = ["$platform"]
required-environments = ["$platform"]
TOML
  uv export --project "$scratch/$name" --quiet --no-header --no-annotate > "$scratch/$name.txt"
  { echo "# Written by tools/lock.sh for Python $pythons from: $*"; cat "$scratch/$name.txt"; } > "$locks/$name.txt"
}

# only_additions NAME BASE: leave in the lock NAME only what BASE lacks. It must agree on the rest.
only_additions() {
  local name=$1 base=$2
  pins() { grep -o '^[a-z0-9][^ ]*' "$scratch/$1.txt" | sort -u; }
  if comm -13 <(pins "$name") <(pins "$base") | grep .; then
    echo "$name does not keep these versions of $base. Bound them in both." >&2
    exit 1
  fi
  # Whole lines are compared, as BASE may have a package for only some versions of Python.
  awk 'NR == FNR { base[$0]; next } /^[^ ]/ { keep = !($0 in base) } keep' "$scratch/$base.txt" "$locks/$name.txt" \
    > "$scratch/additions.txt"
  cp "$scratch/additions.txt" "$locks/$name.txt"
}

linux="sys_platform == 'linux'"
# Python 3.14 has no cuda-tile wheel that fits this torch.
for_vllm=('>=3.10,<3.14' "$linux and platform_machine == 'x86_64'")
# Older transformers misread GLM-5.2's rope width.
new=(vllm==0.24.0 'transformers>=5.12')
# vLLM 0.24.0 declares this bound, as a later FastAPI breaks a package that 0.23.0 uses too.
old=(vllm==0.23.0 'transformers>=5.12' 'fastapi<0.137')
ray=('ray[serve,default]' pandas ipython bitsandbytes lm-format-enforcer torch-c-dlpack-ext)

lock vllm-0.24.0 - "${for_vllm[@]}" "${new[@]}"
lock vllm-0.23.0 vllm-0.24.0 "${for_vllm[@]}" "${old[@]}"
lock ray-for-0.24.0 vllm-0.24.0 "${for_vllm[@]}" "${new[@]}" "${ray[@]}"
lock ray-for-0.23.0 vllm-0.23.0 "${for_vllm[@]}" "${old[@]}" "${ray[@]}"
only_additions ray-for-0.24.0 vllm-0.24.0
only_additions ray-for-0.23.0 vllm-0.23.0
# What vLLM's setup.py needs besides torch, when nothing is compiled.
lock packaging - "${for_vllm[@]}" 'setuptools>=77.0.3,<81' 'setuptools-scm>=8' 'setuptools-rust>=1.9' wheel
lock tools - '>=3.9' "$linux" uv huggingface_hub hf_xet supervisor
