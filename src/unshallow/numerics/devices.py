"""Choosing where tensors live, and how much memory they may take."""

import torch

from unshallow.errors import UnshallowError

Device = str | torch.device

_GPU_SHARE = 0.6  # of the free memory; the matrices that are factorised come on top
_CPU_NUMBERS = 2**21
_GPU_NUMBERS = 2**26


def choose_device(name: Device = "auto") -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, present in available.items() if present))
    if not available.get(str(name).partition(":")[0]):
        choices = ", ".join(kind for kind, present in available.items() if present)
        raise UnshallowError(f"device {str(name)!r} is not available here. The choices are: auto, {choices}.")
    return torch.device(name)


def precise(device: torch.device) -> torch.device:
    """Where float64 work for `device` is done: Apple's GPUs have no float64."""
    return torch.device("cpu") if device.type == "mps" else device


def gpu_memory(device: torch.device) -> int | None:
    """The bytes that batches may take on a GPU, or None for a CPU."""
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(_GPU_SHARE * (free + reusable))
    if device.type == "mps":
        return int(_GPU_SHARE * (torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()))
    return None


def at_a_time(device: torch.device, each: int) -> int:
    """How many items of `each` numbers to work on together: a CPU is fastest within its cache, and a GPU on many."""
    numbers = _CPU_NUMBERS if device.type == "cpu" else _GPU_NUMBERS
    return max(1, numbers // max(1, each))
