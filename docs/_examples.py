"""A Sphinx extension that shows each script in examples/, with its results."""

import ast
import io
import os
import re
from pathlib import Path

from docutils import nodes
from matplotlib.sphinxext.plot_directive import PlotDirective

EXAMPLES = Path(__file__).parents[1] / "examples"
# The tests run the demo, which writes files. The manual shows the figure that it saved.
DEMO = "demo.py"

printed = io.StringIO()


def split_script(path):
    """Return a script's docstring, and the code after it."""
    text = path.read_text("utf-8")
    module = ast.parse(text)
    docstring = ast.get_docstring(module)
    start = module.body[0].end_lineno if docstring else 0
    return docstring or path.stem, "\n".join(text.splitlines()[start:]).strip()


class Example(PlotDirective):
    """``plot``, which also shows printed text, and downloads nothing unasked."""

    def run(self):
        if not self.arguments:
            return super().run()
        env = self.state.document.settings.env
        path = Path(env.srcdir, self.arguments[0]).resolve()
        env.note_dependency(path)
        _, code = split_script(path)
        shown = []
        if self.options.pop("include-source", False) is not False:
            shown.append(nodes.literal_block(code, code, language="python"))
        if re.search(r"fetch_\w+|get_data_home", code) and not os.getenv("SKFAIR_DATA"):
            text = "This example needs real data. Set SKFAIR_DATA to build its plots."
            return [*shown, nodes.note("", nodes.paragraph(text, text))]

        printed.seek(0)
        printed.truncate()
        errors = super().run()
        # A script whose figures are up to date does not run again, so its text is kept.
        kept = Path(env.doctreedir, f"{path.stem}.txt")
        if printed.getvalue():
            kept.write_text(printed.getvalue(), "utf-8")
        if kept.exists():
            text = kept.read_text("utf-8")
            shown.append(nodes.literal_block(text, text, language="text"))
        return shown + errors


def add_sections(app, page, source):
    if page != "examples":
        return
    app.env.note_reread()  # so that a new script is found
    for path in sorted(EXAMPLES.glob("*.py"), key=lambda p: (p.name == DEMO, p)):
        title, _, summary = split_script(path)[0].partition("\n")
        title, script = title.removesuffix("."), f"../examples/{path.name}"
        body = f".. plot:: {script}\n   :include-source:"
        if path.name == DEMO:
            body = f".. literalinclude:: {script}\n\n.. image:: images/demo.png"
        source[0] += (
            f"\n.. _example-{path.stem}:\n\n{title}\n{'-' * len(title)}\n{summary}\n\n"
            f"Run it with ``python examples/{path.name}``.\n\n{body}\n"
        )


def setup(app):
    app.setup_extension("matplotlib.sphinxext.plot_directive")
    # The directive drops what a script prints, and restores sys.stdout afterwards.
    app.config.plot_pre_code = "import sys, _examples; sys.stdout = _examples.printed"
    app.add_directive("plot", Example, override=True)
    app.connect("source-read", add_sections)
