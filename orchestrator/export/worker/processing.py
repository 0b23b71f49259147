"""Text, pictures and sounds, through a Hugging Face checkpoint's own processor."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from device_agents.errors import UsageError
from device_agents.host.installation import install_command
from orchestrator.export.labels import Classes
from orchestrator.export.request import ExportRequest
from orchestrator.export.sample_files import labelled_files
from orchestrator.export.texts import texts_in
from orchestrator.export.worker.sampling import Call

_PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".heic")
_SOUNDS = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".m4a", ".aac")
Prepare = Callable[[Any], tuple[list[Any], bool]]  # gives the tensors, and whether the sample was cut


def pretrained(loader: Any, request: ExportRequest, what: str) -> Any:
    source = request.source
    try:
        return loader.from_pretrained(source.location, revision=source.revision, trust_remote_code=False)
    except (OSError, ValueError, TypeError) as error:
        raise _lacks(what) from error


def tokenizer_of(request: ExportRequest) -> Any:
    tokenizer = pretrained(transformers.AutoTokenizer, request, "tokenizer")
    # Without its files, transformers makes one up that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise _lacks("tokenizer")
    return tokenizer


def processed(
    path: Path, request: ExportRequest, names: Sequence[str], likes: list[Any], labelled: bool
) -> Iterator[Call]:
    config = pretrained(transformers.AutoConfig, request, "configuration")
    classes = _classes(config)
    prepare: Prepare
    samples: Iterator[tuple[str, Any, str | None]]
    if names[0] == "input_ids":
        prepare = partial(_text, tokenizer_of(request), names, likes[0].shape[1])
        samples = texts_in(path, classes)
    elif names[0] == "pixel_values":
        prepare = partial(_picture, pretrained(AutoImageProcessor, request, "image processor"), likes[0])
        samples = labelled_files(path, _PICTURES, "pictures")
    else:
        extractor = pretrained(transformers.AutoFeatureExtractor, request, "feature extractor")
        prepare = partial(_sound, extractor, names[0], likes[0])
        samples = labelled_files(path, _SOUNDS, "sounds")
    for name, content, label in samples:
        tensors, is_cut = prepare(content)
        number = classes.number(label, f"{path}, {name}") if classes and labelled else Classes.NONE
        yield Call(tensors, 1, [name], [number], is_cut)


def _lacks(what: str) -> UsageError:
    remedy = "Prepare the samples yourself, and give them as an .npz."
    return UsageError(f"the checkpoint has no {what} that loads", remedy)


def _classes(config: Any) -> Classes | None:
    """Of a model that gives a whole sample one class."""
    name = next(iter(config.architectures or ()), "")
    is_classifier = "Classification" in name and "Token" not in name and "Frame" not in name
    if not (is_classifier or config.model_type == "timm_wrapper") or config.num_labels < 2:
        return None
    return Classes([str(config.id2label.get(number, number)) for number in range(config.num_labels)])


def _text(tokenizer: Any, names: Sequence[str], length: int, text: str) -> tuple[list[Any], bool]:
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    made = tokenizer(
        text,
        padding="max_length",
        truncation=True,
        max_length=length,
        return_tensors="pt",
        return_attention_mask=True,
    )
    return [made[name] for name in names], len(tokenizer(text, verbose=False)["input_ids"]) > length


def _picture(processor: Any, like: Any, file: Path) -> tuple[list[Any], bool]:
    from PIL import Image, ImageOps

    try:
        with Image.open(file) as stored:
            picture: Any = ImageOps.exif_transpose(stored)
            if picture.mode.startswith("I;16"):  # converting would clip it to white
                picture = picture.convert("I").point(lambda value: value / 256)
            picture = picture.convert("L" if like.shape[1] == 1 else "RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise UsageError(f"cannot read the picture {file} ({error})", "Save it as JPEG or PNG.") from error
    pixels = processor(picture, return_tensors="pt")["pixel_values"]
    if pixels.shape[2:] != like.shape[2:]:  # under --shape, or from a processor that keeps the proportions
        pixels = torch.nn.functional.interpolate(pixels, like.shape[2:], mode="bilinear", antialias=True)
    return [pixels], False


def _sound(extractor: Any, name: str, like: Any, file: Path) -> tuple[list[Any], bool]:
    try:
        import soundfile
        from scipy.signal import resample_poly
    except ImportError as error:
        remedy = f"Install the export extra: {install_command('export')}"
        raise UsageError(f"reading sounds needs {error.name}", remedy) from error
    try:
        channels, rate = soundfile.read(file, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise UsageError(f"cannot read the sound {file} ({error})", "Save it as WAV or FLAC.") from error
    if not len(channels):
        raise UsageError(f"{file} holds no sound", "Remove it.")
    sound = resample_poly(channels.mean(axis=1), extractor.sampling_rate, rate)
    is_wave = name == "input_values" and like.ndim == 2
    most = like.shape[1] if is_wave else getattr(extractor, "n_samples", len(sound))
    features = extractor(sound[:most], sampling_rate=extractor.sampling_rate, return_tensors="pt")[name]
    # Padding by a negative amount cuts.
    missing = [wanted - size for wanted, size in zip(like.shape[1:], features.shape[1:], strict=True)]
    fitted = torch.nn.functional.pad(features, [side for one in reversed(missing) for side in (0, one)])
    return [fitted], len(sound) > most or min(missing) < 0
