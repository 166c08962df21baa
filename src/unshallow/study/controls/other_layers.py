"""Layers that the probes did not choose. It asks whether any deep layer would do."""

from collections.abc import Mapping

import numpy as np

from unshallow.errors import UnshallowError
from unshallow.study.study import Study
from unshallow.study.variants import Variant, model_levels


def variant(study: Study, layers: Mapping[str, int], real: Variant) -> Variant:
    assert study.source and study.shape
    given = study.settings.controls.other_layers
    evenly_spaced = np.linspace(0, study.shape.depth, len(layers)).round().astype(int).tolist()
    chosen = [0, *given] if isinstance(given, list) else evenly_spaced
    if chosen == list(layers.values()):
        raise UnshallowError(
            f"controls.other_layers would use the study's own layers {chosen[1:]}. Give it a list of others."
        )
    levels = model_levels(study, study.source, dict(zip(layers, chosen, strict=True)))
    note = f"The control with other layers used layers {', '.join(map(str, chosen[1:]))}."
    return real.with_levels("other_layers", levels, note)
