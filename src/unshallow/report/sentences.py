"""The report's prose, gathered from the files on each topic."""

from unshallow.report import brain_methods, brain_sentences, model_sentences
from unshallow.report.facts import Facts
from unshallow.results import Results
from unshallow.version import __version__


def notices(facts: Facts, results: Results) -> list[str]:
    simulated = ["The recordings are simulated. Nothing here is a finding about a brain."] if facts.simulated else []
    tables = results.tables
    return [*simulated, *model_sentences.notices(facts, tables), *brain_sentences.notices(facts, tables)]


def findings(facts: Facts, results: Results) -> list[str]:
    return [*brain_sentences.findings(facts, results.tables), *model_sentences.findings(facts, results.tables)]


def methods_paragraph(facts: Facts, results: Results) -> str:
    sentences = [
        f"We used Unshallow {__version__}, which implements the residual disentanglement of He et al. (2025), with "
        f"seed {facts.settings.seed}."
    ]
    sentences += model_sentences.methods(facts, results.tables)
    if results.has_encoding:
        sentences += brain_methods.methods(facts, results.tables, results.dataset)
    return " ".join(sentences)
