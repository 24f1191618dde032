"""Print the requirements of the package and its extras; with `lowest`, as pins."""

import sys
import tomllib
from pathlib import Path

# torch can be a download of several GB, and transformers must suit the torch in use.
SKIPPED = ("torch", "transformers")

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
del extras["dev"]
for requirements in (project["dependencies"], *extras.values()):
    for line in requirements:
        if not line.startswith(SKIPPED):
            print(line.replace(">=", "==") if "lowest" in sys.argv else line)
