"""Every warning, once. Verdicts, budgets, rankings, the history, the summary and the manual follow these."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum

from orchestrator.catalogue.result import Alert


class Gravity(IntEnum):
    """Summaries tell the gravest first, and cut from the other end."""

    MEANING = 0  # the figures mean something else than they seem to, so it comes before them
    OUTPUTS = 1
    FIGURES = 2
    GAP = 3  # something was not measured
    REMARK = 4


class Doubt(StrEnum):
    TIMES = "times"
    MEMORY = "memory"
    OUTPUTS = "outputs"


@dataclass(frozen=True)
class Entry:
    when: str  # for the manual
    gravity: Gravity
    doubt: Doubt | None = None  # None makes it a note, which changes no verdict
    handicap: bool = False  # it can only make a figure worse, so a good one stands in spite of it
    of_device: bool = False  # it falls alike on whatever takes turns on that device


def _of_device(when: str) -> Entry:
    return Entry(when, Gravity.FIGURES, Doubt.TIMES, handicap=True, of_device=True)


def _handicap(when: str, doubt: Doubt = Doubt.TIMES) -> Entry:
    return Entry(when, Gravity.FIGURES, doubt, handicap=True)


def _outputs(when: str) -> Entry:
    return Entry(when, Gravity.OUTPUTS, Doubt.OUTPUTS)


def _gap(when: str) -> Entry:
    return Entry(when, Gravity.GAP)


def _remark(when: str) -> Entry:
    return Entry(when, Gravity.REMARK)


class Warn(Enum):
    """A warning's code in `result.json` is its name here, in lower case."""

    UNLIKE_SHAPES = Entry("The sides of a comparison had inputs of unlike shapes", Gravity.MEANING)
    PART_LEFT_OUT = Entry(
        "The export holds only a part of its checkpoint, such as one tower", Gravity.MEANING
    )

    OUTPUTS_DIFFER = _outputs("The sides' outputs differ on the same inputs, and no tolerance was given")
    NON_FINITE_OUTPUTS = _outputs("The first inference, or the last timed one, gave NaN or infinity")
    MISSING_WEIGHTS = _outputs("The checkpoint lacked some of its class's weights, so those are random")
    STALE_EXPORT = _outputs("The export's files beside the model belong to another model")
    UNREPEATABLE_TOKENS = _outputs("The same prompt gave other tokens when it was run again")
    SHORTER_CHUNKS = Entry(
        "A prompt in the longest chunks gave other logits than single tokens, so shorter ones were used",
        Gravity.OUTPUTS,
    )

    THROTTLING = _of_device("The device was hot, a clock limit fell, or the firmware reports throttling")
    STILL_HOT = _of_device("A wait for the device to cool timed out")
    CAPPED_CLOCKS = _of_device("From the start, a core in use was held under 95% of its highest clock")
    BATTERY_SAVER = _of_device("Battery saver was on")
    LOW_BATTERY = _of_device("The battery was at 15% or less")
    OTHER_LOAD = _of_device("Other work kept half a core or more busy")
    SLEPT = _of_device("The device was suspended during a launch")
    PARKED_CORES = _handicap("Parked cores left fewer cores than threads")
    FEWER_CORES = _handicap("The system granted only some of `--cpus`")
    TRACED_RUNTIME = _handicap("The runner's event tracer makes a backend time its work in every pass")
    SAMPLES_OVERLAP_CALIBRATION = Entry(
        "Some samples were also used to calibrate, which flatters quality", Gravity.FIGURES
    )
    HEAP_GROWS = Entry("The heap grew with every inference", Gravity.FIGURES)
    CLOCK_RESOLUTION = Entry("An inference is shorter than a tick of the clock", Gravity.FIGURES, Doubt.TIMES)
    BUSY_WHILE_WAITING = Entry(
        "One side of `ab` kept a core busy during the other's turns", Gravity.FIGURES, Doubt.TIMES
    )
    UNLIKE_DEVICES = Entry("The runs of `compare` used unlike devices", Gravity.FIGURES)
    UNLIKE_SETTINGS = Entry("They differ in threads, cores, inputs, runtime or settings", Gravity.FIGURES)
    UNLIKE_XNNPACK_TIMING = Entry("Only in one of them did XNNPACK time its own operators", Gravity.FIGURES)
    RAW_FILES_MISSING = Entry("Raw files are gone from the run folder, or damaged", Gravity.FIGURES)
    ANALYSIS_FAILED = Entry("A stored result could not be analysed again, so it stands", Gravity.FIGURES)

    CANNOT_GENERATE = _gap("A language model's methods follow no convention that the runner can drive")
    CHUNKS_UNCHECKED = _gap("A prompt in chunks could not be held against single tokens")
    COUNTER_UNAVAILABLE = _gap("The device cannot count an event")
    STACKS_UNAVAILABLE = _gap("The device cannot sample call stacks")
    ETRECORD_UNUSABLE = _gap("The ETRecord does not fit the model, so operators have no module")
    MEMORY_EVENTS_DROPPED = _gap("The memory timeline lacks its last events; the peaks still hold")
    ENERGY_LAUNCHES_LOST = _gap("Some launches of the `energy` pass gave no usable reading")

    BUDGET_WITHIN_NOISE = _remark("A budget's limit lies inside the figure's interval")
    TOO_FEW_SAMPLES = _remark("There are too few samples to tell quality from a rival's or from a budget")
    UNPAIRED = _remark("The runs of `compare` were measured at different times")
    ALTERNATING_LAUNCHES = _remark("The sides of `ab` could not take turns")
    DRIFT = _remark("Latency has a trend of over 5% across launches, or within three quarters of them")
    UNSETTLED_WARMUP = _remark("In three quarters of the launches, the first samples are over 5% slower")
    OUTLIERS = _remark("Over 5% of the samples exceed their median by 25% and by ten absolute deviations")
    UNLIKE_LAUNCHES = _remark("The figures leave out launches that had other threads or cores")
    SCREEN_CHANGED = _remark("The screen was on for some launches and off for others")
    CLOCKS_NOT_FIXED = _remark("`--stable-clocks` had no effect")
    UNIFORM_CORES = _remark("`--cpus big` or `little` had no effect")
    COUNTER_IMPRECISE = _remark("A count is small beside its noise, or beside the cost of reading it")
    FEW_SAMPLES = _remark("The flame graph rests on few samples")
    STATE_RESET = _remark("The model's state runs out, so it was reset between inferences, untimed")
    NOT_IN_APP_LIBRARY = _gap("The model needs a backend or kernels that an app's stock library lacks")
    ADAPTED_INPUTS = _remark("The model rejected the usual generated integers, and got others")
    GENERATED_INPUTS = _remark("No real inputs were given; a model that branches on its data may mislead")

    @property
    def code(self) -> str:
        return self.name.lower()

    def alert(self, message: str, remedy: str) -> Alert:
        return {"code": self.code, "message": message, "remedy": remedy}

    def is_in(self, alerts: Iterable[Alert]) -> bool:
        return any(alert["code"] == self.code for alert in alerts)


_UNKNOWN = _remark("A later release stored it")


def entry_of(code: str) -> Entry:
    known = Warn.__members__.get(code.upper())
    return known.value if known else _UNKNOWN


def casting(doubt: Doubt | None, alerts: Iterable[Alert]) -> list[Alert]:
    """Those that put such figures in doubt."""
    return [alert for alert in alerts if doubt and entry_of(alert["code"]).doubt is doubt]
