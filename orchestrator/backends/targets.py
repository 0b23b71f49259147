"""Whether a backend can export in a precision and for a chip."""

from device_agents.errors import UsageError
from orchestrator.backends import BY_NAME
from orchestrator.catalogue.text import nearest


def usual_precision(name: str) -> str:
    return BY_NAME[name].precisions[0]


def check_target(name: str, precision: str, chip: str | None) -> None:
    backend = BY_NAME[name]
    if precision not in backend.precisions:
        able = [one.name for one in BY_NAME.values() if precision in one.precisions]
        raise UsageError(
            f"{precision} is for {', '.join(able)}, not {name}",
            f"Use another --backend, or --precision {' or '.join(backend.precisions)}.",
        )
    if chip and not backend.chips:
        able = [one.name for one in BY_NAME.values() if one.chips]
        raise UsageError(
            f"--soc is for {', '.join(able)}, not {name}", f"Add --backend {able[0]}, or leave it out."
        )
    if backend.chips and chip not in backend.chips:
        known = f"It knows {', '.join(backend.chips)}."
        if chip:
            raise UsageError(
                f"{name} cannot compile for {chip}", f"{nearest(chip, backend.chips)} {known}".strip()
            )
        raise UsageError(f"{name} compiles for one chip", f"Give --soc, or a phone as --device. {known}")
    backend.check_can_export(chip, precision)
