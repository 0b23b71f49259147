"""The toolchain's files: Clang and LLD in Zig's wheel, and glibc and libstdc++ from conda-forge."""

from typing import NamedTuple

ZIG = "0.17.1"
GCC = "15.2.0"


class Pin(NamedTuple):
    name: str
    size: int
    sha256: str

    @property
    def platform(self) -> str:
        """Of a wheel: the first of its tags."""
        return self.name.rpartition("-")[2].partition(".")[0]


def _zig(platforms: str, size: int, sha256: str) -> Pin:
    return Pin(f"ziglang-{ZIG}-py3-none-{platforms}.whl", size, sha256)


# By the host's system and architecture.
COMPILERS = {
    ("linux", "x86_64"): _zig(
        "manylinux_2_12_x86_64.manylinux2010_x86_64.musllinux_1_1_x86_64",
        101083562,
        "ea6cc5d87b033cf0aedfbc8f9549a908cae6c50ac31f1698188fa48a74524b54",
    ),
    ("linux", "aarch64"): _zig(
        "manylinux_2_17_aarch64.manylinux2014_aarch64.musllinux_1_1_aarch64",
        98063064,
        "b7c5f02fccd40f89b999ee16a1f5ddced56e6182370f8affe494bcf8a28cf07e",
    ),
    ("macos", "aarch64"): _zig(
        "macosx_13_0_arm64", 100390379, "09953b6af7f64168b915180a42774f520f92d86ef6331b28e33915c7e1f0bb23"
    ),
    ("macos", "x86_64"): _zig(
        "macosx_13_0_x86_64", 104485232, "4e0b4b9c02b8d0d220e9948010f860b62ff11d96abb39762eca5fa2ef3f7bc97"
    ),
}

# By the target's architecture. All are in the channel's `noarch` folder, so they serve any host.
# glibc 2.28 is the oldest that ExecuTorch's wheels accept, so a runner built on it starts wherever they do.
SYSROOTS = {
    "aarch64": (
        Pin(
            "kernel-headers_linux-aarch64-4.18.0-h05a177a_9.conda",
            1248134,
            "5d224bf4df9bac24e69de41897c53756108c5271a0e5d2d2f66fd4e2fbc1d84b",
        ),
        Pin(
            "libgcc-devel_linux-aarch64-15.2.0-h55c397f_118.conda",
            2364690,
            "661e29553769ceb5874eb1ed6c00263fcd36fac9f5fe0fee65d5e5cac3187ff3",
        ),
        Pin(
            "libstdcxx-devel_linux-aarch64-15.2.0-ha7b1723_118.conda",
            17628403,
            "52afca5e24e0bbc840cf9c28b440dea2cebc4500e97084a38cdd27fdc8a3e57c",
        ),
        Pin(
            "sysroot_linux-aarch64-2.28-h585391f_9.conda",
            23644746,
            "1bd2db6b2e451247bab103e4a0128cf6c7595dd72cb26d70f7fadd9edd1d1bc3",
        ),
    ),
    "x86_64": (
        Pin(
            "kernel-headers_linux-64-4.18.0-he073ed8_9.conda",
            1278712,
            "41557eeadf641de6aeae49486cef30d02a6912d8da98585d687894afd65b356a",
        ),
        Pin(
            "libgcc-devel_linux-64-15.2.0-hcc6f6b0_120.conda",
            3085810,
            "a57003c6ea0d7464d06f1e37ac3832faa0578b48e51896c896d83eda01c83d04",
        ),
        Pin(
            "libstdcxx-devel_linux-64-15.2.0-hd446a21_120.conda",
            20731561,
            "3cabbd98a31d584517c9d8588f5a5b32b49d9898bcce379f41f6138d5af6d6be",
        ),
        Pin(
            "sysroot_linux-64-2.28-h4ee821c_9.conda",
            24008591,
            "c47299fe37aebb0fcf674b3be588e67e4afb86225be4b0d452c7eb75c086b851",
        ),
    ),
}
