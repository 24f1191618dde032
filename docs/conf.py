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


def setup(app):
    """Leave out the plumbing that every scikit-learn estimator has."""
    app.connect(
        "autodoc-skip-member",
        lambda app, what, name, *_: True if re.fullmatch(_INHERITED, name) else None,
    )
