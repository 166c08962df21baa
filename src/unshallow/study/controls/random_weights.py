"""The same architecture and layers, untrained. It asks whether training matters at all."""

from collections.abc import Mapping
from dataclasses import replace

from unshallow.study.study import Study
from unshallow.study.variants import Variant, model_levels


def variant(study: Study, layers: Mapping[str, int], real: Variant) -> Variant:
    assert study.source
    untrained = replace(study.source, random_weights=True)
    return real.with_levels("random_weights", model_levels(study, untrained, layers))
