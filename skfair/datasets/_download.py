"""The data home, and checked, atomic downloads into it."""

import hashlib
import io
import os
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import pooch

type DataHome = str | os.PathLike[str] | None

UCI = "https://archive.ics.uci.edu/static/public/"
# How long a server may stay silent. A slow download that keeps moving is not cut off.
_TIMEOUT_SECONDS = 30


def get_data_home(data_home: DataHome = None) -> Path:
    """Return the folder that holds the data sets, without creating it.

    Each loader downloads its files into a subfolder once, and checks them. On a machine
    with no network, its error says which file to copy, and where.

    Parameters
    ----------
    data_home : str or path-like, default=None
        The folder. By default it is the ``SKFAIR_DATA`` environment variable, or else
        ``~/skfair_data``.

    Returns
    -------
    path : pathlib.Path
        The folder, with ``~`` expanded.

    See Also
    --------
    fetch_adult : A loader that keeps its files there.

    Examples
    --------
    To see where Adult's files belong:

    >>> from skfair.datasets import get_data_home
    >>> (get_data_home("project/data") / "adult").as_posix()
    'project/data/adult'
    """
    return Path(data_home or os.getenv("SKFAIR_DATA") or "~/skfair_data").expanduser()


@dataclass(frozen=True)
class Remote:
    """An upstream file, kept in the data home as ``folder/name``.

    `check` raises if a download is not the right file. With `wrapped`, upstream
    serves the file inside another zip.
    """

    folder: str
    name: str
    url: str
    check: Callable[[Path], None]
    wrapped: bool = False

    def fetch(self, data_home: DataHome, download_if_missing: bool) -> Path:
        """Return the local path. A file that is already there is taken as it is."""
        path = get_data_home(data_home) / self.folder / self.name
        if path.is_file():
            return path
        unzip = f", take {self.name!r} out of it," if self.wrapped else ""
        advice = f"Download {self.url}{unzip} and save it as {path}."
        if not download_if_missing:
            raise FileNotFoundError(f"{self.name} is not in the data home. {advice}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # In the same folder, so that the final rename is atomic.
            with TemporaryDirectory(dir=path.parent) as scratch:
                partial = Path(scratch, self.name)
                download = pooch.HTTPDownloader(
                    progressbar=_has_terminal(), timeout=_TIMEOUT_SECONDS
                )
                download(self.url, str(partial), None)
                if self.wrapped:
                    partial.write_bytes(open_member(partial, self.name).read())
                self.check(partial)
                partial.replace(path)
        except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise OSError(f"Could not fetch {self.name}: {error}\n{advice}") from error
        return path


def _has_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except AttributeError, ValueError:  # it is None, a logger's stand-in, or closed
        return False


def has_sha256(expected: str, *members: str) -> Callable[[Path], None]:
    """Return a check of a file's hash or, where zips get repacked, of a member's."""

    def check(path: Path) -> None:
        content = open_member(path, *members).read() if members else path.read_bytes()
        found = hashlib.sha256(content).hexdigest()
        if found != expected:
            raise ValueError(f"its SHA-256 checksum is {found}, not {expected}")

    return check


def open_member(archive: Path, *members: str) -> IO[bytes]:
    """Read a member of a zip; several names lead through nested zips."""
    source: Path | io.BytesIO = archive
    for member in members:
        with zipfile.ZipFile(source) as opened:
            source = content = io.BytesIO(opened.read(member))
    return content
