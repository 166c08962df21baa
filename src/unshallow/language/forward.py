"""Forward passes that do only the work that is asked for."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from unshallow.errors import UnshallowError
from unshallow.progress import tracking

_TOLERANCE = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 4e-2}


class _DeepEnough(Exception):
    """Leaves the model's own forward method once the deepest wanted block has run."""


class Network:
    """A Transformers body, read through hooks so that any architecture serves."""

    def __init__(self, body: Any, depth: int, name: str) -> None:
        self.body, self.name = body, name
        stacks = [m for m in body.modules() if isinstance(m, torch.nn.ModuleList) and len(m) == depth]
        if not stacks:
            raise UnshallowError(f"{name}: found no stack of {depth} blocks to read states from.")
        self.blocks = max(stacks, key=lambda stack: sum(p.numel() for p in stack.parameters()))
        self.embedding = body.get_input_embeddings()
        self.device = body.device if body.device.type != "meta" else torch.device("cpu")
        self.batch_tokens = 1024 if self.device.type == "cpu" else 32768
        self.trims: dict[tuple[int, int], bool] = {}  # for a depth and a length, whether `last_only` proved exact

    @torch.inference_mode()
    def states(
        self,
        ids: Tensor,
        layers: Sequence[int],
        rows: Tensor,
        positions: Tensor,
        *,
        last_only: bool = False,
        **inputs: Tensor,
    ) -> Tensor:
        """States (picked, layer, dim) at `ids[rows, positions]`, as float32 on the CPU.

        `last_only` promises that only each row's last position is picked, so that the deepest
        block's feed-forward part can skip the others.
        """
        ids, deepest = ids.to(self.device), max(layers)
        found: dict[int, Tensor] = {}

        def keep(layer: int, _block: Any, _inputs: Any, output: Any) -> None:
            state = output[0] if isinstance(output, tuple | list) else output
            if state.ndim == 4:  # Gemma 3n keeps several residual streams, of which attention reads one
                state = state[self.body.config.get_text_config().altup_active_idx]
            found[layer] = state[rows, positions].to(self.device)
            if layer == deepest:
                raise _DeepEnough

        if 0 in layers:
            found[0] = self.embedding(ids[rows, positions]).to(self.device)
        if deepest:
            with ExitStack() as hooks, suppress(_DeepEnough):
                for layer in set(layers) - {0}:
                    hooks.enter_context(self.blocks[layer - 1].register_forward_hook(partial(keep, layer)))
                if last_only:
                    # The one output position broadcasts over the residual stream.
                    feed_forward = self.blocks[deepest - 1].get_submodule("mlp")
                    hooks.enter_context(feed_forward.register_forward_pre_hook(lambda _, x: (x[0][:, -1:], *x[1:])))
                inputs = {name: value.to(self.device) for name, value in inputs.items()}
                self.body(input_ids=ids, use_cache=False, **inputs)
        if len({state.shape for state in found.values()}) > 1:
            raise UnshallowError(f"{self.name}: layers {list(layers)} differ in width, so they cannot be compared.")
        states = torch.stack([found[layer] for layer in layers], dim=1).float()
        if not states.isfinite().all():
            raise UnshallowError(f"{self.name} gave non-finite states in {self.body.dtype}. Try dtype float32.")
        return states.cpu()

    def plain(self, sequence: Sequence[int], layers: Sequence[int], position: int = -1) -> Tensor:
        """One state (1, layer, dim) from one unpadded sequence: the reference for every shortcut."""
        return self.states(torch.tensor([sequence]), layers, torch.tensor([0]), torch.tensor([position]))

    def agrees(self, shortcut: Callable[[], Tensor], plain: Tensor) -> bool:
        try:
            fast = shortcut()
        except torch.OutOfMemoryError:
            raise
        except Exception:  # an architecture may reject a shortcut in any way it likes
            return False
        tolerance = _TOLERANCE[self.body.dtype] * plain.norm(dim=-1)
        return fast.shape == plain.shape and bool(((fast - plain).norm(dim=-1) <= tolerance).all())

    def in_batches(self, lengths: Sequence[int], work: Callable[[slice], None]) -> None:
        """Call `work` on consecutive rows (longest first), halving the batch when memory runs out."""
        start = 0
        with tracking("Reading states", sum(lengths)) as advance:
            while start < len(lengths):
                batch = slice(start, start + max(1, self.batch_tokens // lengths[start]))
                try:
                    work(batch)
                except RuntimeError as error:
                    if not any(sign in str(error) for sign in ("out of memory", "can't allocate memory")):
                        raise
                    if len(lengths[batch]) == 1:
                        raise UnshallowError(
                            f"{self.name}: out of memory on a single sequence of {lengths[start]} tokens."
                        ) from error
                    self.batch_tokens = len(lengths[batch]) // 2 * lengths[start]
                    continue
                advance(sum(lengths[batch]))
                start = batch.stop


def padded(sequences: Sequence[Sequence[int]]) -> Tensor:
    """Pad on the right. A causal model never looks there, so no pad token or mask is needed."""
    longest = max(map(len, sequences))
    return torch.tensor([[*sequence, *[0] * (longest - len(sequence))] for sequence in sequences])
