"""The NDK build, with a stand-in toolchain file and an install made from the wheel's real libraries."""

import shutil
import subprocess

import pytest

from device_agents import qnn
from device_agents.build.elf import read_elf
from device_agents.build.install import UNINSTALLED_HEADERS
from device_agents.build.sdk import fetch_sdk
from device_agents.build.tools import host_arch
from device_agents.bundle import RunnerBundle
from device_agents.contract import Monitor

TOOLCHAIN = """
if(NOT ANDROID_PLATFORM AND NOT CMAKE_PROJECT_NAME STREQUAL CMAKE_TRY_COMPILE)
  message(FATAL_ERROR "ANDROID_PLATFORM is not set")
endif()
set(ANDROID ON)
# Unoptimized, only to make the test quick.
set(CMAKE_CXX_COMPILE_OBJECT "<CMAKE_CXX_COMPILER> <DEFINES> <INCLUDES> <FLAGS> -O0 -o <OBJECT> -c <SOURCE>")
"""
BACKEND = """
#include <executorch/runtime/backend/interface.h>
using namespace executorch::runtime;
static const Error registered = register_backend({NAME, nullptr});
"""
WHEEL_LIBRARY_OF_TARGET = {
    "executorch": "",
    "extension_data_loader": "",
    "extension_flat_tensor": "",
    "extension_named_data_map": "",
    "extension_threadpool": "_threadpool",
    "optimized_native_cpu_ops_lib": "_kernels_optimized",
    "xnnpack_backend": "_backend_xnnpack",
}


def imported(target, kind, location, properties=""):
    return (
        f"add_library({target} {kind} IMPORTED)\n"
        f'set_target_properties({target} PROPERTIES IMPORTED_LOCATION "{location}" {properties})\n'
    )


@pytest.fixture
def ndk(tmp_path):
    toolchain = tmp_path / "ndk/build/cmake/android.toolchain.cmake"
    toolchain.parent.mkdir(parents=True)
    toolchain.write_text(TOOLCHAIN)
    return tmp_path / "ndk"


@pytest.fixture
def prefix(tmp_path):
    """As `cmake --install` leaves it in a checkout, with a static Vulkan and a shared QNN backend."""
    sdk = fetch_sdk("1.6.0", "linux", host_arch(), Monitor())
    checkout = tmp_path / "executorch"
    prefix = checkout / "cmake-out"
    include, lib = shutil.copytree(sdk / "include", prefix / "include"), prefix / "lib"
    (checkout / "extension").mkdir()
    for name in UNINSTALLED_HEADERS:
        (include / "executorch/extension" / name).rename(checkout / "extension" / name)
    numbers = zip(("MAJOR", "MINOR", "PATCH"), "170", strict=True)
    version = "".join(f"#define ET_VERSION_{part} {number}\n" for part, number in numbers)
    (include / "executorch/runtime/core/version.h").write_text(version)

    package = lib / "cmake/ExecuTorch"
    package.mkdir(parents=True)
    targets = ""
    for target, part in WHEEL_LIBRARY_OF_TARGET.items():
        library = shutil.copy(sdk / f"lib/libexecutorch{part}.so", lib)
        targets += imported(
            target, "SHARED", library, "INTERFACE_COMPILE_DEFINITIONS ET_EVENT_TRACER_ENABLED"
        )

    headers = [f"-I{include}", f"-I{include}/executorch/runtime/core/portable_type/c10"]
    compile_backend = [
        "c++",
        "-std=c++17",
        "-fPIC",
        "-DC10_USING_CUSTOM_GENERATED_MACROS",
        *headers,
        "-xc++",
        "-",
    ]
    vulkan, qnn = (
        lib / "libvulkan_backend.a",
        lib / "executorch/backends/qualcomm/libqnn_executorch_backend.so",
    )
    qnn.parent.mkdir(parents=True)
    for name, flags in (
        ("Vulkan", ["-c", "-o", lib / "v.o"]),
        ("Qnn", ["-shared", f"-Wl,-soname,{qnn.name}", "-o", qnn]),
    ):
        subprocess.run(
            [*compile_backend, f'-DNAME="{name}Backend"', *flags], input=BACKEND, text=True, check=True
        )
    subprocess.run(["ar", "rcs", vulkan, lib / "v.o"], check=True)
    whole = f'INTERFACE_LINK_OPTIONS "SHELL:LINKER:--whole-archive {vulkan} LINKER:--no-whole-archive"'
    targets += imported("vulkan_backend", "STATIC", vulkan, whole) + imported(
        "qnn_executorch_backend", "SHARED", qnn
    )
    (package / "ExecuTorchTargets.cmake").write_text(targets)
    (package / "executorch-config.cmake").write_text(
        'include("${CMAKE_CURRENT_LIST_DIR}/ExecuTorchTargets.cmake")\n'
    )
    return prefix


@pytest.fixture
def qnn_sdk(tmp_path):
    places = [f"lib/aarch64-android/{name}" for name in (qnn.HTP, qnn.SYSTEM)]
    for name in (*places, *qnn.dsp_libraries(73).values(), *qnn.dsp_libraries(75).values()):
        (tmp_path / "qnn" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "qnn" / name).write_text("synthetic")
    return {"QNN_SDK_ROOT": str(tmp_path / "qnn")}


@pytest.fixture
def build(orchestrate, prefix, ndk):
    def run(*words, **options):
        android = ("--target", "android", "--arch", host_arch(), "--executorch-prefix", prefix, "--ndk", ndk)
        return orchestrate("runner", "build", *android, "-o", "bundle", *words, **options)

    return run


def test_the_runner_links_and_carries_the_installs_backends(build, qnn_sdk, run_job, zoo, tmp_path):
    built = build(env=qnn_sdk)
    bundle = RunnerBundle.load(tmp_path / "bundle")
    assert (bundle.flavour, bundle.executorch, bundle.tracer) == ("android-ndk", "1.7.0", True)
    carried = {"libqnn_executorch_backend.so", "libQnnHtp.so", "libQnnHtpV75Skel.so", "libexecutorch.so"}
    assert {f"lib/{name}" for name in carried} <= bundle.files.keys()
    assert "lib/libc.so.6" not in bundle.files
    assert bundle.backends == ("VulkanBackend", "QnnBackend")
    assert f"ADSP_LIBRARY_PATH={bundle.root}/lib" in bundle.command(str(bundle.root))

    assert all(read_elf(bundle.root / program).alignment >= 16384 for program in bundle.programs.values())
    if host_arch() == "x86_64":  # whose libraries, unlike the programs, are aligned to 4 KB
        assert bundle.alignment == 4096 and "16 KB pages cannot load lib/libexecutorch.so" in built.stderr

    shutil.rmtree(tmp_path / "executorch")
    assert run_job(zoo("mlp"), bundle=bundle).output().shape == (4, 8)
    linked = run_job(zoo("missing_backend"), bundle=bundle, status=1).result["error"]
    assert all(name in linked for name in ("VulkanBackend", "QnnBackend", "XnnpackBackend"))


def test_all_that_the_build_lacks_is_named_at_once(build, orchestrate, prefix, ndk, qnn_sdk, tmp_path):
    doctor = ("doctor", "--executorch-prefix", prefix)
    assert "missing" not in orchestrate(*doctor, env={**qnn_sdk, "ANDROID_NDK_HOME": str(ndk)}).stdout

    targets = prefix / "lib/cmake/ExecuTorch/ExecuTorchTargets.cmake"
    targets.write_text(targets.read_text().replace("extension_flat_tensor", "something_else"))
    other = "aarch64" if host_arch() == "x86_64" else "x86_64"
    refusal = build("--arch", other, "--ndk", tmp_path, "--soc", "SM8750", env=qnn_sdk, status=2).stderr
    found = orchestrate(*doctor, env={"QNN_SDK_ROOT": "", "ANDROID_NDK_HOME": str(tmp_path)}, status=1).stdout
    for told in (" ".join(text.split()) for text in (refusal, found)):
        assert all(part in told for part in ("not an Android NDK", "EXTENSION_FLAT_TENSOR", "QNN_SDK_ROOT"))
    assert f"built for {host_arch()}, not {other}" in refusal and "libQnnHtpV79Skel.so" in refusal
    assert "Tensor G3 is none" in build("--soc", "Google Tensor G3", env=qnn_sdk, status=2).stderr
    assert not (tmp_path / "bundle").exists()
