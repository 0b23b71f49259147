"""A model is loaded and run with the options of an app on the device's platform."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from device_agents.build.sources import RUNNER_SOURCES
from orchestrator.catalogue.conditions import conditions_of, mismatch
from orchestrator.catalogue.metrics import metric_named
from orchestrator.catalogue.settings import Settings
from orchestrator.plan.app_libraries import LIBRARIES, lacking
from orchestrator.plan.apps import AppOptions, options_of
from orchestrator.plan.model import Case, stored_settings
from tests.support.needs import unavailable

MIB = 1 << 20
BRIEF = ("--passes", "timing", "--launches", 1, "--iterations", 3, "--warmup", 0, "--json")
LANGUAGE = {"convention": "executorch", "kv_cache_bytes": None, "decode_bytes": None}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only there can the spin be changed")


def case(settings=None, **more):
    return Case("id", "model", "forward", "device", settings or Settings(), {}, **more)


def test_the_platform_picks_the_row_and_flags_override_it():
    assert options_of(case(), "android") == AppOptions("half_of_all_cores", "read", "on", "long")
    assert options_of(case(Settings(like="apple")), "android") == options_of(case(), "ios")
    chosen = Settings(weight_cache="off", load_mode="read")
    assert options_of(case(chosen, language=LANGUAGE), "android") == AppOptions(
        "performance_cores_less_one", "read", "off", "long"
    )


def test_a_stored_plan_resumes_with_the_options_that_it_began_with():
    stored = case(stored_settings({"load_mode": "read", "threads": None}), language=LANGUAGE)
    assert options_of(stored, "android") == AppOptions("performance_cores", "read", "off", "short")


def test_a_part_that_the_stock_library_lacks_is_named_with_its_library():
    job = {"backends": ["XnnpackBackend", "VulkanBackend"], "operators": ["torchao::_embedding_4bit.out"]}
    found = dict(lacking(case(job=job), LIBRARIES["android"]))
    assert list(found) == ["VulkanBackend", "TorchAO's kernels"]
    assert "executorch-android-vulkan" in found["VulkanBackend"]
    assert list(dict(lacking(case(job=job), LIBRARIES["apple"]))) == ["VulkanBackend"]


def test_the_weight_cache_holds_shared_weights_once(run_job, zoo):
    off, on = (run_job(zoo("shared_weights"), weight_cache=state) for state in ("off", "on"))
    assert (off.result["weight_cache"], on.result["weight_cache"]) == ("off", "on")
    assert off.result["peak_rss_bytes"] - on.result["peak_rss_bytes"] > 24 * MIB
    assert (off.output() == on.output()).all()


@on_linux
def test_only_the_long_spin_ends_in_yields(run_job, zoo, tmp_path, monkeypatch):
    source, library, marker = tmp_path / "yield.c", tmp_path / "yield.so", tmp_path / "yielded"
    source.write_text(f'#include <fcntl.h>\nint sched_yield(void) {{ return creat("{marker}", 0600) < 0; }}')
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    paced = {"pass": "sustained", "window_s": 0.5, "windows": 2, "rate": 2, "threads": 2}
    for spin in ("short", "long"):
        assert run_job(zoo("mlp"), **paced, pool_spin=spin).result["pool_spin"] == spin
        assert marker.exists() == (spin == "long")


@on_linux
def test_a_default_that_changed_is_no_choice_but_a_flag_is(orchestrate, zoo):
    def measured(*flags):
        return json.loads(orchestrate(zoo("mlp"), *BRIEF, "--threads", 2, *flags).stdout)["results"][0]

    plain, like = measured(), measured("--like", "android")
    assert plain["app"] == {"like": "linux", "load_mode": "read", "weight_cache": "off", "pool_spin": "short"}
    assert like["app"] == {"like": "android", "load_mode": "read", "weight_cache": "on", "pool_spin": "long"}
    earlier = {key: value for key, value in plain.items() if key != "app"}
    earlier["settings"] = {"threads": 2, "load_mode": "read"}
    on_a_phone = {**like, "settings": plain["settings"]}

    def differs(result):
        return mismatch(metric_named("latency"), conditions_of(earlier), conditions_of(result))

    assert differs(plain) is None and differs(like) is None
    assert differs(on_a_phone) == "default_weight_cache (off and on), default_pool_spin (short and long)"


def test_load_modes_sweep_and_a_language_model_is_mapped(orchestrate, zoo):
    swept = json.loads(orchestrate(zoo("mlp"), *BRIEF, "--load-mode", "read,mmap").stdout)["results"]
    assert [(one["variant"], one["app"]["load_mode"]) for one in swept] == [
        ({"load_mode": mode}, mode) for mode in ("read", "mmap")
    ]
    [language] = json.loads(orchestrate(zoo("llm_executorch"), *BRIEF).stdout)["results"]
    assert (language["settings"]["load_mode"], language["app"]["load_mode"]) == (None, "mmap")


def test_the_macs_interposer_compiles_into_its_section(tmp_path):
    if not find_spec("ziglang"):
        unavailable("ziglang, whose clang comes with the headers of macOS, is needed")
    clock, compiled = RUNNER_SOURCES / "xnnpack_clock", tmp_path / "clock.o"
    zig = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-macos", "-O2", "-Wall", "-Werror"]
    subprocess.run([*zig, "-std=c++17", "-c", clock / "xnnpack_clock.cpp", "-o", compiled], check=True)
    assert b"__interpose" in compiled.read_bytes()
