"""Word embeddings in files for other tools."""

import json
from pathlib import Path

import numpy as np

from unshallow.errors import UnshallowError
from unshallow.io.ownership import require_replaceable, write_owned
from unshallow.io.text import read_text
from unshallow.io.writing import netcdf_bytes
from unshallow.residuals.maps import Maps
from unshallow.stimulus.words import read_words


def embed_file(
    maps_file: Path, text: Path, out: Path, model: str | None, device: str, trust_remote_code: bool
) -> tuple[int, ...]:
    if out.suffix not in (".nc", ".safetensors"):
        raise UnshallowError(f"{out} must end in .nc or .safetensors.")
    require_replaceable(out, [maps_file, text])
    maps = Maps.load(maps_file)
    words = read_text(text).split() if text.suffix.lower() == ".txt" else read_words(text, timed=False).word.tolist()
    if not words or not maps.origin:
        raise UnshallowError(
            f"{text} holds no words." if not words else f"{maps_file} names no model: it was fitted on plain arrays."
        )
    from safetensors.numpy import save

    from unshallow.language.model import LanguageModel

    name, revision = (model, None) if model else (maps.origin["model"], maps.origin["revision"])
    embeddings = maps.embed(
        words, LanguageModel(name, revision=revision, device=device, trust_remote_code=trust_remote_code)
    )
    if out.suffix == ".nc":
        write_owned(out, bytes(netcdf_bytes(embeddings)))
    else:
        levels = {str(level): np.ascontiguousarray(embeddings.sel(level=level)) for level in embeddings.level.values}
        write_owned(out, save(levels, {"format": "1", "words": json.dumps(words)}))
    return embeddings.shape
