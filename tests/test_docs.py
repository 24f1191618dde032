import importlib
import runpy
from pathlib import Path

import pytest
from sklearn import config_context

from benchmarks import paper
from skfair.metrics import FairnessScorer
from tests.snippets import read_snippets

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if read_snippets(page)
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    with config_context():
        exec(read_snippets(page), names)
    assert "model" in names


@pytest.mark.parametrize(
    "module",
    [
        "cluster",
        "datasets",
        "exceptions",
        "export",
        "inspection",
        "metrics",
        "model_selection",
        "nn",
        "preprocessing",
    ],
)
def test_reference_lists_every_public_name(module):
    page = (ROOT / "docs" / "api.rst").read_text()
    names = importlib.import_module(f"skfair.{module}").__all__
    assert f"automodule:: skfair.{module}" in page
    assert all(
        name in FairnessScorer.__doc__
        for name in names
        if name.endswith("_scorer") and "make" not in name
    )


@pytest.mark.slow
def test_demo_needs_no_download(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SKFAIR_DATA", str(tmp_path))
    runpy.run_path(str(ROOT / "examples" / "demo.py"))
    assert "FairKMeans" in capsys.readouterr().out
    assert {path.name for path in (tmp_path / "demo-output").iterdir()} == {
        "audit.html",
        "demo.png",
    }


@pytest.mark.slow
def test_quick_reproduction_resumes(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reproduction = paper.Reproduction(quick=True)
    reproduction.run()
    assert (reproduction.folder / "tables.md").read_text("utf-8").count("## Table") == 5
    assert len(list(reproduction.folder.glob("figure?.png"))) == 3
    monkeypatch.setitem(paper.DEEP, "paper", None)
    assert len(reproduction.fitted("MTFL", "paper")[1]) == 400
