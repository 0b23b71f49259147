#!/usr/bin/env bash
# The action's first step: names a Python of the host's that will do, or else the version to set up.
set -euo pipefail

wanted="${INPUT_PYTHON_VERSION:-auto}"
# Debian packages venv's ensurepip apart from Python itself.
suits='
import ensurepip, platform, sys
wanted = sys.argv[1]
is_wanted = wanted == "auto" or (platform.python_version() + ".").startswith(wanted + ".")
sys.exit(0 if sys.version_info >= (3, 11) and is_wanted else 1)
'
for name in python3 python3.11 python3.12 python3.13 python3.14; do
  if python=$(command -v "$name") && "$python" -I -c "$suits" "$wanted" 2>/dev/null; then
    echo "path=$python" >>"$GITHUB_OUTPUT"
    exit
  fi
done

if [ -z "${INPUT_PYTHON_VERSION:-}" ]; then
  echo "::error title=ptebench::This host has no Python 3.11 or later with venv. Install one, or remove python-version."
  exit 1
fi
# setup-python's builds for macOS run from this folder alone.
fixed=/Users/runner/hostedtoolcache
if [ "$RUNNER_OS" = macOS ] && [ ! -w "$fixed" ]; then
  echo "::error title=ptebench::This Mac has no suitable Python, and one can be set up only in $fixed." \
    "Install Python 3.11 or later (brew install python), or make that folder writable for the runner."
  exit 1
fi
echo "set-up=${wanted/#auto/3.11}" >>"$GITHUB_OUTPUT"
