import ast
from graphlib import TopologicalSorter
from pathlib import Path

import skfair

ROOT = Path(skfair.__file__).parent


def test_imports_form_no_circle():
    imports = {}
    for path in ROOT.rglob("*.py"):
        module = ".".join(path.relative_to(ROOT.parent).with_suffix("").parts)
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        found = {
            f"{node.module}.{alias.name}" if alias.name[0] == "_" else node.module
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        imports[module.removesuffix(".__init__")] = found
    assert "skfair.cluster._kmeans" in TopologicalSorter(imports).static_order()
