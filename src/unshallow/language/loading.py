"""Loading a model's body and its tokeniser with Transformers."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    PreTrainedConfig,
)
from transformers.utils import logging

from unshallow.errors import UnshallowError, listing, suggest
from unshallow.language.source import ModelSource, config_file, first_line

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def load_tokenizer(source: ModelSource) -> Any:
    tokenizer = pretrained(AutoTokenizer, source)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        # Transformers builds an empty tokeniser when only the configuration is cached.
        tokenizer = pretrained(AutoTokenizer, source, cached_first=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids) or not tokenizer.is_fast:
        raise UnshallowError(f"{source.name} has no tokeniser that gives character offsets (tokenizer.json).")
    return tokenizer


def load_model(source: ModelSource, device: torch.device, attention: str | None) -> tuple[Any, bool]:
    """The model, and whether its head has weights. Accelerate spreads it over all GPUs, and the host if need be."""
    if source.dtype not in ("auto", *_DTYPES):
        raise UnshallowError(f"dtype {source.dtype!r} is unknown. {suggest(source.dtype, ['auto', *_DTYPES])}")
    # bfloat16 is far slower than float32 on most processors, and some models overflow in float16.
    halved = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    options: dict[str, Any] = {
        "dtype": _DTYPES.get(source.dtype, torch.bfloat16 if halved else torch.float32),
        "attn_implementation": attention,
    }
    config = pretrained(AutoConfig, source)
    loader = _loader_for(config)
    if source.random_weights:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = loader.from_config(config, trust_remote_code=source.trust_remote_code, **options)
        return _spread(model, device).eval(), True
    device_map = "auto" if device == torch.device("cuda") else device
    model, found = pretrained(loader, source, device_map=device_map, output_loading_info=True, **options)
    if missing := sorted(key for key in found["missing_keys"] if key.startswith(model.base_model_prefix)):
        raise UnshallowError(f"{source.name} lacks weights of a causal language model: {listing(missing)}.")
    return model.eval(), not found["missing_keys"]


def _loader_for(config: PreTrainedConfig) -> Any:
    """Some causal models, such as Mistral 3, are listed only with the image encoder that they ship with."""
    kind = type(config)
    if kind not in MODEL_FOR_CAUSAL_LM_MAPPING and kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return AutoModelForImageTextToText
    return AutoModelForCausalLM


def _spread(model: Any, device: torch.device) -> Any:
    if device != torch.device("cuda"):
        return model.to(device)
    from accelerate import dispatch_model, infer_auto_device_map

    return dispatch_model(model, infer_auto_device_map(model, no_split_module_classes=model._no_split_modules))


def pretrained(
    loader: Any, source: ModelSource, cached_first: bool = True, kind: str = "a causal language model", **options: Any
) -> Any:
    options["trust_remote_code"] = source.trust_remote_code
    # By folder first: given a name, the hub's client goes online even for a cached model.
    folder = config_file(source.name, source.revision).parent
    try:
        with _quiet():
            if Path(source.name).is_dir() or os.environ.get("UNSHALLOW_OFFLINE"):
                return loader.from_pretrained(folder, **options)
            if cached_first:
                with suppress(OSError, ValueError):
                    return loader.from_pretrained(folder, **options)
            return loader.from_pretrained(source.name, revision=source.revision, **options)
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise UnshallowError(
                f"{source.name} needs remote code: Python from the model's publisher. "
                "If you trust it, set trust_remote_code to true."
            ) from error
        raise UnshallowError(f"{source.name} cannot be loaded as {kind}: {first_line(error)}") from error


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars and not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
