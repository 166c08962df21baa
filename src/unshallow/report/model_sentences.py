"""What the report says of the language model: its probes, layers and maps."""

from collections.abc import Iterator

from unshallow.plotting.model_figures import Tables
from unshallow.report.facts import Facts
from unshallow.report.wording import by_level


def notices(facts: Facts, tables: Tables) -> Iterator[str]:
    found = f"The probes found no hierarchy: {'; '.join(facts.faults)}." if facts.faults else ""
    if pinned := facts.settings.layers:
        if "saturation" in tables and not found:
            layers = tables["saturation"].set_index("level").layer.astype(int)
            found = f"The probes saturate at {by_level(layers.to_dict())}."
        yield (
            f"The layers are pinned ({by_level(pinned)}), so a level's name is only a label for its layer. "
            f"{found or 'No probe was run.'}"
        )
    elif found:
        yield f"{found} The run stopped here. To go on, pin layers under [layers] in the study file."


def findings(facts: Facts, tables: Tables) -> Iterator[str]:
    if "levels" in tables:
        return
    for model, own in tables["saturation"].groupby("model", sort=False) if "saturation" in tables else ():
        parts = [
            f"{row.level} saturates at layer {row.layer:.0f} ({row.low:.0f} to {row.high:.0f})"
            if row.above_chance
            else f"{row.level} is at chance"
            for row in own.itertuples()
        ]
        yield f"In {model}, {'; '.join(parts)}."


def methods(facts: Facts, tables: Tables) -> Iterator[str]:
    settings, corpus = facts.settings, facts.corpus
    if "saturation" in tables:
        sets = ", ".join(
            f"{row.level}: {row.set}, {row.sentences:,} sentences"
            for row in tables["saturation"].drop_duplicates("level").itertuples()
        )
        yield (
            "Each layer's last-token state was probed by L2 logistic regression (penalty "
            f"{settings.probing.penalty:g}) in 5 folds that "
            f"kept pairs together ({sets}). A level saturates at the first layer that no later one beats by "
            f"{settings.probing.epsilon:g} in normalised accuracy."
        )
    if corpus and settings.model:
        model = settings.model
        yield (
            f"States came from {model.name} (revision {str(facts.revision)[:12]}) at "
            f"{'pinned' if settings.layers else 'the saturation'} layers: {by_level(facts.layers)}."
        )
        below = "the level below" if settings.corpus.regress_on == "previous" else "all lower levels"
        yield (
            f"Each level's embedding was its state less a ridge prediction from {below}, fitted on "
            f"{corpus.tokens:,} corpus tokens "
            f"({'exact' if corpus.exact_windows else 'strided'} windows; the stimulus "
            f"{'included' if corpus.with_stimulus else 'excluded'}) with the "
            "penalty chosen by 4 folds. A word's vector was the mean over its tokens, each read in a window of "
            f"{model.context} tokens."
        )
