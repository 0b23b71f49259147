"""How an app loads and runs a model when it keeps the defaults of ExecuTorch's library for its platform."""

from dataclasses import dataclass, replace
from typing import Literal

from device_agents.contract import Platform
from orchestrator.catalogue.settings import APP_SETTINGS, NO_APP
from orchestrator.plan.model import Case


@dataclass(frozen=True)
class AppOptions:
    """The fields are keys of the runner's job file."""

    thread_rule: Literal["performance_cores", "performance_cores_less_one", "half_of_all_cores"]
    load_mode: str
    weight_cache: str
    pool_spin: str


# For any other model, and for a language model. In ExecuTorch, these come from tools/cmake/preset,
# extension/android/jni, extension/apple and extension/llm; the spin is in pthreadpool's threadpool-common.h.
DEFAULTS = {
    "android": (
        AppOptions("half_of_all_cores", "read", "on", "long"),
        AppOptions("performance_cores_less_one", "mmap", "on", "long"),
    ),
    "apple": (
        AppOptions("performance_cores", "read", "on", "short"),
        AppOptions("performance_cores", "mmap", "on", "short"),
    ),
    "linux": (
        AppOptions("performance_cores", "read", "off", "short"),
        AppOptions("performance_cores", "mmap", "off", "short"),
    ),
    NO_APP: (AppOptions("performance_cores", "read", "off", "short"),) * 2,
}
_ROWS = {"android": "android", "ios": "apple", "macos": "apple", "linux": "linux"}


def row_of(case: Case, platform: Platform) -> str:
    return case.settings.like or _ROWS[platform]


def load_mode_of(case: Case) -> str:
    """Every platform's library loads alike."""
    return options_of(case, "linux").load_mode


def options_of(case: Case, platform: Platform) -> AppOptions:
    chosen = {name: value for name in APP_SETTINGS if (value := getattr(case.settings, name))}
    return replace(DEFAULTS[row_of(case, platform)][case.language is not None], **chosen)
