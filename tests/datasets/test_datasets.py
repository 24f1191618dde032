import hashlib
import io
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from skfair import datasets
from skfair.cluster import FairKMeans
from skfair.datasets import _download
from skfair.datasets._download import Remote, has_sha256

CONTENT = b"a,b\n" * 5000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/silent":
            self.rfile.read()  # until the client hangs up
            return
        self.send_response(404 if self.path == "/absent" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        faults = {"/cut": CONTENT[:100], "/stalled": b"a", "/corrupt": CONTENT[::-1]}
        self.wfile.write(faults.get(self.path, CONTENT))
        if self.path == "/stalled":
            self.rfile.read()

    def log_message(self, *args):
        pass


@pytest.fixture
def remote(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        check = has_sha256(hashlib.sha256(CONTENT).hexdigest())
        yield lambda path: Remote(
            "set", "file.csv", f"http://127.0.0.1:{server.server_port}/{path}", check
        )
        server.shutdown()


def test_download_happens_once(remote, tmp_path):
    assert remote("good").fetch(tmp_path, True).read_bytes() == CONTENT
    assert remote("absent").fetch(tmp_path, True) == tmp_path / "set" / "file.csv"


@pytest.mark.parametrize("path", ["cut", "corrupt", "absent"])
def test_failed_download_leaves_nothing(remote, tmp_path, path):
    with pytest.raises(OSError, match=r"Download http.* and save it as .*file\.csv"):
        remote(path).fetch(tmp_path, True)
    assert list((tmp_path / "set").iterdir()) == []


@pytest.mark.parametrize("path", ["silent", "stalled"])
def test_a_server_that_goes_quiet_times_out(remote, tmp_path, monkeypatch, path):
    monkeypatch.setattr(_download, "_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(OSError, match="timed out"):
        remote(path).fetch(tmp_path, True)
    assert list((tmp_path / "set").iterdir()) == []


def closed_stream():
    with io.StringIO() as stream:
        return stream


@pytest.mark.parametrize("stream", [None, object(), closed_stream()])
def test_download_needs_no_terminal(remote, tmp_path, stream):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        patch.setattr(sys, "stderr", stream)
        path = remote("good").fetch(tmp_path, True)
    assert path.read_bytes() == CONTENT


def test_missing_file_says_where_to_put_it(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"save it as .*adult\.data"):
        datasets.fetch_adult(data_home=tmp_path, download_if_missing=False)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "options", "sizes"),
    [
        ("adult", {}, [16_192, 32_650]),
        ("bank", {}, [4612, 11_568, 24_928]),
        ("diabetes", {}, [47_055, 54_708]),
        ("har", {}, [281, 302, 308]),
        ("mnist_usps", {"subset": "test"}, [2007, 10_000]),
        ("reverse_mnist", {"subset": "test"}, [10_000, 10_000]),
        ("mtfl", {"size": 8}, [1649, 11_346]),
    ],
)
@pytest.mark.slow
def test_loaders_are_ready_to_fit(real_data, name, options, sizes):
    bunch = getattr(datasets, f"fetch_{name}")(download_if_missing=False, **options)
    assert (
        sorted(np.unique(bunch.sensitive_features, return_counts=True)[1])[:3] == sizes
    )
    assert len(bunch.target) == len(bunch.data)
    assert bunch.DESCR.startswith("Load")
    assert (
        FairKMeans(random_state=0)
        .fit(bunch.data, sensitive_features=bunch.sensitive_features)
        .max_violation_
        == 0
    )
