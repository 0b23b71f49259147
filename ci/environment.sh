# shellcheck shell=bash
# Sourced by the scripts beside it: where the checkout, its virtual environment and its downloads are.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
export PTEBENCH_CI_CACHE=${PTEBENCH_CI_CACHE:-$root/.cache}
tools=$PTEBENCH_CI_CACHE/tools
export PATH=$venv/bin:$tools/bin:$PATH
