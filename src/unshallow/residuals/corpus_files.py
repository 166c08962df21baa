"""Which files of a folder are its corpus."""

from pathlib import Path

from unshallow.io.text import files_under


def corpus_files(path: Path) -> list[Path]:
    found = files_under(path, (".txt", ".nlp", ".json", ".csv", ".tsv"))
    # Beside transcripts, tables and JSON are a folder's metadata.
    return [file for file in found if file.suffix.lower() in (".txt", ".nlp")] or found
