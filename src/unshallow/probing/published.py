"""Saturation layers that He et al. (2025) publish in their Tables 1 and 2. None was measured here."""

_SETS = ("blimp", "comps-base", "comps-wugs-dist", "prontoqa", "winogrande")
_LAYERS = {
    "Qwen-1_8B": (11, 11, 14, 13, 14),
    "Qwen-7B": (11, 13, 15, 13, 16),
    "Qwen-14B": (9, 16, 20, 18, 20),
    "Qwen1.5-1.8B": (10, 11, 14, 13, 14),
    "Qwen1.5-7B": (9, 13, 16, 14, 16),
    "Qwen1.5-14B": (8, 16, 20, 20, 22),
    "Qwen2-1.5B": (10, 14, 17, 17, 17),
    "Qwen2-7B": (7, 14, 18, 16, 19),
    "Qwen2.5-1.5B": (7, 14, 18, 16, 17),
    "Qwen2.5-7B": (7, 15, 19, 17, 19),
    "Qwen2.5-14B": (6, 20, 30, 29, 29),
    "Qwen3-1.7B": (9, 16, 19, 19, 19),
    "Qwen3-8B": (7, 20, 23, 23, 23),
    "Qwen3-14B": (5, 17, 27, 27, 26),
}


def published_layer(model: str, probe_set: str) -> float:
    """The paper's layer for this model and set, or NaN where it lists none."""
    layers = _LAYERS.get(model.rstrip("/").rpartition("/")[2], ())
    return dict(zip(_SETS, layers, strict=False)).get(probe_set, float("nan"))
