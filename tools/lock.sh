#!/usr/bin/env bash
# Move the runtime role's hashed locks to the newest versions that fit. Needs uv.
# A changed lock means a new runtime, and so a restart, on every host.
set -euo pipefail

locks=$(realpath "$(dirname "$0")/../roles/vllm_runtime/files/locks")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# lock NAME PYTHONS PLATFORM REQUIREMENT...
lock() {
  local name=$1 pythons=$2 platform=$3
  shift 3
  mkdir "$scratch/$name"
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

linux="sys_platform == 'linux'"
# Older transformers misread GLM-5.2's rope width. Python 3.14 has no cuda-tile wheel that fits this torch.
lock vllm-0.24.0 '>=3.10,<3.14' "$linux and platform_machine == 'x86_64'" vllm==0.24.0 'transformers>=5.12'
lock tools '>=3.9' "$linux" uv huggingface_hub hf_xet supervisor
