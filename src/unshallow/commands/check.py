"""`unshallow check`."""

from unshallow.commands.arguments import StudyFile


def check(study: StudyFile) -> None:
    """Check every input, and say what a run will need."""
    from unshallow.study.check import check

    print("\n".join(check(study)))
