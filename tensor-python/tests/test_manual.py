"""The manual's files are the template's, and its Python runs."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TEMPLATE = ROOT / "examples/python"


def blocks(page, language):
    found = re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


def test_the_files_are_those_of_the_template():
    (module,) = blocks("docs/python.md", "rust,ignore")
    assert module.removesuffix("}\n") in (TEMPLATE / "src/lib.rs").read_text()
    assert (TEMPLATE / "pyproject.toml").read_text() in blocks("docs/python.md", "toml")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_runs(page):
    for source in blocks(page, "python"):
        exec(source, {})
