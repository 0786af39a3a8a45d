"""Each layer imports only from those below it, as docs/architecture.md lays them out."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "python/rmr"

# From the bottom up. Folders in one string are neighbours, and do not import each other.
PYTHON_LAYERS = [
    "_core",
    "_base",
    "_storage",
    "_host",
    "_compile",
    "_results",
    "_inputs",
    "_execute",
    "_api",
    "_cli",
]
RUST_LAYERS = [
    "location",
    "error",
    "runtime",
    "typed",
    "formats shuffle",
    "input output",
    "pipeline",
    "groups",
    "compile plan",
    "jobs",
    "python",
]


def upward(imports, layers):
    """The (file, its folder, imported folder) triples that do not point down."""
    height = {folder: number for number, layer in enumerate(layers) for folder in layer.split()}
    return {
        (file, own, other) for file, own, other in imports if own != other and height[other] >= height[own]
    }


def python_imports():
    """Each private module's imports from the package, wherever in the file they stand."""
    files = {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.glob("_*/**/*.py")
    }
    imports = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                named = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                named = [f"{node.module}.{alias.name}" for alias in node.names]
            else:
                continue
            for one in (one.removeprefix("rmr.") for one in named if one.split(".")[0] == "rmr"):
                imports[name].add(one if one in files or "." not in one else one.rpartition(".")[0])
    return imports


def rust_sources():
    """Each file's folder and its code, without comments."""
    for path in (ROOT / "src").rglob("*.rs"):
        folder = path.relative_to(ROOT / "src").parts[0].removesuffix(".rs")
        if folder != "lib":
            yield path, folder, re.sub(r"//.*", "", path.read_text(encoding="utf-8"))


def rust_imports():
    for path, folder, code in rust_sources():
        depth = len(path.relative_to(ROOT / "src").parts) - (path.name == "mod.rs")
        root = "|".join(
            ["crate::", f"(?<!super::)(?:super::){{{depth}}}"] if "mod tests" not in code else ["crate::"]
        )
        for first, braced in re.findall(rf"\b(?:{root})(?:(\w+)|\{{([^;]*)\}};)", code):
            for name in [first] if first else re.findall(r"(?:^|,)\s*(\w+)", re.sub(r"\{.*?\}", "", braced)):
                yield (
                    path.name,
                    folder,
                    {"Error": "error", "Result": "error", "Location": "location"}.get(name, name),
                )


def test_python_layers_import_only_downwards():
    imports = [
        (name, name.split(".")[0], other.split(".")[0])
        for name, others in python_imports().items()
        for other in others
    ]
    assert len(imports) > 200
    assert upward(imports, PYTHON_LAYERS) == set()


def test_python_modules_have_no_cycle():
    imports = python_imports()
    assert {*graphlib.TopologicalSorter(imports).static_order()} >= {*imports}


def test_rust_layers_import_only_downwards():
    imports = [*rust_imports()]
    assert len(imports) > 200
    assert upward(imports, RUST_LAYERS) == set()


def test_only_the_binding_knows_of_python():
    assert {folder for _, folder, code in rust_sources() if re.search(r"pyo3|\bnumpy::", code)} == {"python"}
