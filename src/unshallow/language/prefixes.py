"""Last-token states of many sentences, computing each shared prefix once.

Sorted sentences are packed into rows as prefix trees. A mask lets each token see only its own
ancestors, and its position is its depth in the tree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from unshallow.language.forward import Network, padded
from unshallow.language.windows import Window, read_windows

_ROW_TOKENS = 128  # attention is quadratic in a row's length, which offsets further sharing


@dataclass
class Tree:
    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)  # sentence -> its places in the row


def pack(sentences: Sequence[Sequence[int]], capacity: int) -> list[Tree]:
    trees = [Tree()]
    path: list[int] = []
    for index in sorted(range(len(sentences)), key=lambda i: tuple(sentences[i])):
        sentence, tree = sentences[index], trees[-1]
        shared = 0
        while shared < min(len(path), len(sentence)) and tree.tokens[path[shared]] == sentence[shared]:
            shared += 1
        if tree.tokens and len(tree.tokens) + len(sentence) - shared > capacity:
            tree = Tree()
            trees.append(tree)
            shared = 0
        path = path[:shared] + list(range(len(tree.tokens), len(tree.tokens) + len(sentence) - shared))
        tree.tokens += sentence[shared:]
        tree.depths += range(shared, len(sentence))
        tree.paths[index] = path
    return trees


def _read_trees(network: Network, trees: list[Tree], layers: Sequence[int]) -> torch.Tensor:
    ids = padded([tree.tokens for tree in trees])
    visible = np.tile(np.eye(ids.shape[1], dtype=bool), (len(trees), 1, 1))
    for row, tree in enumerate(trees):
        for path in tree.paths.values():
            visible[row][np.ix_(path, path)] = np.tri(len(path), dtype=bool)
    dtype = network.body.dtype
    mask = torch.zeros(visible.shape, dtype=dtype).masked_fill(torch.from_numpy(~visible), torch.finfo(dtype).min)
    return network.states(
        ids,
        layers,
        rows=torch.tensor([row for row, tree in enumerate(trees) for _ in tree.paths]),
        positions=torch.tensor([path[-1] for tree in trees for path in tree.paths.values()]),
        attention_mask=mask[:, None],
        position_ids=padded([tree.depths for tree in trees]),
    )


def _sharing_is_exact(network: Network, sentences: Sequence[Sequence[int]], tree: Tree, layers: Sequence[int]) -> bool:
    members = list(tree.paths)
    longest = max(members, key=lambda index: len(sentences[index]))
    # A custom mask overrides a sliding window, by too little for a bfloat16 comparison to notice.
    sliding_window = getattr(network.body.config.get_text_config(), "sliding_window", None)
    if sliding_window and sliding_window < len(sentences[longest]):
        return False
    sample = [members.index(longest), len(members) - 1]
    plain = torch.cat([network.plain(sentences[members[at]], layers) for at in sample])
    return network.agrees(lambda: _read_trees(network, [tree], layers)[sample], plain)


def read_sentences(
    network: Network, sentences: Sequence[Sequence[int]], layers: Sequence[int], limit: int | None
) -> np.ndarray:
    """Last-token states (sentence, layer, dim). Falls back to plain batches if sharing is inexact."""
    longest = max(map(len, sentences))
    trees = pack(sentences, min(max(_ROW_TOKENS, 2 * longest), limit or 2**31))
    trees.sort(key=lambda tree: -len(tree.tokens))
    # The longest sentence meets any window first; the fullest row meets any leak between sentences.
    hardest = next(tree for tree in trees if any(len(path) == longest for path in tree.paths.values()))
    fullest = max(trees, key=lambda tree: len(tree.paths))
    checked = [hardest] if len(hardest.paths) > 2 or hardest is fullest else [hardest, fullest]
    if not all(_sharing_is_exact(network, sentences, tree, layers) for tree in checked):
        return read_windows(network, [Window(sentence, 1) for sentence in sentences], layers)
    states = np.empty((len(sentences), len(layers), network.embedding.embedding_dim), np.float32)

    def work(part: slice) -> None:
        members = [index for tree in trees[part] for index in tree.paths]
        states[members] = _read_trees(network, trees[part], layers).numpy()

    network.in_batches([len(tree.tokens) for tree in trees], work)
    return states
