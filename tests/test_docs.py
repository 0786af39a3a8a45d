"""Runs the Python blocks of the README and of each page in docs/, and the examples in docstrings."""

import ast
import doctest
import linecache
import re
import sys
import textwrap
import types
from pathlib import Path

import pytest
import rmr

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("benchmarks/*.md"))]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
OPTIONAL = {
    "numpy",
    "pandas",
    "polars",
    "pyarrow",
    "duckdb",
    "matplotlib",
    "fsspec",
    "distributed",
    "pyspark",
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def skip_if_optional(error):
    missing = error.__cause__ or error
    if isinstance(missing, ModuleNotFoundError) and missing.name.partition(".")[0] in OPTIONAL:
        pytest.skip(f"needs {missing.name}")


def check(test):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runner = doctest.DebugRunner(optionflags=flags, verbose=False)
    try:
        runner.run(test, clear_globs=False)
    except doctest.UnexpectedException as failure:
        raise failure.exc_info[1] from failure.exc_info[1].__cause__
    except doctest.DocTestFailure as failure:
        difference = doctest.OutputChecker().output_difference(failure.example, failure.got, flags)
        pytest.fail(f"{test.name}: {failure.example.source}{difference}", pytrace=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, monkeypatch):
    text, script = page.read_text("utf-8"), types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    for block in BLOCK.finditer(text):
        source, line = textwrap.dedent(block[2]), text.count("\n", 0, block.start(2))
        try:
            if ">>> " in source:
                test = doctest.DocTestParser().get_doctest(source, {}, f"{page.name}:{line}", str(page), line)
                test.globs = vars(script)
                check(test)
            else:
                # As in a notebook's cell, rmr can find the source of its functions.
                name = f"<{page.name}:{line}>"
                monkeypatch.setitem(linecache.cache, name, (len(source), None, source.splitlines(True), name))
                exec(compile(source, name, "exec"), vars(script))
        except ImportError as error:
            skip_if_optional(error)
            raise


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in titles], name


def docstrings():
    """Read from the source, so that no module's optional dependencies are needed to find them."""
    return {
        f"{path.stem}.{getattr(node, 'name', '__doc__')}": text
        for path in sorted(Path(rmr.__file__).parent.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        and ">>> " in (text := ast.get_docstring(node) or "")
    }


DOCSTRINGS = docstrings()


@pytest.mark.parametrize("name", DOCSTRINGS)
def test_a_docstring_runs(name):
    try:
        check(doctest.DocTestParser().get_doctest(DOCSTRINGS[name], {"rmr": rmr}, name, None, 0))
    except ImportError as error:
        skip_if_optional(error)
        raise
