"""C++ names that the device's profiler left mangled."""

import ctypes
from functools import cache


@cache
def _runtime() -> ctypes.CDLL | None:
    for name in ("libstdc++.so.6", "libc++abi.dylib", "libc++abi.so.1"):
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


def demangle(symbol: str) -> str:
    """Returns the symbol as it is when it is no C++ name, or when this host has no C++ runtime."""
    name, at, version = symbol.partition("@")
    if not name.startswith("_Z") or (runtime := _runtime()) is None:
        return symbol
    decode = runtime["__cxa_demangle"]
    decode.restype = ctypes.c_void_p
    address = decode(name.encode(), None, None, None)
    if not address:
        return symbol
    readable = ctypes.string_at(address).decode(errors="replace")
    runtime.free(ctypes.c_void_p(address))
    return readable + at + version
