"""The token that running text is read after.

A model parks a huge activation on a sequence's first position, which is why a separator comes before each text. In
some models, such as SmolLM2-1.7B, the token after the start token gets one too, a hundred times a usual state. A few
of those outweigh a whole corpus in a fit, and one outweighs the rest of a story.
"""

from collections.abc import Sequence

import torch

from unshallow.language.forward import Network
from unshallow.language.tokens import Tokenizer
from unshallow.language.windows import Window

_HUGE = 10  # times the median length of the states that follow


def opening_token(network: Network, tokenizer: Tokenizer, depth: int) -> int:
    """The separator, or a newline if only that spares a text's first token the huge activation."""
    _, *text = tokenizer.ids(["The cat sat on the mat."])[0]
    positions = torch.arange(1, len(text) + 1)

    def first_is_huge(opening: int) -> bool:
        ids = torch.tensor([[opening, *text]])
        lengths = network.states(ids, [(depth + 1) // 2], torch.zeros_like(positions), positions).norm(dim=-1)
        return bool(lengths[0] > _HUGE * lengths[1:].median())

    newline = tokenizer.ids(["\n"])[0][-1]
    if first_is_huge(tokenizer.separator) and not first_is_huge(newline):
        return newline
    return tokenizer.separator


def opened_with(opening: int, separator: int, windows: Sequence[Window]) -> list[Window]:
    """The windows, with `opening` in place of the separator in those that begin a text."""
    return [
        Window([opening, *window.tokens[1:]], window.kept) if window.tokens[0] == separator else window
        for window in windows
    ]
