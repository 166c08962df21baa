"""Matrix products, which are most of an encoding's work.

On an x86 CPU, PyTorch's `@` uses MKL, which leaves AMD's 512-bit instructions unused. PyTorch also holds oneDNN, which
uses them on any make, and then gives the same float32 product in half the time.
"""

import torch
from torch import Tensor

_HAS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_SMALL = 2**22  # multiplications, below which oneDNN's preparation takes longer than it saves
_PANEL = 128  # rows
_MANY_COLUMNS = 256  # from which solving by panels pays


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` for two matrices. It is fastest if `left` is laid out by rows."""
    if not _suits_onednn(left) or left.numel() * right.shape[1] < _SMALL:
        return left @ right
    if not left.is_contiguous() and left.numel() > 4 * right.numel():
        return _onednn_product(right.T, left.T).T  # so that the smaller matrix is the one laid out anew
    return _onednn_product(left, right)


def batched_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` for two stacks of matrices."""
    if not _suits_onednn(left) or left[0].numel() * right.shape[2] < _SMALL:
        return left @ right
    items = [_onednn_product(own_left, own_right) for own_left, own_right in zip(left, right, strict=True)]
    return torch.stack(items, dim=1).transpose(0, 1)  # callers put the items' columns side by side


def _suits_onednn(values: Tensor) -> bool:
    return _HAS_ONEDNN and values.device.type == "cpu" and values.dtype == torch.float32


def _onednn_product(left: Tensor, right: Tensor) -> Tensor:
    if not right.T.is_contiguous():
        right = right.contiguous()
    return torch.ops.mkldnn._linear_pointwise(left.contiguous(), right.T, None, "none", [], "")


def solve_lower(lower: Tensor, values: Tensor) -> Tensor:
    """`inv(lower) @ values` for a lower triangle, a panel of rows at a time, so that most of the work is products."""
    if not _suits_onednn(lower) or len(lower) <= _PANEL or values.shape[1] < _MANY_COLUMNS:
        return torch.linalg.solve_triangular(lower, values, upper=False)
    solved = values.new_empty(values.shape)
    for start in range(0, len(lower), _PANEL):
        rows = slice(start, start + _PANEL)
        own = lower[rows, rows]
        inverse = torch.linalg.solve_triangular(own, torch.eye(len(own)), upper=False)
        known = product(lower[rows, :start].contiguous(), solved[:start])
        solved[rows] = product(inverse.contiguous(), known.neg_().add_(values[rows]))
    return solved


def solve_factored(lower: Tensor, values: Tensor) -> Tensor:
    """`inv(L L') @ values`. PyTorch's `cholesky_solve` is slower, and waits for a GPU."""
    half = solve_lower(lower, values)
    if not _suits_onednn(lower) or values.shape[1] < _MANY_COLUMNS:
        return torch.linalg.solve_triangular(lower.T, half, upper=True)
    return solve_lower(lower.T.flip(0, 1), half.flip(0)).flip(0)  # in reverse order, L' is a lower triangle too


def symmetric_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` where that is symmetric, in little over half the time: the upper half is copied."""
    if left.device.type != "cpu":
        return left @ right.T
    size = len(left)
    left, right = left.contiguous(), right.contiguous()
    step = max(_PANEL, size // 8 + 1)
    whole = left.new_empty(size, size)
    for start in range(0, size, step):
        rows = slice(start, start + step)
        panel = product(left[rows], right[: rows.stop].T)
        whole[rows, : rows.stop] = panel
        whole[:start, rows] = panel[:, :start].T
    return whole


def gram_of(values: Tensor) -> Tensor:
    """`X'X`."""
    return kernel_of(values.T.contiguous())


def kernel_of(values: Tensor) -> Tensor:
    """`XX'`."""
    return symmetric_product(values, values)
