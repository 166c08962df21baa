"""`unshallow cache`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unshallow.errors import Problems, UnshallowError


def cache(
    study: Annotated[Path | None, Argument(help="A study file, for its store.")] = None,
    prune: Annotated[bool, Option("--prune", help="Delete the study's superseded work.")] = False,
    clear: Annotated[bool, Option("--clear", help="Delete all stored work that no other study needs.")] = False,
    remove: Annotated[str | None, Option(help="Delete a downloaded set.")] = None,
) -> None:
    """Show the space that downloads and a study's store take, or free it."""
    from rich.filesize import decimal

    from unshallow.datasets.catalogue import cache_folder
    from unshallow.datasets.downloads import download_sizes, remove_download

    if (prune or clear) and not study:
        raise UnshallowError("--prune and --clear need a study file.")
    if remove:
        print(*remove_download(remove), sep="\n")
    if study:
        _manage_store(study, prune, clear)
    downloads = download_sizes()
    print(f"Downloads in {cache_folder()}: {decimal(sum(downloads.values()))}")
    for folder, size in downloads.items():
        print(f"  {folder}: {decimal(size)}")


def _manage_store(study: Path, prune: bool, clear: bool) -> None:
    from rich.filesize import decimal

    from unshallow.engine.space import free_store, stored_sizes
    from unshallow.settings.study_file import read_settings

    problems = Problems()
    settings = read_settings(study, problems)
    problems.raise_any()
    if prune or clear:
        print(*free_store(settings, everything=clear), sep="\n")
    sizes = stored_sizes(settings.store_folder)
    print(f"Store {settings.store_folder}: {decimal(sum(size for _, size in sizes.values()))}")
    for kind, (count, size) in sizes.items():
        print(f"  {kind}: {count:,} results, {decimal(size)}")
