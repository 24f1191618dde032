import re
import sys
from pathlib import Path

import skfair

sys.path.append(str(Path(__file__).parent))

project = "skfair"
release = skfair.__version__
extensions = [
    "_examples",
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
]
html_theme = "furo"
exclude_patterns = ["_build"]
default_role = "literal"
myst_heading_anchors = 2

autodoc_typehints = "none"
numpydoc_show_class_members = False
plot_formats = [("png", 90)]
plot_html_show_formats = plot_html_show_source_link = False

_INHERITED = r"[gs]et_params|set_output|get_metadata_routing|set_\w+_request"


def is_plumbing(app, what, name, *_):
    """Leave out the methods that every scikit-learn estimator has."""
    return True if re.fullmatch(_INHERITED, name) else None


def list_contents(app, what, name, module, options, lines):
    """Open each module with a table of its public names."""
    if what == "module":
        lines += ["", ".. autosummary::", "   :nosignatures:", ""]
        lines += [f"   {public}" for public in module.__all__]


def setup(app):
    app.connect("autodoc-skip-member", is_plumbing)
    app.connect("autodoc-process-docstring", list_contents, priority=900)
