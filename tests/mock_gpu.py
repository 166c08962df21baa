"""A stand-in for CUDA. It computes on the CPU, but refuses to mix its tensors with the host's, as CUDA does."""

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

# These read a value, have a size that depends on values, or check a factorisation.
WAITING = {"item", "tolist", "__bool__", "__float__", "__int__", "nonzero", "unique", "cholesky_solve"}
WAITING |= {"cholesky_inverse", *(f"linalg_{name}" for name in ["cholesky", "inv", "solve", "eigh", "svd", "pinv"])}
PRODUCTS = {"matmul", "mm", "bmm", "addmm", "addmm_", "baddbmm", "baddbmm_"}


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def on_gpu(place):
    return vars(place).get("on_gpu", False) if isinstance(place, Tensor) else torch.device(place).type == "cuda"


class MockGpu(TorchFunctionMode):
    """Counts the bytes `sent` to the device and `fetched` from it, and the `copies` that carry them.

    `waits` counts the other operations for which the host waits until CUDA has caught up, and `products` the
    matrix products.
    """

    sent = fetched = copies = waits = products = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, inputs = dict(kwargs or {}), tensors_in(args, kwargs)
        there = any(map(on_gpu, inputs))
        if func == Tensor.device.__get__:
            return torch.device("cuda" if there else "cpu")
        if func == Tensor.new_tensor:
            self.copies += there
        if func in (Tensor.to, Tensor.cpu, torch.as_tensor, torch.tensor):
            return self.move(func, args, kwargs)
        if func in (Tensor.numpy, Tensor.__array__) and there:
            raise TypeError("a device's tensor must come to the host before NumPy reads it")
        if there:
            self.waits += func.__name__ in WAITING
            self.products += func.__name__ in PRODUCTS
        if func in (Tensor.__getitem__, Tensor.__setitem__) and on_gpu(args[0]):
            self.count_indices(args[1])
            inputs = tensors_in(args[2:])  # indices may be on the host
        if there and any(tensor.ndim and not on_gpu(tensor) for tensor in inputs):
            raise RuntimeError(f"{func.__name__} got tensors on two devices")
        if kwargs.get("device") is not None:
            there, kwargs["device"] = on_gpu(kwargs["device"]), "cpu"
        result = func(*args, **kwargs)
        for tensor in tensors_in(result):
            tensor.on_gpu = there
        return result

    def count_indices(self, indices):
        for index in indices if isinstance(indices, tuple) else [indices]:
            if isinstance(index, Tensor) and on_gpu(index):
                self.waits += index.dtype == torch.bool
            else:
                self.copies += isinstance(index, Tensor | np.ndarray | list)

    def move(self, func, args, kwargs):
        source, *rest = args
        was = isinstance(source, Tensor) and on_gpu(source)
        places = [*rest, kwargs.pop("device", None), "cpu" if func == Tensor.cpu else None]
        there = next((on_gpu(place) for place in places if isinstance(place, Tensor | str | torch.device)), was)
        result = func(source, *("cpu" if isinstance(item, str | torch.device) else item for item in rest), **kwargs)
        if there != was:
            result = result.clone()
            self.copies += 1
            self.sent, self.fetched = self.sent + result.nbytes * there, self.fetched + result.nbytes * was
        result.on_gpu = there
        return result


def pretend_cuda(setattr, free_gib):
    """Make PyTorch report a card with so much free memory."""
    setattr(torch.cuda, "is_available", lambda: True)
    setattr(torch.cuda, "mem_get_info", lambda device: (int(free_gib * 2**30), 140 * 2**30))
    setattr(torch.cuda, "memory_reserved", lambda device: 0)
    setattr(torch.cuda, "memory_allocated", lambda device: 0)
