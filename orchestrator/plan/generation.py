"""Settles what a language model will generate. Lengths that do not fit end here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.files import HostFile
from orchestrator.catalogue.passes import LANGUAGE_PASSES, PASSES
from orchestrator.catalogue.settings import Settings, flag_of
from orchestrator.export.sidecars import Sidecars
from orchestrator.formats.language_model import LanguageModel, Undrivable
from orchestrator.formats.tokenizer import TOKENIZER, load_tokenizer
from orchestrator.plan.model import Language
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.workload import Workload

PROMPT_SETTINGS = ("prompt_tokens", "prompt_ids", "prompt")
PROMPT_TOKENS, GENERATE_TOKENS = 128, 64


@dataclass(frozen=True)
class Generating:
    """What a case gains."""

    passes: tuple[str, ...]
    language: Language | None = None
    obstacle: str | None = None
    job: Json = field(default_factory=dict)
    attachments: Mapping[str, HostFile] = field(default_factory=dict)


def plan_generation(
    workload: Workload, model: CheckedModel, most_context: int | None = None
) -> dict[str, Generating]:
    """For each of the workload's methods that has anything to measure. One of them generates."""
    methods, asked, found = model.select(workload.methods), workload.settings.passes, model.language
    others = tuple(name for name in asked if name not in LANGUAGE_PASSES)
    planned = {method: Generating(others) for method in methods if others}
    driven = (found.decode.name, found.prefill.name) if isinstance(found, LanguageModel) else ()
    method = next((name for name in driven if name in methods), None)
    if isinstance(found, LanguageModel) and method:
        joining = LANGUAGE_PASSES if workload.default_passes else ()
        passes = tuple(name for name in PASSES if name in (*asked, *joining))
        return {**planned, method: _generating(workload, model, found, passes, most_context)}
    obstacle = found.reason if isinstance(found, Undrivable) else None
    if not others:
        why = why_no_generation(model)
        raise UsageError(f"{model.path} cannot run the generate pass: {why}", "Choose other --passes.")
    if workload.default_passes or others != asked:
        planned[methods[0]] = Generating(asked, obstacle=obstacle)
    return planned


def why_no_generation(model: CheckedModel) -> str:
    if isinstance(found := model.language, LanguageModel):
        return f"it generates with `{found.decode.name}`"
    return found.reason if found else "it is not a language model"


def _generating(
    workload: Workload,
    model: CheckedModel,
    found: LanguageModel,
    passes: tuple[str, ...],
    most_context: int | None,
) -> Generating:
    settings = workload.settings
    if len(given := [name for name in PROMPT_SETTINGS if getattr(settings, name) is not None]) > 1:
        raise UsageError(f"{' and '.join(map(flag_of, given))} each give the prompt", "Keep one of them.")
    tokenizer = _tokenizer(settings, model.path)
    ids, check = settings.prompt_ids, _eager_check(model)
    if found.has_encoder and not given:  # a decoder starts from a few tokens of its own
        ids = tuple(check["check"]["prompt_ids"]) if check else (0,)
    if settings.prompt is not None and tokenizer:
        ids = tuple(load_tokenizer(tokenizer).encode(settings.prompt).ids)
    if ids is not None:
        _check_ids(ids, found, model.path)
    depth, context = settings.depth or 0, min(found.context_tokens, most_context or found.context_tokens)
    room = context - depth - workload.spare_tokens
    prompt, generate = _lengths(len(ids) if ids else settings.prompt_tokens, settings.generate_tokens, room)
    if depth + prompt + generate > context:
        raise UsageError(
            f"A depth of {depth}, {prompt} prompt tokens and {generate} generated do not fit: "
            f"the context holds {context}",
            f"Ask for fewer, or export {model.path.name} with a longer --context-length.",
        )
    job = {
        "language_model": found.job(),
        "prompt_tokens": prompt,
        "generate_tokens": generate,
        "depth": depth,
        **({"prompt_ids": list(ids)} if ids else {}),
        **check,
    }
    language: Language = {
        "convention": found.convention,
        "kv_cache_bytes": found.kv_cache_bytes,
        "decode_bytes": found.decode_bytes(depth + prompt + generate / 2),
    }
    attachments = {TOKENIZER: HostFile.of(tokenizer)} if tokenizer else {}
    return Generating(passes, language, None, job, attachments)


def _lengths(prompt: int | None, generate: int | None, room: int) -> tuple[int, int]:
    """The defaults shrink to the room that is left, in their own proportion."""
    if prompt is None:
        most = (
            room * PROMPT_TOKENS // (PROMPT_TOKENS + GENERATE_TOKENS) if generate is None else room - generate
        )
        prompt = max(1, min(PROMPT_TOKENS, most))
    return prompt, generate or max(1, min(GENERATE_TOKENS, room - prompt))


def _tokenizer(settings: Settings, model: Path) -> Path | None:
    """A text needs one. For token ids, one that the user names shows the generated text."""
    if settings.tokenizer:
        load_tokenizer(Path(settings.tokenizer))
        return Path(settings.tokenizer)
    if settings.prompt is None:
        return None
    for path in (Sidecars(model).tokenizer, model.with_name(TOKENIZER)):
        if path.is_file():
            return path
    raise UsageError(
        f"--prompt needs a tokenizer, and none stands beside {model}",
        f"Name its {TOKENIZER} with --tokenizer, or give --prompt-ids.",
    )


def _check_ids(ids: Sequence[int], found: LanguageModel, path: Path) -> None:
    if not ids:
        raise UsageError("The prompt has no tokens", "Give at least one.")
    if strays := [token for token in ids if not 0 <= token < found.vocabulary]:
        raise UsageError(
            f"The prompt has the token {strays[0]}, and those of {path} run from 0 to {found.vocabulary - 1}",
            "Use the model's own tokenizer.",
        )


def _eager_check(model: CheckedModel) -> Json:
    if not (eager := model.export_record.get("generation")):
        return {}
    return {"check": {"prompt_ids": eager["prompt_ids"], "generate_tokens": max(1, len(eager["token_ids"]))}}
