import re
from pathlib import Path

import pytest
import typer

from gridlm.cli.app import build_app

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def run_examples(tmp_path, monkeypatch):
    """Run a page's Python examples in order, and return the names that they define."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        names = {}
        for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
            exec(example, names)
        return names

    return run


@pytest.mark.weights
@pytest.mark.parametrize("page", ["README.md", "docs/model.md"])
def test_the_examples_run_and_classify_their_days(run_examples, page):
    names = run_examples(page)
    assert names["classifier"].predict(names["days"][7:14]).tolist() == ["working"] * 5 + ["idle"] * 2


def test_the_drafting_example_quotes_the_transformer_case(run_examples):
    draft = run_examples("docs/drafting.md")["draft"]
    assert "直流电阻" in draft.strategy
    assert [(source.id, source.other_voltage) for source in draft.sources] == [("A1", True)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_shown_exist_with_their_options(page):
    commands = typer.main.get_command(build_app([])).commands
    lines = re.findall(r"^gridlm (\w+)([^#\n]*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    for name, rest in (line for line in lines if line[0] in commands or "--" in line[1]):
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<= )--[\w-]+", rest)) <= known, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
