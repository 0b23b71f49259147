"""What an export for QNN needs. Without `QNN_SDK_ROOT`, ExecuTorch would download Qualcomm's SDK."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from device_agents import qnn as sdk
from device_agents.errors import UsageError

_OLDEST_EXECUTORCH = (1, 6)
_WITHOUT_FP16 = 68  # the generation of the DSP


def check(chip: str | None, precision: str) -> None:
    if precision == "fp16" and sdk.generation_of(chip) == _WITHOUT_FP16:
        raise UsageError(f"The NPU of the {chip} has no fp16", "Export it in int8.")
    if missing := lacks():
        raise UsageError(f"Exporting for qnn needs {' and '.join(missing)}", sdk.how_to_get_host_library())


def lacks() -> list[str]:
    from importlib import metadata

    installed = next((one.version for one in metadata.distributions(name="executorch")), None)
    is_recent = tuple(map(int, re.findall(r"\d+", installed or "")[:2])) >= _OLDEST_EXECUTORCH
    newer = "ExecuTorch 1.6 or later" + (f" (this is {installed})" if installed else "")
    return [newer] * (not is_recent) + ["Qualcomm's libraries"] * (sdk.host_library() is None)


@contextmanager
def environment() -> Iterator[None]:
    import ctypes
    import tempfile

    library = sdk.host_library()
    assert library is not None
    # Loaded after Qualcomm's, GCC's unwinder would bind to LLVM's, and torch's first exception would crash.
    ctypes.CDLL("libstdc++.so.6")
    # ExecuTorch opens them by name alone, which finds those that are already loaded.
    for name in (sdk.SYSTEM, sdk.HTP):
        try:
            ctypes.CDLL(str(library.with_name(name)))
        except OSError as error:
            remedy = "Install what it names; Qualcomm's own SDK needs libc++."
            raise UsageError(f"Qualcomm's libraries did not load ({error})", remedy) from error
    with tempfile.TemporaryDirectory(prefix="ptebench-qnn-") as root:
        if sdk.own_sdk() is None:
            link = Path(root, sdk.HOST_FOLDER)
            link.parent.mkdir()
            link.symlink_to(library.parent)
        os.environ[sdk.SDK_VARIABLE] = str(sdk.own_sdk() or root)
        yield
