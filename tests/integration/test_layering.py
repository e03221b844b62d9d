import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import wser

PACKAGE = Path(wser.__file__).parent
LAYERS = [
    ["dsp"],
    ["nets", "data", "signals"],
    ["engine", "training"],
    ["sensing", "analysis", "federated", "reports", "radios", "emissions"],
    ["simulation"],
    ["live", "experiments"],
    ["benchmark"],
    ["cli"],
]
LAYER_INDEX = {name: index for index, names in enumerate(LAYERS) for name in names}


def list_imports(source):
    """Yield every imported name, including those inside functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(source.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{source} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", LAYER_INDEX)
def test_imports_point_down(package):
    sources = list((PACKAGE / package).rglob("*.py"))
    assert sources
    for source in sources:
        for name in list_imports(source):
            top, _, rest = name.partition(".")
            if top == "wser":
                assert LAYER_INDEX.get(rest.partition(".")[0], 0) <= LAYER_INDEX[package], (
                    source,
                    name,
                )
            if top in ("gnuradio", "pmt"):
                assert package == "cli", (source, name)


def build_import_graph(root):
    """Return the modules that each module of the package at `root` imports."""
    sources = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in root.rglob("*.py")
    }
    graph = {}
    for module, source in sources.items():
        names = (
            name if name in sources else name.rpartition(".")[0] for name in list_imports(source)
        )
        graph[module] = set(names) & sources.keys()
    return graph


def find_cycle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_no_modules_import_each_other():
    assert find_cycle(build_import_graph(PACKAGE)) is None


@pytest.mark.parametrize("parent", ["wser", "wser.federated"])
def test_no_subpackages_import_each_other(parent):
    def get_child(module):
        return module.removeprefix(f"{parent}.").partition(".")[0]

    graph = {}
    for module, imported in build_import_graph(PACKAGE).items():
        if module.startswith(f"{parent}."):
            children = {get_child(name) for name in imported if name.startswith(f"{parent}.")}
            graph.setdefault(get_child(module), set()).update(children - {get_child(module)})
    assert graph
    assert find_cycle(graph) is None


def test_a_cycle_through_a_deferred_import_is_found(tmp_path):
    (root := tmp_path / "example").mkdir()
    (root / "first.py").write_text("from example.second import load")
    (root / "second.py").write_text("def load():\n    from example import first")
    assert set(find_cycle(build_import_graph(root))) == {"example.first", "example.second"}


def test_help_imports_nothing_heavy():
    code = "import sys, wser.cli; print({'torch', 'numpy', 'gnuradio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
