#!/usr/bin/env bash
# Installs this checkout of ptebench, and says where its cache is.
set -euo pipefail

venv="$RUNNER_TEMP/ptebench-venv"
cache="${ORCHESTRATE_CACHE:-$RUNNER_TEMP/ptebench-cache}"

# A Python that was set up finds its own library only in the folder of GitHub's hosted runners. The job's
# environment is not ours to change, so each program that starts this Python says where the library is.
prelude=""
if [ -n "$SET_UP_PYTHON" ] && [ "$RUNNER_OS" = Linux ]; then
  library=$(printf %q "${SET_UP_PYTHON%/bin/*}/lib")
  prelude="export LD_LIBRARY_PATH=$library\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
fi
eval "$prelude"

# starter FILE PROGRAM
starter() {
  printf '#!/usr/bin/env bash\n%s\nexec %q "$@"\n' "$prelude" "$2" >"$1"
  chmod +x "$1"
}

[ -x "$venv/bin/python" ] || "${SET_UP_PYTHON:-$HOST_PYTHON}" -m venv "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
  "$GITHUB_ACTION_PATH${INPUT_EXTRAS:+[$INPUT_EXTRAS]}"

# Later steps get the command, and keep their own Python.
mkdir -p "$venv/command"
starter "$venv/command/orchestrate" "$venv/bin/orchestrate"
starter "$venv/python" "$venv/bin/python"
echo "$venv/command" >>"$GITHUB_PATH"

# A job builds only the runners that it needs, so each job name has a cache entry of its own.
digest=$(
  cd "$GITHUB_ACTION_PATH"
  {
    echo "${INPUT_EXECUTORCH:-} $GITHUB_JOB"
    grep -rh --include='*.py' '^DEFAULT_EXECUTORCH' orchestrator
    find device_agents/runner device_agents/build -type f ! -name '*.pyc' | LC_ALL=C sort | xargs cat
  } | cksum | cut -d' ' -f1
)

# ptebench writes only in a folder that it made, so it makes the one that the cached runners are restored to.
runners=$(
  ORCHESTRATE_CACHE="$cache" "$venv/bin/python" -P -c \
    'from device_agents.ownership.cache import claim; print(claim("runners"))'
)

{
  echo "python=$venv/python"
  echo "cache=$cache"
  echo "runners=$runners"
  echo "cache-key=ptebench-$RUNNER_OS-$RUNNER_ARCH-$digest"
} >>"$GITHUB_OUTPUT"
