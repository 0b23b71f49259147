"""The few variables that the runner and its recorders start with.

A profiler copies the stack, where a process keeps its environment, into files that are uploaded.
"""

import os
import re
from fnmatch import fnmatchcase

from device_agents.errors import UsageError

VARIABLE = "ORCHESTRATE_RUNNER_ENV"  # on the host: further names to keep

_KEPT = (
    *("PATH", "HOME", "TMPDIR", "TZ", "LANG", "LC_*", "PERF_EXEC_PATH"),
    # The loader, the allocator and the sanitizers.
    *("LD_*", "DYLD_*", "GLIBC_TUNABLES", "MALLOC_*", "Malloc*", "SCUDO_OPTIONS", "*SAN_OPTIONS"),
    *("ANDROID_ROOT", "ANDROID_DATA", "ANDROID_ART_ROOT", "ANDROID_I18N_ROOT", "ANDROID_TZDATA_ROOT"),
    # ExecuTorch, and the libraries under its kernels and backends.
    *("ET_*", "XNN_*", "OMP_*", "GOMP_*", "KMP_*", "MKL_*", "OPENBLAS_*", "VECLIB_*", "ONEDNN_*"),
    *("ADSP_LIBRARY_PATH", "CDSP_LIBRARY_PATH", "DSP_LIBRARY_PATH", "QNN_*", "ORCHESTRATE_QNN_HTP"),
    *("VK_*", "MVK_*", "MESA_*", "LP_NUM_THREADS", "OCL_ICD_*", "DISPLAY", "WAYLAND_DISPLAY"),
    *("XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_DATA_DIRS", "MTL_*", "MLX_*"),
    *("OPENVINO_*", "OV_*", "ZE_*", "CUDA_*", "CUBLAS_*", "CUDNN_*", "ORCHESTRATE_CUDART"),
)
_NEVER = ("*TOKEN*", "*SECRET*", "*PASS*", "*KEY*", "*CREDENTIAL*", "*AUTH*")  # even in a family above
_CHILD_PREFIXES = ("SIMCTL_CHILD_", "DEVICECTL_CHILD_")  # Apple's tools hand these to the app


def restart_script(script: str) -> str:
    """The first lines of a shell script, which start it again with only those of the device's variables."""
    keep = r'''eval "set -- \"\$@\" \${$name+\"$name=\$$name\"}"'''
    asked = f"{'|'.join(names)}) {keep} ;; " if (names := asked_for()) else ""
    return f"""if [ "$1" != restarted ]; then
set -f; set --
for word in $(env); do name=${{word%%=*}}; case $name in
'' | [0-9]* | *[!A-Za-z0-9_]*) ;; {asked}{"|".join(_NEVER)}) ;; {"|".join(_KEPT)}) {keep} ;;
esac; done
exec env -i "$@" sh {script} restarted
fi"""


def for_apple_tools() -> dict[str, str]:
    """The host's environment, less what the tools would hand to the app and the runner does not get."""

    def stays(name: str) -> bool:
        prefix = next((prefix for prefix in _CHILD_PREFIXES if name.startswith(prefix)), None)
        return prefix is None or _is_kept(name.removeprefix(prefix))

    return {name: value for name, value in os.environ.items() if stays(name)}


def asked_for() -> list[str]:
    names = os.environ.get(VARIABLE, "").replace(",", " ").split()
    if wrong := [name for name in names if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
        raise UsageError(
            f"${VARIABLE} holds {wrong[0].partition('=')[0]!r}{' with a value' * ('=' in wrong[0])}, "
            "which is not a variable's name",
            "List names alone, as in MY_BACKEND_LOG,MY_BACKEND_MODE.",
        )
    return names


def _is_kept(name: str) -> bool:
    kept, never = (any(fnmatchcase(name, pattern) for pattern in one) for one in (_KEPT, _NEVER))
    return name in asked_for() or (kept and not never)
