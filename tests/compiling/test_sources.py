"""Where a function's source is found, and that no other text is taken for it."""

import importlib
import subprocess
import sys

import pytest
import rmr

JOB = "r = rmr.map(rmr.records([1]), mapper=lambda x: [(x, x + 1)], compile='require'); print(list(r))"


def run(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def mapped(mapper):
    result = rmr.map(rmr.records([1]), mapper=mapper, workers=1)
    return list(result), result.counters["compiled_map_records"]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes a module and imports it anew."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(text, encoding="utf-8"):
        (tmp_path / "edited.py").write_bytes(text.encode(encoding))
        sys.modules.pop("edited", None)
        importlib.invalidate_caches()
        return importlib.import_module("edited")

    yield load
    sys.modules.pop("edited", None)


@pytest.mark.parametrize(
    "arguments",
    [["-c", f"import rmr; {JOB}"], ["-O", "-c", f"import rmr\n{JOB}", "-c", "x"], [f"-Bcimport rmr; {JOB}"]],
)
def test_command(arguments):
    assert run(*arguments) == "[(1, 2)]\n"


def test_script_with_a_relative_path_that_changes_folder(tmp_path):
    (tmp_path / "job.py").write_text(f"import os, rmr\nos.chdir('..')\n{JOB}\n")
    assert run("job.py", cwd=tmp_path) == "[(1, 2)]\n"


def test_ipython_cell(tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cells = [
        "import re, rmr\n%xmode\ndef g(x):\n    return re.sub('1', '2', x)",
        JOB.replace("x + 1", "g('1')"),
    ]
    shell = "from IPython import InteractiveShell\nshell = InteractiveShell.instance()\n"
    assert "[(1, '2')]" in run(
        "-c", f"{shell}for cell in {cells!r}: shell.run_cell(cell, True).raise_error()"
    )


def test_function_with_no_source_is_interpreted():
    assert mapped(eval("lambda x: [(x, 5)]")) == ([(1, 5)], 0)


def test_edit_that_was_not_imported_is_ignored(load, tmp_path):
    module = load("f = lambda x: [(x, 1)]\n")
    (tmp_path / "edited.py").write_text("f = lambda x: [(x, 1.0)]\n")
    with pytest.raises(ValueError, match="whose source cannot be found"):
        rmr.map(rmr.records([1]), mapper=module.f, compile="require")


def test_edit_that_was_imported_is_compiled(load):
    assert mapped(load("f = lambda x: [(x, 1)]\n").f) == ([(1, 1)], 1)
    assert mapped(load("f = lambda x: [(x, 22)]\n").f) == ([(1, 22)], 1)


@pytest.mark.parametrize(
    "text",
    [
        "# coding: latin-1\nf = lambda x: [(x, len('é'))]",
        "\x0c\r\ndef f(x):\r\n\treturn [(x, 1)]\r\n",
        "from __future__ import annotations\ndef f(x: Missing) -> Missing:\n    return [(x, 1)]",
        "f = (lambda n: lambda x: [(x, n)])(1)",
        "g, f = lambda x, n: [(x, n)], lambda x, n=1: [(x, n)]",
        "f = [lambda x, n=n: [(x, n)] for n in range(3)][1]",
        "f = {\n  0: lambda x: 0,\n  1: lambda x: [\n    (x, 1)],\n}[1]",
        "if True:\n  try:\n    import math\n  finally:\n    f = lambda x: [(x, math.floor(1.5))]",
        "class C:\n  @staticmethod\n\n  def f(x):\n    'Text.'\n    return [(x, 1)]\nf = C.f",
    ],
)
def test_layout(text, load):
    assert mapped(load(text, "latin-1").f) == ([(1, 1)], 1)
