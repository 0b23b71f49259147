"""Settles what a language model will generate. Lengths that do not fit end here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.catalogue.passes import LANGUAGE_PASSES, PASSES
from orchestrator.catalogue.settings import flag_of
from orchestrator.formats.encoders import VISION_ENCODER
from orchestrator.formats.language_model import LanguageModel, Undrivable
from orchestrator.formats.tokenizer import TOKENIZER, load_tokenizer
from orchestrator.plan.chunks import chunk_check
from orchestrator.plan.encoder_inputs import encoder_tokens
from orchestrator.plan.model import Language
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.prompts import check_ids, find_tokenizer, without_placeholders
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
    """For each of the workload's methods that has anything to measure.

    `most_context` is the room for text that the other side of a pair has.
    """
    methods, asked, found = model.select(workload.methods), workload.settings.passes, model.language
    _check_image(workload, model)
    others = tuple(name for name in asked if name not in LANGUAGE_PASSES)
    planned = {method: Generating(others) for method in methods if others}
    joining = LANGUAGE_PASSES if workload.default_passes else ()
    passes = tuple(name for name in PASSES if name in (*asked, *joining))
    # Where one method prefills and another decodes, the latter's result has the generation.
    driving = {
        method: _generating(workload, model, one, passes, most_context)
        for method in methods
        if (one := model.language_of(method))
        and (method == one.decode.name or one.decode.name not in methods)
    }
    if driving:
        return planned | driving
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


def room_for_text(sides: Sequence[tuple[Workload, CheckedModel]]) -> int | None:
    """The least of the sides' contexts, since both must generate the same lengths, also by default."""
    found = [(side, model, one) for side, model in sides if isinstance(one := model.language, LanguageModel)]
    if len({one.encoder is None for _, _, one in found}) > 1:
        raise UsageError(
            "Only one side has an encoder, so their first tokens are not the same work",
            "Run the two models side by side, without `ab`.",
        )
    return min((one.context_tokens - _encoded(side, model, one) for side, model, one in found), default=None)


def _encoded(workload: Workload, model: CheckedModel, found: LanguageModel) -> int:
    return encoder_tokens(model.path, model.files["model"], found, workload.settings)


def _check_image(workload: Workload, model: CheckedModel) -> None:
    found = model.language
    sees = isinstance(found, LanguageModel) and found.encoder and found.encoder.name == VISION_ENCODER
    if workload.settings.image and not sees:
        raise UsageError(
            f"--image is for a model that generates from a `{VISION_ENCODER}`, and {model.path} does not",
            "Give any other model its picture as a tensor, with --inputs.",
        )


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
    tokenizer, check = find_tokenizer(settings, model.path), _eager_check(model)
    encoded, encoder_at = _encoded(workload, model, found), 0
    ids: Sequence[int] | None = settings.prompt_ids
    if found.encoder and not encoded and not given:  # a decoder starts from a few tokens of its own
        ids = check["check"]["prompt_ids"] if check else (found.start_token or 0,)
    if settings.prompt is not None and tokenizer:
        ids = load_tokenizer(tokenizer).encode(settings.prompt).ids
    if ids is not None:
        ids, encoder_at = without_placeholders(ids, found)
        check_ids(ids, found, model.path)
    depth, context = settings.depth or 0, found.context_tokens - encoded
    context = min(context, most_context or context)
    room = context - depth - workload.spare_tokens
    prompt, generate = _lengths(len(ids) if ids else settings.prompt_tokens, settings.generate_tokens, room)
    if depth + prompt + generate > context:
        raise UsageError(
            f"A depth of {depth}, {prompt} prompt tokens and {generate} generated do not fit: "
            f"the context holds {context + encoded}"
            + f", of which the encoder fills {encoded}"
            * bool(encoded),
            f"Ask for fewer, or export {model.path.name} with a longer --context-length.",
        )
    job = {
        "language_model": found.job(),
        "prompt_tokens": prompt,
        "generate_tokens": generate,
        "depth": depth,
        **({"prompt_ids": list(ids)} if ids else {}),
        **({"encoder_at": encoder_at} if encoded else {}),
        **({"chunk_tokens": found.chunk_tokens} if found.chunk_tokens < found.prefill.tokens else {}),
        **check,
    }
    attachments = {TOKENIZER: HostFile.of(tokenizer)} if tokenizer else {}
    return Generating(
        passes, _language(model, found, depth, prompt + encoded, generate), None, job, attachments
    )


def _language(model: CheckedModel, found: LanguageModel, depth: int, prompt: int, generate: int) -> Language:
    longest = min(max(depth, prompt), found.prefill.tokens)
    language: Language = {
        "convention": found.convention,
        "kv_cache_bytes": found.kv_cache_bytes,
        "decode_bytes": found.decode_bytes(depth + prompt + generate / 2),
        "longest_call": longest,
    }
    if found.encoder:
        language["encoder"] = found.encoder.name
    if check := chunk_check(model, found, longest):
        language["chunk_check"] = check
    return language


def _lengths(prompt: int | None, generate: int | None, room: int) -> tuple[int, int]:
    """The defaults shrink to the room that is left, in their own proportion."""
    if prompt is None:
        most = (
            room * PROMPT_TOKENS // (PROMPT_TOKENS + GENERATE_TOKENS) if generate is None else room - generate
        )
        prompt = max(1, min(PROMPT_TOKENS, most))
    return prompt, generate or max(1, min(GENERATE_TOKENS, room - prompt))


def _eager_check(model: CheckedModel) -> Json:
    if not (eager := model.export_record.get("generation")):
        return {}
    return {"check": {**_request(eager), "longer": [_request(one) for one in eager.get("longer", ())]}}


def _request(reference: Json) -> Json:
    prompt: Json = {key: reference[key] for key in ("prompt_ids", "encoder_at") if key in reference}
    return {**prompt, "generate_tokens": max(1, len(reference["token_ids"]))}
