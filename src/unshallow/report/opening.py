"""What a reader who did not run the study needs at the top of the page: its terms, and how to read its numbers."""

from collections.abc import Iterator

from unshallow.analysis.verdicts import Tables, decisive_tests, has_named_channels, with_findings
from unshallow.features.space import FULL
from unshallow.report.facts import Facts
from unshallow.report.wording import counted, joined

_CHANNEL_NOUNS = {
    **dict.fromkeys(["ecog", "seeg", "dbs"], "electrode"),
    **dict.fromkeys(["eeg", "mag", "grad"], "sensor"),
    **{kind: kind for kind in ("voxel", "vertex", "region", "measure")},
}
_COMPUTED = {
    "frequency": "How common the word is.",
    "surprisal": "How unexpected the word is, given the words before it.",
    "entropy": "How uncertain the next word is, before it comes.",
    "speech": "A speech model's states while the word is spoken.",
}
_CONTROLS = {
    "random_weights": "the same model, untrained",
    "shifted_text": "the text moved against the responses",
    "other_layers": "layers other than the chosen ones",
}


def subtitle(facts: Facts, tables: Tables) -> str:
    """What was studied, in one line."""
    parts = []
    if "levels" in tables:
        channels = with_findings(tables).drop_duplicates(["participant", "channel"])
        nouns = {_CHANNEL_NOUNS.get(kind, "channel") for kind in channels["type"].unique()}
        noun = nouns.pop() if len(nouns) == 1 else "channel"
        plural = "vertices" if noun == "vertex" else f"{noun}s"
        people = counted(channels.participant.nunique(), "participant")
        if has_named_channels(channels):
            names = channels.channel.unique()
            parts.append(f"{people}, {counted(len(names), noun, plural)} ({', '.join(names)})")
        else:
            parts.append(f"{people}, {counted(len(channels), noun, plural)} in all")
    if facts.settings.model:
        parts.append(facts.settings.model.name)
    if "levels" in tables:
        parts.append(f"{facts.settings.protocol} protocol")
    return " · ".join(parts)


def terms(facts: Facts, tables: Tables) -> dict[str, str]:
    """Each level, and then the words of the summary."""
    if "levels" not in tables:
        return {}
    found = {level: _definition(level, facts, tables) for level in tables["levels"].level}
    found["Channel"] = "One person's electrode, sensor, voxel, vertex, region or measure."
    found["Held-out r"] = _meaning_of_r(facts)
    found["Responsive"] = (
        "The level predicts the channel beyond chance, after correction over the channels. Levels overlap, so this "
        "alone does not show that the channel follows this level."
    )
    if "unique" in decisive_tests(tables).values():
        found["Unique, gain"] = (
            "The level predicts something that the other levels do not, after the same correction. The gain is that "
            "part's share of the variance."
        )
    if "controls" in tables:
        for name in tables["controls"].control.unique():
            if name in _CONTROLS:
                found[name.replace("_", " ").capitalize()] = f"A control: the same analysis with {_CONTROLS[name]}."
    return found


def _definition(level: str, facts: Facts, tables: Tables) -> str:
    layers, names = facts.layers, list(facts.layers)
    if level == FULL and layers:
        return f"The model's raw state at layer {max(layers.values())}, with nothing taken out. It mixes the levels."
    if level not in layers:
        return _COMPUTED.get(level, "Features that the study file names.")
    if level == names[0]:
        return "Which word it is, whatever its context: the model's input embedding."
    below = names[names.index(level) - 1] if facts.settings.corpus.regress_on == "previous" else "the lower levels"
    why = "which was pinned" if facts.settings.layers else "where its probe saturates"
    definition = f"The model's state at layer {layers[level]}, {why}, less what can be predicted from {below}"
    maps = tables.get("maps")
    if maps is not None and "erased_directions" in maps and maps.erased_directions[maps.level == level].any():
        definition += ", and less the directions that the lower levels' probes read"
    return f"{definition}."


def _meaning_of_r(facts: Facts) -> str:
    meaning = "The correlation between predicted and real responses, on text that the model was not fitted to."
    covariates = [*facts.settings.encoding.covariates]
    if facts.encoding:
        covariates += facts.encoding.description.covariates
    if not covariates:
        return f"{meaning} It is partial to no covariate, nor to the other levels."
    if facts.settings.protocol == "paper":
        return f"{meaning} The R² of {joined(covariates)} is subtracted from its square."
    return f"{meaning} It is partial to {joined(covariates)}, but not to the other levels."


def summary_note(tables: Tables) -> str:
    """What the summary table's columns hold, for those that it has."""
    note = ""
    if with_findings(tables).found.any():
        note = "Size is the median over the channels that were found."
        if "measures" in tables:
            note = "Size is the median over the channels that were found, or the range where their measures differ."
        if "latencies" in tables:
            note += " When is the peak after word onset, with its 95% interval where the data give one."
    if "controls" in tables:
        note += " A control's column counts its channels in the same way."
        if "real_lead_p" in tables["controls"]:
            note += " Its p tests whether the real features do better."
    return note.strip()


def further_findings(tables: Tables) -> Iterator[str]:
    if "levels" not in tables:
        return
    channels, tests = with_findings(tables), decisive_tests(tables)
    if has_named_channels(channels):
        people = channels.groupby("channel").participant.nunique()
        for name, own in channels.groupby("channel", sort=False):
            claims = []
            for level, count in own.groupby("level", sort=False).found.sum().loc[lambda counts: counts > 0].items():
                subject = "the full embedding" if level == FULL else level
                verb = "adds to the other levels" if tests[str(level)] == "unique" else "predicts it"
                whom = f" in {count} of {people[name]} people" if people[name] > 1 else ""
                claims.append(f"{subject} {verb}{whom}")
            if claims:
                yield f"For {name}, {'; '.join(claims)}."
    levels = tables["levels"]
    if "gain_low" in levels:
        diluted = levels.level[(levels["unique"] > 0) & (levels.gain_low <= 0)]
        if len(diluted):
            yield (
                f"For {joined(diluted)}, the mean gain over all channels has an interval that includes zero. That "
                "does not undo the findings in single channels, each of which has its own corrected test: the mean "
                "also counts every channel without the effect. It does mean that a gain in the average channel is "
                "not shown."
            )
