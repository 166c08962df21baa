"""Which model is meant, found and checked without importing PyTorch."""

import os
from dataclasses import dataclass
from pathlib import Path

from unshallow.errors import UnshallowError
from unshallow.io.text import parse_json, read_text


@dataclass(frozen=True)
class ModelSource:
    """Everything that decides a model's states. `revision` is a commit, or a digest of a folder."""

    name: str
    revision: str | None = None
    dtype: str = "auto"
    trust_remote_code: bool = False
    random_weights: bool = False


def config_file(name: str, revision: str | None = None) -> Path:
    """The model's `config.json`. A cached model is used as it is, so a run needs no network."""
    if Path(name).is_dir():
        return Path(name) / "config.json"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        cached = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        offline = bool(os.environ.get("UNSHALLOW_OFFLINE"))
        return Path(hf_hub_download(name, "config.json", revision=revision, local_files_only=offline))
    except GatedRepoError as error:
        raise UnshallowError(
            f"model {name!r} is gated. Accept its terms at https://huggingface.co/{name}, "
            "and sign in with `hf auth login` or by setting HF_TOKEN."
        ) from error
    except RepositoryNotFoundError as error:
        raise UnshallowError(
            f"model {name!r} is not a folder, and the hub has no public model of that name. "
            "If it is private, sign in with `hf auth login` or by setting HF_TOKEN."
        ) from error
    except Exception as error:
        raise UnshallowError(
            f"model {name!r} is not a folder, is not cached, and could not be downloaded: {first_line(error)}"
        ) from error


def first_line(error: Exception) -> str:
    """The cause in one of Hugging Face's long messages."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def weight_files(name: str) -> list[Path]:
    """The files that define a model kept in a folder."""
    return sorted(path for path in Path(name).iterdir() if path.is_file() and not path.name.startswith("."))


@dataclass(frozen=True)
class ModelShape:
    depth: int
    width: int
    positions: int | None


def inspect(name: str, revision: str | None = None) -> ModelShape:
    """A model's size, from its configuration alone. Refuses what is not a causal model."""
    path = config_file(name, revision)
    config = parse_json(read_text(path), path)
    config = config | config.get("text_config", {})
    if config.get("is_encoder_decoder"):
        raise UnshallowError(f"{name} is an encoder-decoder model. Unshallow needs a causal language model.")
    if any("Masked" in architecture for architecture in config.get("architectures") or []):
        raise UnshallowError(f"{name} is a masked language model. Unshallow needs a causal one.")

    def first(*keys: str) -> int | None:
        return next((config[key] for key in keys if config.get(key)), None)

    depth = first("num_hidden_layers", "n_layer", "n_layers", "num_layers", "decoder_layers")
    width = first("hidden_size", "n_embd", "d_model", "n_embed", "emb_dim")
    if not depth or not width:
        raise UnshallowError(f"{path} states no number of layers or no hidden size.")
    return ModelShape(depth, width, first("max_position_embeddings", "n_positions", "max_seq_len"))


def check_request(name: str, shape: ModelShape, layers: list[int], context: int) -> None:
    if not layers or any(layer != int(layer) or not 0 <= layer <= shape.depth for layer in layers):
        raise UnshallowError(f"layers {layers}: {name} has layers 0 to {shape.depth}.")
    if context < 2:
        raise UnshallowError(f"context {context}: at least 2, since a window's first position is never used.")
    if shape.positions and context > shape.positions:
        raise UnshallowError(f"a context of {context} tokens is past {name}'s limit of {shape.positions}.")
