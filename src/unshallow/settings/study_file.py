"""Reading a study file, and finding every mistake in it at once."""

import re
import tomllib
import typing
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from unshallow.errors import Problems, UnshallowError, listing, suggest
from unshallow.io.text import read_text
from unshallow.settings.study import Settings

RESERVED_LEVELS = ("lexicon", "full")
# As in "data\table.tsv", which is valid TOML but never what was meant. A doubled backslash is no such escape.
_CONTROL_ESCAPE = re.compile(r'(?m)^[^#\n]*=\s*"(?:[^"\n\\]|\\[^btnfr])*\\[btnfr]')
_ROUNDS = 4  # of validation; removing a wrong setting can leave its table without one that it needs


def read_settings(path: Path, problems: Problems) -> Settings:
    """The settings, less any that are wrong. Those go to `problems`, so that the files can be checked too."""
    text = read_text(path)
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UnshallowError(f"{path}: {error}.{_syntax_hint(text, str(error))}") from None
    if _CONTROL_ESCAPE.search(text):
        raise UnshallowError(f"{path}: a backslash in double quotes is an escape. Write paths with / instead.")
    for _ in range(_ROUNDS):
        try:
            settings = Settings.model_validate(content, context={"folder": path.absolute().parent})
            break
        except ValidationError as invalid:
            places = {_place(content, error["loc"]): error for error in reversed(invalid.errors())}
            problems.messages += [f"{path}: {_explain(place, error)}" for place, error in reversed(places.items())]
            for place in sorted(places, key=lambda place: [str(step).zfill(9) for step in place], reverse=True):
                _remove(content, place)
    else:
        raise UnshallowError("\n".join(problems.messages))
    if not problems.messages:
        problems.messages += [f"{path}: {fault}" for fault in _contradictions(settings)]
    return settings


def _syntax_hint(text: str, error: str) -> str:
    line = text.split("\n")[int(found[1]) - 1] if (found := re.search(r"line (\d+)", error)) else ""
    hints = {
        r"\\": "Write paths with / instead of a backslash.",
        "[“”‘’]": 'Use straight quotes (").',  # noqa: RUF001
        r"=\s*-?\d+,\d": "Write numbers with a decimal point.",
        r"=\s*(True|False|TRUE|FALSE)": "Write true and false in lower case.",
        r"=\s*[A-Za-z]": "Put text in quotes.",
    }
    return next((f" {hint}" for pattern, hint in hints.items() if re.search(pattern, line)), "")


def _place(content: Any, location: tuple) -> tuple:
    """As much of pydantic's location as exists in the file; the rest names a missing key or a union's branch."""
    for depth, step in enumerate(location):
        is_key = isinstance(content, dict) and step in content
        is_index = isinstance(content, list) and isinstance(step, int) and step < len(content)
        if not (is_key or is_index):
            return location[:depth]
        content = content[step]
    return location


def _remove(content: Any, place: tuple) -> None:
    for step in place[:-1]:
        content = content[step]
    del content[place[-1]]


def _explain(place: tuple, error: Any) -> str:
    name = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")
    if error["type"] == "missing":
        return f"{name} needs the setting {error['loc'][-1]!r}."
    if error["type"] == "extra_forbidden":
        elsewhere = [section for section in Settings.model_fields if place[-1] in _fields((section,))]
        hint = f"It belongs under [{elsewhere[0]}]." if elsewhere else suggest(place[-1], _fields(place[:-1]))
        hint = "It belongs at the top, above every [table]." if place[-1] in Settings.model_fields else hint
        return f"there is no setting {name!r}. {hint}"
    if place == ("recordings",):
        return "write [[recordings]], with double brackets."
    return f"{name} = {error['input']!r}: {error['msg'].removeprefix('Value error, ')}."


def _fields(place: tuple) -> list[str]:
    if not place:
        return list(Settings.model_fields)
    annotation = Settings.model_fields[place[0]].annotation
    sections = [
        kind
        for kind in (annotation, *typing.get_args(annotation))
        if isinstance(kind, type) and issubclass(kind, BaseModel)
    ]
    return list(sections[0].model_fields) if sections else []


def _contradictions(settings: Settings) -> list[str]:
    faults = []
    levels = list(settings.layers or settings.probes)
    own = list(dict.fromkeys(name for recording in settings.recordings for name in recording.features))
    if settings.model and not levels:
        faults.append("a [model] needs [probes] to find its layers, or [layers] to pin them.")
    if not settings.model and (levels or not (own or settings.features.levels)):
        faults.append("there is no [model]. Name one, or give the recordings `features` of your own.")
    taken = [name for name in levels if name in RESERVED_LEVELS]
    if levels:
        taken += [name for name in own if name in (*levels, *RESERVED_LEVELS)]
    if taken:
        faults.append(f"the name {taken[0]!r} is taken by another level. The lexicon is always layer 0.")
    if settings.layers and (unpinned := [name for name in settings.probes if name not in settings.layers]):
        faults.append(f"[layers] must pin every level of [probes], and lacks {listing(unpinned)}.")
    if list(settings.layers.values()) != sorted(set(settings.layers.values())):
        faults.append(f"[layers] must go from shallow to deep without ties; got {settings.layers}.")
    for name, by_level in (("sample", settings.probing.sample), ("columns", settings.probing.columns)):
        if isinstance(by_level, dict) and (unknown := sorted(set(by_level) - set(settings.probes))):
            faults.append(
                f"probing.{name} names {unknown[0]!r}, which [probes] lacks. {suggest(unknown[0], settings.probes)}"
            )
    controls = settings.controls
    if not settings.model and (controls.random_weights or controls.other_layers):
        faults.append("the controls random_weights and other_layers need a [model].")
    if isinstance(other := controls.other_layers, list) and (len(other) != len(levels) or other != sorted(set(other))):
        faults.append(f"controls.other_layers must be {len(levels)} rising layers, one for each level; got {other}.")
    if settings.encoding.surrogates == 1:
        faults.append("encoding.surrogates must be 2 or more.")
    for number, recording in enumerate(settings.recordings, 1):
        own_files = recording.words and recording.data and not recording.dataset
        public_set = recording.dataset and not (recording.words or recording.data)
        if not (own_files or public_set):
            faults.append(f"recordings[{number}] needs `words` and `data`, or else `dataset`.")
        if set(recording.features) != set(own):
            faults.append(f"recordings[{number}] must give the same `features` as the others: {listing(own)}.")
    return faults


def level_names(settings: Settings) -> list[str]:
    """The model's levels, shallow to deep."""
    return ["lexicon", *(settings.layers or settings.probes)] if settings.model else []
