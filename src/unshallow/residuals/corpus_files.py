"""Which files of a folder are its corpus."""

from pathlib import Path

from unshallow.io.text import files_under, suffix_of


def corpus_files(path: Path) -> list[Path]:
    found = files_under(path, (".txt", ".nlp", ".json", ".csv", ".tsv", ".xlsx"))
    # Beside transcripts, tables and JSON are a folder's metadata.
    return [file for file in found if suffix_of(file) in (".txt", ".nlp")] or found
