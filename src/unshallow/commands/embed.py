"""`unshallow embed`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from unshallow.commands.arguments import DeviceName, TrustRemoteCode
from unshallow.errors import UnshallowError

if TYPE_CHECKING:
    import xarray as xr


def embed(
    maps: Annotated[Path, Argument(help="A run's maps.safetensors.")],
    text: Annotated[Path, Argument(help="A .txt file, or word timings in any format.")],
    out: Annotated[Path, Option(help="A .nc or .safetensors file.")] = Path("embeddings.nc"),
    model: Annotated[str | None, Option(help="Where the maps' model is, if it has moved.")] = None,
    device: DeviceName = "auto",
    trust_remote_code: TrustRemoteCode = False,
) -> None:
    """Turn a text into word embeddings with saved maps."""
    from unshallow.io.ownership import require_replaceable, write_owned
    from unshallow.io.text import read_text
    from unshallow.io.writing import netcdf_bytes
    from unshallow.residuals.maps import Maps
    from unshallow.stimulus.words import read_words

    if out.suffix not in (".nc", ".safetensors"):
        raise UnshallowError(f"{out} must end in .nc or .safetensors.")
    require_replaceable(out, [maps, text])
    fitted = Maps.load(maps)
    if not fitted.origin:
        raise UnshallowError(f"{maps} names no model: it was fitted on plain arrays.")
    is_plain_text = text.suffix.lower() == ".txt"
    words = read_text(text).split() if is_plain_text else read_words(text, timed=False).word.tolist()
    if not words:
        raise UnshallowError(f"{text} holds no words.")

    from unshallow.language.model import LanguageModel

    name, revision = (model, None) if model else (fitted.origin["model"], fitted.origin["revision"])
    language_model = LanguageModel(name, revision=revision, device=device, trust_remote_code=trust_remote_code)
    embeddings = fitted.embed(words, language_model)
    write_owned(out, bytes(netcdf_bytes(embeddings)) if out.suffix == ".nc" else _safetensors(embeddings))
    print(f"Wrote {out}: {embeddings.shape} (word, level, dim)")


def _safetensors(embeddings: "xr.DataArray") -> bytes:
    """An array (word, dim) for each level."""
    from safetensors.numpy import save

    levels = {str(level): embeddings.sel(level=level).values.copy() for level in embeddings.level.values}
    return save(levels, {"format": "1", "words": json.dumps(embeddings.word.values.tolist())})
