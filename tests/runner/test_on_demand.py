"""The LLM kernels and the wheel's other backends, which only a model that calls them gets."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from device_agents.build import macho, resolve_runner
from device_agents.build.sdk import fetch_sdk
from device_agents.build.sources import RUNNER_SOURCES
from device_agents.build.tools import host_arch, host_system
from device_agents.build.torch_stand_in import TORCH_SYMBOL, fit_stand_in
from device_agents.build.wheel_parts import plan_parts
from device_agents.build.wheel_runner import host_runner, portable_runner
from device_agents.contract import DeviceInfo, Monitor
from device_agents.on_demand import LISTING
from tests.support.command import QUICK
from tests.support.needs import unavailable

KERNELS = "lib/libcustom_ops_aot_lib.so"
LOCAL = DeviceInfo("linux", host_arch(), "this host", "local")


def example(model):
    with np.load(model.with_name("example.npz")) as arrays:
        return [arrays[name] for name in arrays if name != "output"], arrays["output"]


def copy_of(bundle, folder):
    """Only the files that would be pushed."""
    for name in bundle.files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(bundle.root / name, folder / name)
    return replace(bundle, root=folder)


@pytest.mark.parametrize(
    ("flavour", "version"), [("host", "1.6.0"), ("host", "1.5.1"), ("portable", "1.5.1")]
)
def test_the_llm_kernels_give_torchs_attention(run_job, zoo, tmp_path, flavour, version):
    whole = (
        host_runner(version, Monitor())
        if flavour == "host"
        else portable_runner(host_arch(), version, Monitor())
    )
    bundle = copy_of(whole.for_job({"operators": ["llama::custom_sdpa.out"]}), tmp_path / "pushed")
    given, expected = example(zoo("llm_attention"))
    ran = run_job(zoo("llm_attention"), tensors=given, bundle=bundle, threads=2)
    np.testing.assert_allclose(ran.output(), expected, atol=1e-5)
    wheels = fetch_sdk(version, host_system(), host_arch(), Monitor()) / KERNELS
    assert (bundle.root / KERNELS).read_bytes() == wheels.read_bytes()


def test_another_model_neither_gets_nor_loads_them(run_job, zoo, host_bundle, tmp_path):
    plain = host_bundle.for_job({"operators": ["aten::add.out"], "backends": ["XnnpackBackend"]})
    assert KERNELS in host_bundle.files
    assert not [
        name for name in plain.files for word in ("custom_ops", "libtorch", "cuda", "vino") if word in name
    ]
    run_job(zoo("mlp"), bundle=copy_of(plain, tmp_path / "pushed"))


def test_another_model_does_not_send_them_to_the_phone(orchestrate, guest, zoo):
    orchestrate("clean", "--device", "phone", env=guest.env)
    orchestrate(zoo("mlp"), "--device", "phone", *QUICK, env=guest.env)
    whole = portable_runner("aarch64", "1.6.0", Monitor())
    cached = guest.phone.run("ls /data/local/tmp/*/cache").stdout
    assert whole.for_job({}).sha256 in cached and whole.sha256 not in cached


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"parseSchema", b"parseSchemb", "0 forms of torch::jit::parseSchema"),
        (b"_ZSt7nothrow\0", b"_ZN3c104newE\0", "its variable _ZN3c104newE"),
    ],
)
def test_a_wheel_that_differs_fails_only_the_models_that_need_it(
    run_job, zoo, host_bundle, tmp_path, old, new, cause
):
    (tmp_path / "lib").mkdir()
    (tmp_path / KERNELS).write_bytes((host_bundle.root / KERNELS).read_bytes().replace(old, new))
    [part], options = plan_parts(tmp_path, tmp_path)
    assert not options and not part.files

    bundle = copy_of(host_bundle.for_job({}), tmp_path / "bundle")
    (bundle.root / LISTING).write_text(json.dumps([vars(part)]))
    run_job(zoo("mlp"), bundle=bundle)
    refused = run_job(zoo("llm_attention"), bundle=bundle, status=1).result
    assert cause in refused["error"] and "--executorch 1.6.0" in refused["remedy"]


def test_a_call_into_torch_stops_the_runner_and_says_so(run_job, zoo, host_bundle, tmp_path):
    bundle = copy_of(host_bundle.for_job({"operators": ["llama::"]}), tmp_path / "bundle")
    kernels, unforeseen = bundle.root / KERNELS, b"_ZN3c107IntType3getEv\0"
    foreseen = b"_ZN5torch11CppFunctionD1Ev\0"
    kernels.write_bytes(kernels.read_bytes().replace(foreseen, unforeseen.ljust(len(foreseen), b"\0")))
    error = run_job(zoo("llm_attention"), bundle=bundle, status=1).result["error"]
    assert "LLM kernels call torch" in error and "IntType" in error


def test_the_stand_in_defines_all_that_the_macos_kernels_import(tmp_path):
    """Compiled for macOS, but not run there."""
    sdk = fetch_sdk("1.6.0", "macos", "aarch64", Monitor())
    kernels = sdk / "lib/libcustom_ops_aot_lib.dylib"
    libraries = fit_stand_in(kernels, tmp_path)
    assert {"libc10.dylib", "libtorch_cpu.dylib"} < set(libraries) and "libexecutorch.dylib" not in libraries
    assert [part.name for part in plan_parts(sdk, tmp_path)[0]] == ["the MLX backend", "the LLM kernels"]

    source = RUNNER_SOURCES / "torch_stand_in/torch_stand_in.cpp"
    command = [sys.executable, "-m", "ziglang", "c++", "-target", "aarch64-macos", "-std=c++17", "-c", source]
    subprocess.run([*command, "-I", sdk / "include", "-I", tmp_path, "-o", tmp_path / "torch.o"], check=True)
    names = set((tmp_path / "torch.o").read_bytes().split(b"\0"))
    wanted = set(filter(TORCH_SYMBOL.match, macho.imported_symbols(kernels)))
    assert len(wanted) > 40 and {name.encode() for name in wanted} <= names
    assert not wanted & set(macho.imported_symbols(tmp_path / "torch.o"))


def test_openvino_runs_with_the_library_that_pip_installed(run_job, zoo, monkeypatch):
    monkeypatch.delenv("OPENVINO_LIB_PATH", raising=False)
    bundle = resolve_runner(LOCAL, "1.6.0", None, Monitor()).for_job({"backends": ["OpenvinoBackend"]})
    if not bundle.vendor_paths:
        unavailable("OpenVINO is not installed")
    given, expected = example(zoo("openvino_mlp"))
    ran = run_job(zoo("openvino_mlp"), tensors=given, bundle=bundle)
    np.testing.assert_allclose(ran.output(), expected, atol=0.02)  # it uses bfloat16 where the CPU has it


@pytest.mark.parametrize(
    ("backend", "variable", "library"),
    [
        ("OpenvinoBackend", "OPENVINO_LIB_PATH", "libopenvino_c.so"),
        ("CudaBackend", "ORCHESTRATE_CUDART", "libcudart.so.13"),
    ],
)
def test_a_missing_vendor_library_is_named(run_job, zoo, monkeypatch, tmp_path, backend, variable, library):
    monkeypatch.setenv(variable, str(tmp_path / "absent.so"))
    refused = run_job(zoo("mlp"), backends=[backend], status=1).result
    assert f"needs {library}" in refused["error"] and variable in refused["remedy"]
