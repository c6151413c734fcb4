#!/usr/bin/env bash
# sanity.sh DIRECTORY [OPTION...]: `ansible-test sanity` on the tracked and new files, with DIRECTORY for its own.
set -euo pipefail
directory=$(realpath -m "$1")
shift

# ansible-test wants the collection at this path, and cannot follow the links under collections/.
copy=$directory/ansible_collections/glm_fleet/ampere
rm -rf "$copy"
mkdir -p "$copy" "$directory/.ansible/test/cache"
git ls-files -z --cached --others --exclude-standard -- . ':!collections' |
  tar --create --null --ignore-failed-read --files-from - | tar --extract --directory "$copy"
git init --quiet "$copy"

# It would download get-pip.py, which a site with only a package mirror cannot. Python carries a pip of its own.
pip=$("$(dirname "$(command -v ansible-test)")/python" -c '
from types import SimpleNamespace
from ansible_test._internal.python_requirements import get_venv_packages
print(get_venv_packages(SimpleNamespace(version=""))["pip"].replace(".", "_"))')
cat >"$directory/.ansible/test/cache/get_pip_$pip.py" <<'SCRIPT'
import subprocess, sys
subprocess.run([sys.executable, "-m", "ensurepip"], check=True)
subprocess.run([sys.executable, "-m", "pip", "install", *(word for word in sys.argv if "==" in word)], check=True)
SCRIPT

for settings in .config .pip; do ln -sfn "$HOME/$settings" "$directory/$settings"; done  # pip's, such as a mirror
cd "$copy"
HOME=$directory exec ansible-test sanity "$@"
