"""What eager PyTorch generates, on prompts that cross each length at which a model's behaviour changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from device_agents.contract import Json

PROMPT = "Once upon a time, in a small village by the sea, there lived an old"
SEEDED_PROMPT_TOKENS = 16  # without a tokenizer
REFERENCE_TOKENS = 24
CROSSING_TOKENS = 6  # generated after a longer prompt
ROUNDING = 1e-3  # of the logits' spread: what another order of summing may change

LastLogits = Callable[[list[int]], Any]


@dataclass(frozen=True)
class Reference:
    prompt: list[int]
    logits: Any  # after the prompt
    generated: list[int]

    @classmethod
    def of(cls, eager: LastLogits, prompt: list[int], most: int) -> "Reference":
        """Stops at a choice so close that a correct runtime could make the other one."""
        first = eager(prompt)
        generated: list[int] = []
        while len(generated) < most:
            logits = (eager(prompt + generated) if generated else first)[0]
            best = logits.topk(2)
            if best.values[0] - best.values[1] < ROUNDING * logits.std():
                break
            generated.append(int(best.indices[0]))
        return cls(prompt, first, generated)

    def facts(self) -> Json:
        return {"prompt_ids": self.prompt, "token_ids": self.generated}


def sentence(tokenizer: Any, vocabulary: int) -> list[int]:
    ids: list[int] = tokenizer.encode(PROMPT).ids if tokenizer else []
    return ids if len(ids) >= 2 else torch.randint(vocabulary, (SEEDED_PROMPT_TOKENS,)).tolist()


def lengthened(prompt: list[int], length: int) -> list[int]:
    """With its own tokens in a seeded order after the first, which may mark the start."""
    drawn = torch.randint(1, len(prompt), (max(0, length - len(prompt)),)).tolist()
    return [prompt[0], *(prompt[place] for place in drawn), *prompt[1:]][:length]


def crossings(chunk: int, window: int | None, ring: int | None, context: int) -> Sequence[int]:
    """Lengths of prompts. Decoding leaves the first window, and prefill passes a chunk and a ring's end."""
    longest = min(max(chunk, ring or 0) + CROSSING_TOKENS, context - 2)
    return [*([window - 2] if window else ()), *([longest] if longest > min(chunk, window or chunk) else ())]


def agree(logits: Any, expected: Any) -> bool:
    return bool((logits - expected).abs().max() <= ROUNDING * expected.std())
