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
            f"{node.module}.{name}"
            if name.startswith("_") and (path.parent / f"{name}.py").exists()
            else node.module
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            for name in (alias.name for alias in node.names)
        }
        imports[module.removesuffix(".__init__")] = found
    assert "skfair.cluster._kmeans" in TopologicalSorter(imports).static_order()
