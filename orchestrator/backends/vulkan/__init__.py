"""Vulkan, on the GPU. It times each shader on the GPU's own clock."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo, Json
from orchestrator.backends.interface import Backend, BuiltFor, Event
from orchestrator.backends.own_runner import lacking_backend
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.warnings import Warn

_WHOLE_CALL, _WAIT = "ETVK_EXECUTE", "ETVK_COMPUTE_GRAPH_EXECUTE"
_HOST_STEPS = {
    "ETVK_COPY_INPUTS": "Copy inputs",
    "ETVK_RESIZE": "Resize",
    _WAIT: "Submit and wait for the GPU",
    "ETVK_COPY_OUTPUTS": "Copy outputs",
}
# These shaders move data in and out, and carry the label of whichever operator was built last.
_COPIES = re.compile(r"nchw_to_|_to_nchw")
_SHADER = re.compile(r" \(.*\)")


class Vulkan(Backend):
    name = "vulkan"
    id = "VulkanBackend"
    title = "Vulkan"
    processor = "GPU"

    def obstacles(self, built: Sequence[BuiltFor], device: DeviceInfo, runner: RunnerBundle) -> Iterator[str]:
        return lacking_backend(self, device, runner)

    def qualify(self, result: Result, timed: Sequence[Json]) -> None:
        if timed and lookup(result, "runner.tracer"):
            result["warnings"].append(
                Warn.TRACED_RUNTIME.alert(
                    "In a runner with the event tracer, Vulkan times every shader even when nothing is "
                    "traced, so the latency is higher than an app's.",
                    "Time it with a runner whose ExecuTorch has EXECUTORCH_ENABLE_EVENT_TRACER=OFF.",
                )
            )

    def reports(self, event_name: str) -> bool:
        return event_name == _WHOLE_CALL

    def events(self, reported: Sequence[Event], call: Event) -> list[Event]:
        steps = [
            one._replace(name=_HOST_STEPS[one.name], on_host=True)
            for one in reported
            if one.name in _HOST_STEPS
        ]
        shaders = sorted((one for one in reported if one.name.startswith("{")), key=lambda one: one.start)
        if not shaders:
            return steps
        wait = next((one for one in reported if one.name == _WAIT), call)
        # The GPU's clock has an origin of its own. Its work is known only to lie within the wait.
        is_inside = wait.start <= shaders[0].start and max(one.end for one in shaders) <= wait.end
        shift, reached, placed = 0 if is_inside else wait.start - shaders[0].start, 0, []
        for shader in shaders:
            start = max(shader.start + shift, reached)  # where two overlap, the earlier has that time
            reached = max(shader.end + shift, start)
            placed.append(Event(_readable(shader.name), start, reached))
        return [*steps, *placed]

    def node_of(self, operator: str, nodes: Mapping[str, object]) -> str | None:
        return super().node_of(_SHADER.sub("", operator), nodes)


def node_name(target: str, number: int) -> str:
    """`linear #6` for the sixth node, if that is an `aten.linear.default`."""
    parts = target.split(".")
    return f"{parts[1] if len(parts) > 1 else target} #{number + 1}"


@lru_cache(maxsize=4096)
def _readable(label: str) -> str:
    """Such as `conv_with_clamp (conv2d_clamp_float) #1`."""
    try:
        fields = json.loads(label)
        shader, operator = fields["kernel_name"], fields.get("operator")
        if _COPIES.search(shader) or not operator:
            return f"{'Copy' if _COPIES.search(shader) else 'Shader'} ({shader}) #{fields['dispatch_id'] + 1}"
        return node_name(operator["name"], operator["delegate_node_id"]).replace(" #", f" ({shader}) #")
    except (ValueError, LookupError, TypeError):
        return "Shader with an unreadable label"


BACKEND = Vulkan()
