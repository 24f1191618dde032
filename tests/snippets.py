"""The Python blocks of a Markdown page. As a script, run them on installed copies."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def read_snippets(page):
    return "\n".join(
        re.findall(r"```python\n(.*?)```", Path(page).read_text("utf-8"), re.S)
    )


if __name__ == "__main__":
    for folder in map(os.path.abspath, sys.argv[2:]):
        script = f"import skfair; assert skfair.__file__.startswith({folder!r})\n"
        with tempfile.TemporaryDirectory() as elsewhere:
            command = [sys.executable, "-c", script + read_snippets(sys.argv[1])]
            subprocess.run(
                command,
                cwd=elsewhere,
                env=os.environ | {"PYTHONPATH": folder},
                check=True,
            )
