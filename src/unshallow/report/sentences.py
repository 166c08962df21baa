"""The report's prose, gathered from the files on each topic."""

from unshallow.report import brain_methods, brain_sentences, model_sentences, opening, question_sentences, references
from unshallow.report.facts import Facts
from unshallow.results import Results
from unshallow.version import __version__


def notices(facts: Facts, results: Results) -> list[str]:
    simulated = ["The recordings are simulated. Nothing here is a finding about a brain."] if facts.simulated else []
    tables = results.tables
    return [*simulated, *model_sentences.notices(facts, tables), *brain_sentences.notices(facts, tables)]


def findings(facts: Facts, results: Results) -> list[str]:
    tables = results.tables
    return [
        *brain_sentences.findings(facts, tables),
        *opening.further_findings(tables),
        *question_sentences.findings(facts, tables),
        *model_sentences.findings(facts, tables),
    ]


def methods_paragraph(facts: Facts, results: Results) -> str:
    sentences = [
        f"We used Unshallow {__version__}, which implements residual disentanglement (He et al., 2025), with "
        f"seed {facts.settings.seed}."
    ]
    sentences += model_sentences.methods(facts, results.tables)
    if results.has_encoding:
        sentences += brain_methods.methods(facts, results.tables, results.dataset)
        sentences += question_sentences.methods(facts, results.tables)
    return " ".join([*sentences, *references.sources(facts, results.tables)])
