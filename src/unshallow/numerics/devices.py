"""Choosing where tensors live."""

import torch

from unshallow.errors import UnshallowError

Device = str | torch.device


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
