import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from darkloom.darknet_files.names import read_names
from darkloom.errors import Cancelled
from darkloom.kernels import caches
from darkloom.layers.architecture import Architecture
from darkloom.models import zoo
from support.zoo import offline_zoo

WEIGHTS = bytes(range(256)) * 1000


class Server(HTTPServer):
    body, status, claimed_length, requests = WEIGHTS, 200, None, 0


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", self.server.claimed_length or len(self.server.body))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


def offer(monkeypatch, port, name="tiny.weights", content=WEIGHTS):
    digest = hashlib.sha256(content).hexdigest()
    file = zoo.ZooFile(f"http://127.0.0.1:{port}/{name}", len(content), digest)
    monkeypatch.setattr(zoo, "index", lambda: zoo.Index({}, {name: file}))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    offline_zoo(monkeypatch, tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def server(monkeypatch):
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        offer(monkeypatch, server.server_port)
        yield server
        server.shutdown()


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DARKLOOM_MODELS", str(tmp_path / "own"))
    (tmp_path / "own/deep/down").mkdir(parents=True)
    return tmp_path / "own"


def test_a_file_is_downloaded_once_with_progress(server, capfd):
    reports = []
    path = zoo.fetch("tiny.weights", lambda *report: reports.append(report))
    assert path.read_bytes() == WEIGHTS
    assert (zoo.fetch("tiny.weights"), server.requests) == (path, 1)
    assert {(text, total) for text, _, total in reports} == {("Downloading tiny.weights", 256_000)}
    done = [done for _, done, _ in reports]
    assert done == sorted(done) and done[0] == 0 and done[-1] == 256_000 and len(set(done)) > 3
    assert capfd.readouterr() == ("", "")


def test_a_damaged_copy_in_the_cache_is_replaced(server):
    zoo.fetch("tiny.weights").write_bytes(WEIGHTS[::-1])
    assert zoo.fetch("tiny.weights").read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"body": b"<html>Please sign in to the hotel's network</html>"}, "not the expected file"),
        ({"body": WEIGHTS[::-1]}, "not the expected file"),
        ({"status": 404}, "status 404"),
        ({"body": WEIGHTS[:999], "claimed_length": len(WEIGHTS)}, "no working connection"),
    ],
)
def test_a_bad_answer_is_explained_and_not_kept(server, cache, fault, cause):
    vars(server).update(fault)
    with pytest.raises(zoo.DownloadError, match=f"tiny.weights.*{cause}.*DARKLOOM_MODELS"):
        zoo.fetch("tiny.weights")
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize("listening", [False, True])
def test_a_server_that_refuses_or_never_answers_is_given_up(monkeypatch, listening):
    monkeypatch.setattr(zoo, "_TIMEOUTS_S", (0.2, 0.2))
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        offer(monkeypatch, silent.getsockname()[1])
        with pytest.raises(zoo.DownloadError, match=r"no working connection to 127\.0\.0\.1"):
            zoo.fetch("tiny.weights")


def test_a_cache_that_cannot_be_written_is_done_without(server, cache, tmp_path, monkeypatch):
    cache.write_text("a file in the folder's place")
    monkeypatch.setattr(caches, "_temporary_folders", lambda: [tmp_path])
    path = zoo.fetch("tiny.weights")
    assert path.read_bytes() == WEIGHTS and path.is_relative_to(tmp_path)
    assert (zoo.fetch("tiny.weights"), server.requests) == (path, 1)
    monkeypatch.setattr(caches, "_temporary_folders", list)
    with pytest.raises(zoo.DownloadError, match="cache cannot be written"):
        zoo.fetch("tiny.weights")


def test_a_cancelled_download_leaves_nothing(server, cache):
    def cancel(activity, done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        zoo.fetch("tiny.weights", cancel)
    assert list(cache.iterdir()) == []


def test_the_users_folder_is_searched_before_any_download(server, own_folder):
    (own_folder / "tiny.weights").write_bytes(WEIGHTS[:-1])
    (own_folder / "deep/down/Tiny.WEIGHTS").write_bytes(WEIGHTS)
    assert zoo.fetch("tiny.weights") == own_folder / "deep/down/Tiny.WEIGHTS"
    assert server.requests == 0


def test_a_cfg_checked_out_on_windows_is_accepted(server, own_folder, monkeypatch):
    offer(monkeypatch, server.server_port, "tiny.cfg", b"[net]\nwidth=32\n")
    (own_folder / "tiny.cfg").write_bytes(b"[net]\r\nwidth=32\r\n")
    assert zoo.fetch("tiny.cfg") == own_folder / "tiny.cfg"


def test_the_error_says_why_the_users_folder_did_not_help(server, own_folder):
    server.status = 503
    with pytest.raises(zoo.DownloadError, match=r"It is not in .*own"):
        zoo.fetch("tiny.weights")
    (own_folder / "tiny.weights").write_bytes(WEIGHTS[::-1])
    with pytest.raises(zoo.DownloadError, match="damaged or another version"):
        zoo.fetch("tiny.weights")


@pytest.mark.parametrize("name", zoo.index().models)
def test_the_index_matches_the_real_files(real_data, monkeypatch, name):
    """Weights that are not at hand must still have the size that their cfg gives."""
    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data))
    model = zoo.index().models[name]
    assert len(read_names(zoo.fetch(model.names))) == 80
    architecture = Architecture.read(zoo.fetch(model.cfg))
    weights_bytes = 20 + 4 * sum(parameter.size for parameter in architecture.graph.parameters)
    file_bytes = zoo.index().files[model.weights].bytes
    assert weights_bytes == file_bytes or model.is_converted  # test_yolox.py has their sizes.
    assert zoo.download_bytes(name) == (0 if "fastest" in name or "nano" in name else file_bytes)
    rows = max(architecture.graph.outputs[head].shape[1] for head in architecture.heads)
    assert architecture.net.height / rows == model.stride
