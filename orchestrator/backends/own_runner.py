"""The steps to a runner with a backend that the default one lacks."""

from collections.abc import Iterator

from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo
from orchestrator.backends.interface import Backend


def lacking_backend(backend: Backend, device: DeviceInfo, runner: RunnerBundle) -> Iterator[str]:
    if runner.backends is None or backend.id in runner.backends:
        return
    target = (
        "android" if device.platform == "android" else "host" if device.transport == "local" else "portable"
    )
    yield (
        f"The model needs the backend {backend.id}, which this runner lacks. Build ExecuTorch with "
        f"{backend.title}, as its own guide and docs/runner.md say, run `orchestrate runner build --target "
        f"{target} --executorch-prefix DIR -o runner-{backend.name}`, and pass that with --runner."
    )
