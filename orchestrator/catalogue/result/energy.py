"""What the energy pass adds to a result."""

from typing import Annotated, Literal, TypedDict

from orchestrator.catalogue.result.common import OverLaunches


class RailEnergy(TypedDict):
    name: str
    counted: Annotated[bool, "False for a rail that overlaps others, and so is not added to the total."]
    watts: float
    idle_watts: float
    joules_per_inference: Annotated[float | None, "Above idle."]


class Energy(TypedDict):
    source: Annotated[str | None, "power_rails, battery, rapl, ina3221, pmic or apple."]
    meter: Annotated[str | None, "The source, in words."]
    leaves_out: str | None
    per: Annotated[Literal["inference", "token"], "What one inference is."]
    watts: Annotated[float | None, "While the model runs."]
    idle_watts: float | None
    joules_per_inference: Annotated[OverLaunches, "Above idle."]
    window_s: float | None
    rails: Annotated[list[RailEnergy], "Those whose readings moved."]
