"""What the report says of computed features and of a sweep."""

from collections.abc import Iterator

from unshallow.analysis.verdicts import Tables
from unshallow.report.facts import Facts

_SOUND = {"sound", "envelope", "edges", "spectrogram"}


def findings(facts: Facts, tables: Tables) -> Iterator[str]:
    if "layer_scores" not in tables:
        return
    for (model, family), scores in tables["layer_scores"].groupby(["model", "of"], sort=False):
        whose = "the participants' mean" if family == "mean" else "the participants"
        if not scores.responsive.any():
            yield f"No swept layer of {model} predicted any channel of {whose}."
            continue
        best = scores.loc[scores.score.idxmax()]
        yield (
            f"Of the {len(scores)} swept layers of {model}, layer {best.layer} predicted {whose} best, with a mean "
            f"held-out r of {best.score:.3f}; the lowest was {scores.score.min():.3f}. Layers were not tested against "
            "each other."
        )


def methods(facts: Facts, tables: Tables) -> Iterator[str]:
    settings = facts.settings
    named = {name.partition("-")[0] for name in [*settings.encoding.covariates, *settings.features.levels]}
    unless = "Unless the word table gave it,"
    if "frequency" in named:
        yield f"{unless} word frequency was the Zipf value in wordfreq."
    model = settings.features.surprisal_model or (settings.model.name if settings.model else None)
    if model and named & {"surprisal", "entropy"}:
        yield (
            f"{unless} a word's surprisal was summed over its tokens and its entropy taken before its first, "
            f"from {model} with {settings.context} tokens of context."
        )
    if _SOUND & set(settings.encoding.covariates):
        yield (
            "To hold the acoustics constant, their response function (-0.1 to 0.8 s) was subtracted from any "
            "continuous signal; in fMRI they were carried onto volumes as the words were."
        )
    if "speech" in named:
        yield f"Speech features were the encoder states of {settings.features.speech_model}, averaged over each word."
    if settings.sweep and "layer_scores" in tables:
        yield (
            "In the sweep, each layer's raw states were encoded alone with the same covariates, from windows of "
            f"{settings.sweep.context or settings.context} tokens."
        )
