"""The events of tensors inside planned arenas: lifetimes from the plan, times from the calls that ran.

An arena appears as its live tensors and one idle block for the rest, so its bytes are counted exactly once.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np

from orchestrator.analysis.memory.blocks import Blocks
from orchestrator.analysis.memory.columns import CREATE, DESTROY, INCREMENT_VERSION, ROW, Array
from orchestrator.analysis.memory.log import FINISHED, FIRST_INFERENCE, Kind
from orchestrator.analysis.memory.vocabulary import MemoryCategory


def arena_events(blocks: Blocks) -> Iterator[Array]:
    """Rows that have their position, block, action and bytes."""
    script = _Script(blocks)
    yield script.allocation()
    if not blocks.tensors:
        return
    # Inferences mostly take the same path, whose events are then worked out once.
    by_path: dict[bytes, Array] = {}
    for steps, moments in _inferences(blocks):
        path = steps.tobytes()
        if path not in by_path:
            by_path[path] = script.inference(steps.tolist())
        rows = by_path[path]
        rows = rows[rows["position"] < len(moments)]  # a full log may end in mid-inference
        rows["position"] = moments[rows["position"]]
        yield rows


def _inferences(blocks: Blocks) -> Iterator[tuple[Array, Array]]:
    """Each inference's steps, and the positions of its moments."""
    log = blocks.log
    records = log.records
    chains = log.method.chains if log.method else ()
    first_steps = np.array(list(accumulate((len(chain) for chain in chains), initial=1)))
    boundaries = log.positions(Kind.PHASE, Kind.CALL_BEGIN, Kind.CALL_END)
    starts = np.searchsorted(boundaries, log.phases).tolist()
    for start, end in pairwise([*starts, len(boundaries)]):
        if FIRST_INFERENCE <= records["detail"][boundaries[start]] < FINISHED:
            begins = boundaries[start + 1 : end : 2]
            yield (
                first_steps[records["address"][begins]] + records["detail"][begins],
                boundaries[start : end + 1],
            )


class _Script:
    """Plays steps against the plan. Tensors are known by their index in `blocks.tensors`."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._tensors = blocks.tensors
        self._state: list[int] = []
        self._starting: dict[int, list[int]] = defaultdict(list)
        self._ending: dict[int, list[int]] = defaultdict(list)
        self._written: dict[int, list[int]] = defaultdict(list)
        for index, tensor in enumerate(self._tensors):
            for step in tensor.writes:
                self._written[step].append(index)
            if tensor.category is MemoryCategory.STATE:
                self._state.append(index)
            else:
                self._starting[tensor.first_step].append(index)
                self._ending[tensor.last_step].append(index)
        self._idle = {memory_id: arena.size for memory_id, arena in blocks.arenas.items()}
        self._live: set[int] = set()
        self._rows: list[tuple[int, int, int, int, int, int]] = []

    def allocation(self) -> Array:
        for memory_id, arena in self._blocks.arenas.items():
            position = int(self._blocks.created[arena.block])
            for index in self._state:
                if self._tensors[index].memory_id == memory_id:
                    self._idle[memory_id] -= self._tensors[index].bytes
                    self._add_tensor(position, CREATE, index)
            self._add_idle(position, CREATE, memory_id)
        return self._take_rows()

    def inference(self, steps: list[int]) -> Array:
        """Positions count the inference's moments: its start, each call's begin and end, and its end."""
        self._change(0, [], self._starting[0])
        for call, (previous, step) in enumerate(pairwise([0, *steps])):
            begin = 2 * call + 1
            if step == previous + 1:
                over, new = self._ending[previous], self._starting[step]
            else:
                over, new = self._after_jump(step)
            self._change(begin, over, new)
            for index in self._written[step]:
                if self._tensors[index].first_step != step:
                    self._add_tensor(begin, INCREMENT_VERSION, index)
            self._change(begin + 1, self._ending[step], [])
        self._change(2 * len(steps) + 1, sorted(self._live), [])
        return self._take_rows()

    def _after_jump(self, step: int) -> tuple[list[int], list[int]]:
        """What a skipped branch would have made is not created."""
        over = [
            i
            for i in sorted(self._live)
            if not self._tensors[i].first_step < step <= self._tensors[i].last_step
        ]
        return over, self._starting[step]

    def _change(self, moment: int, over: list[int], new: list[int]) -> None:
        """What goes comes first, so that no sum on the way exceeds the arena."""
        over = [index for index in over if index in self._live]
        if not over and not new:
            return
        memory_ids = sorted({self._tensors[index].memory_id for index in (*over, *new)})
        for memory_id in memory_ids:
            self._add_idle(moment, DESTROY, memory_id)
        for indices, action, sign in ((over, DESTROY, 1), (new, CREATE, -1)):
            for index in indices:
                self._idle[self._tensors[index].memory_id] += sign * self._tensors[index].bytes
                self._add_tensor(moment, action, index)
        self._live.difference_update(over)
        self._live.update(new)
        for memory_id in memory_ids:
            self._add_idle(moment, CREATE, memory_id)

    def _add_tensor(self, position: int, action: int, index: int) -> None:
        self._rows.append(
            (0, self._tensors[index].bytes, position, self._blocks.first_tensor + index, action, 0)
        )

    def _add_idle(self, position: int, action: int, memory_id: int) -> None:
        if size := self._idle[memory_id]:
            self._rows.append((0, size, position, self._blocks.idle_block(memory_id), action, 0))

    def _take_rows(self) -> Array:
        rows, self._rows = self._rows, []
        return np.array(rows, dtype=ROW)
