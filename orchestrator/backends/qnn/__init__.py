"""Qualcomm's NPU. On x86-64, the same libraries simulate it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

from device_agents import qnn as sdk
from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo, Json
from orchestrator.backends.interface import Backend, BuiltFor, Event
from orchestrator.backends.own_runner import lacking_backend
from orchestrator.backends.qnn import cycles, fit, tools
from orchestrator.catalogue.result.trace import Profile
from orchestrator.formats.pte import Compiled

_BY_OPERATOR = 2


class Qnn(Backend):
    name = "qnn"
    id = "QnnBackend"
    title = "QNN"
    processor = "NPU"
    unit = "cycles"
    precisions = ("fp16", "int8")
    kept_precisions = ("fp16",)
    chips = tuple(sdk.CHIPS)
    renumbers_handles = True

    def check_can_export(self, chip: str | None, precision: str) -> None:
        tools.check(chip, precision)

    def tool_versions(self) -> Mapping[str, str | None]:
        library = sdk.host_library()
        return {fit.QAIRT: sdk.version_of(library) if library else None}

    def diagnose(self) -> Iterator[tuple[str, bool, str]]:
        if missing := tools.lacks():
            detail = f"needs {' and '.join(missing)}. {sdk.how_to_get_host_library()}"
        else:
            detail = f"QAIRT {self.tool_versions()[fit.QAIRT]}, from {sdk.host_library()}"
        yield "QNN's compiler and simulator", not missing, detail

    def export_environment(self) -> AbstractContextManager[object]:
        return tools.environment()

    def chip_of(self, soc: str | None) -> str | None:
        return chip if (chip := sdk.chip_in(soc)) in self.chips else None

    def built_for(self, compiled: Compiled) -> BuiltFor:
        return fit.built_for(compiled)

    def obstacles(self, built: Sequence[BuiltFor], device: DeviceInfo, runner: RunnerBundle) -> Iterator[str]:
        yield from fit.obstacles(built, device, runner, bool(self.simulator(device.arch)))
        yield from lacking_backend(self, device, runner)

    def simulator(self, arch: str) -> str | None:
        return "Qualcomm's simulator" if arch == "x86_64" else None

    def options(self, traced: bool) -> Mapping[str, int]:
        """Also off for a model that was exported with it on."""
        return {"qnn_runtime_profile_level": _BY_OPERATOR if traced else 0}

    def reports(self, event_name: str) -> bool:
        return event_name.startswith(cycles.TOTALS)

    def events(self, reported: Sequence[Event], call: Event) -> list[Event]:
        return cycles.operators(reported, call)

    def node_of(self, operator: str, nodes: Mapping[str, object]) -> str | None:
        return cycles.node_of(operator, nodes)

    def notes(self, profile: Profile, traced: Json, by_layer: bool) -> Iterator[str]:
        yield (
            "QNN counts cycles, and an operator's time is its share of those. Counting slows the NPU, "
            "so trust the shares more than the times."
        )


BACKEND = Qnn()
