"""A picture's file as the pixels that a vision encoder takes."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.installation import install_command
from orchestrator.formats.arrays import Array
from orchestrator.formats.program import Program, Tensor
from orchestrator.formats.signatures import FLOAT_DTYPES, numbers, show

PREPROCESSOR = "preprocessor_config.json"
# Keys of that file. optimum-executorch and ptebench's own export give them as getters too.
PREPARATION = ("image_mean", "image_std", "rescale_factor", "do_normalize", "do_center_crop", "resample")
_BICUBIC = 3


def preparation(program: Program, configs: Sequence[Path]) -> Json:
    """The program's own, or else that of the first of `configs` that exists."""
    stated = {key: found for key in PREPARATION if (found := numbers(program, key))}
    if stated or not (config := next(filter(Path.is_file, configs), None)):
        return {key: found if key.startswith("image_") else found[0] for key, found in stated.items()}
    try:
        stored = json.loads(config.read_bytes())
        return {key: stored[key] for key in PREPARATION if stored.get(key) is not None}
    except (ValueError, AttributeError) as error:
        raise UsageError(f"{config} is damaged ({error})", "Restore it, or give --inputs.") from error


def read_picture(path: Path, taken: Tensor, how: Json) -> Array:
    """In the largest shape that `taken` allows. Each of several tiles gets the whole picture."""
    if taken.shape[-3:-2] != (3,) or taken.dtype not in (*FLOAT_DTYPES, "uint8"):
        raise UsageError(
            f"The vision encoder takes {show([taken])}, which is no RGB picture",
            "Save what the model's processor makes of it in an .npz, and give that to --inputs.",
        )
    pixels = _resized(path, (taken.shape[-1], taken.shape[-2]), how)
    if taken.dtype != "uint8":
        pixels = pixels * how.get("rescale_factor", 1 / 255)
        if how.get("do_normalize", True):
            pixels = (pixels - np.array(how.get("image_mean", 0))) / np.array(how.get("image_std", 1))
        pixels = pixels.astype(np.float32)
    return np.ascontiguousarray(np.broadcast_to(pixels.transpose(2, 0, 1), taken.shape))


def _resized(path: Path, size: tuple[int, int], how: Json) -> Array:
    try:
        from PIL import Image, ImageOps
    except ImportError as error:
        remedy = f"Run: {install_command('images')}"
        raise UsageError("--image needs the images extra, which this Python lacks", remedy) from error
    try:
        with Image.open(path) as stored:
            upright = ImageOps.exif_transpose(stored).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UsageError(f"Cannot read the picture {path} ({error})", "Give a JPEG or a PNG.") from error
    method = Image.Resampling(how.get("resample", _BICUBIC))
    crops = how.get("do_center_crop")
    return np.asarray(ImageOps.fit(upright, size, method) if crops else upright.resize(size, method))
