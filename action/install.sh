#!/usr/bin/env bash
# The action's first step: installs this checkout of ptebench, and says where its cache is.
set -euo pipefail

venv="$RUNNER_TEMP/ptebench-venv"
cache="${ORCHESTRATE_CACHE:-$RUNNER_TEMP/ptebench-cache}"

[ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
  "$GITHUB_ACTION_PATH${INPUT_EXTRAS:+[$INPUT_EXTRAS]}"

# Later steps get the command, and keep their own Python.
mkdir -p "$venv/command"
ln -sf "$venv/bin/orchestrate" "$venv/command/orchestrate"
echo "$venv/command" >>"$GITHUB_PATH"

# A job builds only the runners that it needs, so each job name has a cache entry of its own.
digest=$(
  cd "$GITHUB_ACTION_PATH"
  {
    echo "${INPUT_EXECUTORCH:-} $GITHUB_JOB"
    find device_agents/runner device_agents/build orchestrator/config/settings.py -type f ! -name '*.pyc' |
      LC_ALL=C sort | xargs cat
  } | cksum | cut -d' ' -f1
)

{
  echo "python=$venv/bin/python"
  echo "cache=$cache"
  echo "runners=$cache/runners"
  echo "cache-key=ptebench-$RUNNER_OS-$RUNNER_ARCH-$digest"
} >>"$GITHUB_OUTPUT"
