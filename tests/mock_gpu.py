"""A stand-in for CUDA. It computes on the CPU, but refuses to mix its tensors with the host's, as CUDA does."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def on_gpu(place):
    return vars(place).get("on_gpu", False) if isinstance(place, Tensor) else torch.device(place).type == "cuda"


class MockGpu(TorchFunctionMode):
    """Counts the bytes that are sent to the device, and fetched from it."""

    sent = fetched = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, inputs = dict(kwargs or {}), tensors_in(args, kwargs)
        there = any(map(on_gpu, inputs))
        if func == Tensor.device.__get__:
            return torch.device("cuda" if there else "cpu")
        if func in (Tensor.to, Tensor.cpu, torch.as_tensor, torch.tensor):
            return self.move(func, args, kwargs)
        if func in (Tensor.numpy, Tensor.__array__) and there:
            raise TypeError("a device's tensor must come to the host before NumPy reads it")
        if func in (Tensor.__getitem__, Tensor.__setitem__) and on_gpu(args[0]):
            inputs = tensors_in(args[2:])  # indices may be on the host
        if there and any(tensor.ndim and not on_gpu(tensor) for tensor in inputs):
            raise RuntimeError(f"{func.__name__} got tensors on two devices")
        if kwargs.get("device") is not None:
            there, kwargs["device"] = on_gpu(kwargs["device"]), "cpu"
        result = func(*args, **kwargs)
        for tensor in tensors_in(result):
            tensor.on_gpu = there
        return result

    def move(self, func, args, kwargs):
        source, *rest = args
        was = isinstance(source, Tensor) and on_gpu(source)
        places = [*rest, kwargs.pop("device", None), "cpu" if func == Tensor.cpu else None]
        there = next((on_gpu(place) for place in places if isinstance(place, Tensor | str | torch.device)), was)
        result = func(source, *("cpu" if isinstance(item, str | torch.device) else item for item in rest), **kwargs)
        if there != was:
            result = result.clone()
            self.sent, self.fetched = self.sent + result.nbytes * there, self.fetched + result.nbytes * was
        result.on_gpu = there
        return result
