"""`report.html`: one file that needs no network."""

import base64
import re
import zlib
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

import jinja2

from unshallow.analysis.verdicts import verdict_of, verdict_table
from unshallow.plotting.catalogue import SavedFigure, save_figures
from unshallow.plotting.style import palette
from unshallow.report import opening
from unshallow.report.explorer import explorer_of
from unshallow.report.facts import Facts
from unshallow.report.references import cited_in
from unshallow.report.sentences import findings, methods_paragraph, notices
from unshallow.report.tables import page_tables
from unshallow.results import Results

# In the order in which they need each other. They are joined into one module.
_SCRIPTS = ("files", "state", "table", "shapes", "cortex", "panes", "channels", "map", "curves", "page")


def write_report(folder: Path, facts: Facts, results: Results) -> None:
    """Write `report.html`, and its figures under `figures/`."""
    figures = save_figures(folder / "figures", results.tables, facts.simulated)
    (folder / "report.html").write_text(page_of(facts, results, figures), encoding="utf-8")


def page_of(facts: Facts, results: Results, figures: list[SavedFigure]) -> str:
    tables, assets = results.tables, files("unshallow.report") / "assets"
    listed = page_tables(tables, facts.simulated)
    explorer = explorer_of(results, facts.simulated) if results.has_encoding else None
    methods = methods_paragraph(facts, results)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"base64": _base64, "digest": _digest, "paper_number": _paper_number}
    environment.filters["thousands"] = "{:,}".format
    return environment.from_string((assets / "report.html").read_text("utf-8")).render(
        facts=facts,
        subtitle=opening.subtitle(facts, tables),
        notices=notices(facts, results),
        summary=verdict_table(tables) if explorer else None,
        summary_note=opening.summary_note(tables) if explorer else "",
        strengths={level: verdict_of(level, tables).strength for level in explorer.levels} if explorer else {},
        colours=palette(tables),
        terms=opening.terms(facts, tables),
        findings=findings(facts, results),
        methods=methods,
        references=cited_in(methods),
        figures=figures,
        tables=listed,
        left_out={name: tables[name].reason.value_counts() for name in tables if name.startswith("dropped_")},
        explorer=explorer,
        data={"tables": [asdict(table) for table in listed], "explorer": asdict(explorer) if explorer else None},
        style=(assets / "report.css").read_text("utf-8"),
        script="\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _digest(text: str) -> int:
    return zlib.crc32(text.encode())


def _paper_number(name: str) -> str:
    """As "Figure 3a." for figure3a_peak_by_level, and nothing for a figure that the paper lacks."""
    found = re.match(r"figure(\d+[a-z]?)_", name)
    return f"Figure {found[1]}." if found else ""
