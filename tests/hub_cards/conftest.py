"""A stand-in Hub on loopback. While a test uses it, no other address can be reached."""

import base64
import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import huggingface_hub
import pytest
from huggingface_hub import HfApi, constants

from gridlm.cli import main
from gridlm.estimator import _load_model

TOKEN = "hf_stand_in"
API = re.compile(r"/api/(model|dataset)s/([^/]+/[^/]+)(?:/(revision|tree|paths-info|preupload|commit)/[^/]+/?(.*))?")
FILE = re.compile(r"/(?:(dataset)s/)?([^/]+/[^/]+)/resolve/[^/]+/(.+)")
FILE_TEMPLATE = "/{repo_id}/resolve/{revision}/{filename}"
# Every Python process that a test starts reads this first.
LOOPBACK_ONLY = """
import sys

def guard(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0] if event == "socket.connect" else None
    if host not in (None, "127.0.0.1"):
        raise RuntimeError(f"A test tried to reach {host}.")

sys.addaudithook(guard)
"""


@dataclass
class Repository:
    private: bool
    files: dict[str, bytes] = field(default_factory=dict)
    commits: int = 0

    @property
    def sha(self):
        return digest(repr({name: digest(content) for name, content in self.files.items()}).encode())


def digest(content):
    return hashlib.sha1(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(content)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def answer(self):
        path, hub = unquote(urlsplit(self.path).path), self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append(f"{self.command} {path}")
        logged_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path in hub.downloads:
            return self.reply(hub.downloads[path])
        if self.command == "POST" and not logged_in:
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/validate-yaml":
            return self.reply({})
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        found = API.fullmatch(path) or FILE.fullmatch(path)
        repo = found and hub.repos.get((found[1] or "model", found[2]))
        if not repo or (repo.private and not logged_in):
            return self.reply({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        return self.send_file(repo, found[3]) if found.re is FILE else self.call(repo, *found.groups(), body)

    do_GET = do_HEAD = do_POST = answer

    def create(self, asked):
        kind, name = asked.get("type", "model"), f"{asked.get('organization') or 'me'}/{asked['name']}"
        status = 409 if (kind, name) in self.server.repos else 200
        private = asked.get("private") or asked.get("visibility") == "private"
        self.server.repos.setdefault((kind, name), Repository(private))
        self.reply({"url": self.server.address_of(kind, name)}, status)

    def send_file(self, repo, name):
        headers = {"X-Repo-Commit": repo.sha}
        if name not in repo.files:
            return self.reply({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        return self.reply(repo.files[name], 200, headers | {"ETag": f'"{digest(repo.files[name])}"'})

    def call(self, repo, kind, name, action, folder, body):
        if action == "preupload":
            paths = [file["path"] for file in json.loads(body)["files"]]
            return self.reply({"files": [{"path": p, "uploadMode": "regular", "shouldIgnore": False} for p in paths]})
        if action == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    repo.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del repo.files[line["value"]["path"]]
            repo.commits += 1
            url = f"{self.server.address_of(kind, name)}/commit/{repo.sha}"
            return self.reply({"commitUrl": url, "commitOid": repo.sha})
        if action in ("tree", "paths-info"):
            files = {path: content for path, content in repo.files.items() if path.startswith(folder)}
            return self.reply([{"type": "file", "path": p, "size": len(c), "oid": digest(c)} for p, c in files.items()])
        siblings = [{"rfilename": path} for path in repo.files]
        return self.reply({"id": name, "sha": repo.sha, "private": repo.private, "siblings": siblings})


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.downloads, self.requests = {}, {}, []

    def address_of(self, kind, name):
        return f"{self.url}/{'datasets/' * (kind == 'dataset')}{name}"

    def add(self, name, folder):
        """A public model, such as a backbone."""
        files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
        self.repos["model", name] = Repository(False, files)
        return self.repos["model", name]

    def __getitem__(self, name):
        return self.repos.get(("model", name)) or self.repos["dataset", name]


@pytest.fixture
def hub(tiny_backbones, tmp_path, monkeypatch):
    """Points this process and its children at a new Hub, with cold caches. It has a tiny openai-community/gpt2."""
    server = StandInHub()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    files = server.add("openai-community/gpt2", tiny_backbones["gpt2"]).files
    # The words of the cards' examples.
    files["tokenizer.json"] = files["tokenizer.json"].replace(b'"Y"', b'"voltage"').replace(b'"Z"', b'"cable"')
    home = tmp_path / ".home"
    home.mkdir()
    (home / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    for name in list(os.environ):
        if name.startswith(("HF_", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    variables = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": home, "HF_HUB_DISABLE_XET": 1}
    for name, value in (variables | {"PYTHONPATH": home, "OMP_NUM_THREADS": 1}).items():
        monkeypatch.setenv(name, str(value))
    # The libraries read the variables when they are imported.
    for target, value in {
        "huggingface_hub.constants.ENDPOINT": server.url,
        "huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE": server.url + FILE_TEMPLATE,
        "huggingface_hub.constants.HF_HUB_CACHE": str(home / "hub"),
        "huggingface_hub.constants.HF_TOKEN_PATH": str(home / "token"),
        "huggingface_hub.constants.HF_HUB_OFFLINE": False,
        "huggingface_hub.constants.HF_HUB_DISABLE_XET": True,
        "transformers.utils.hub._hf_api": None,
        "datasets.config.HF_ENDPOINT": server.url,
        "datasets.config.HF_HUB_OFFLINE": False,
        "datasets.config.HF_UPDATE_DOWNLOAD_COUNTS": False,
        "datasets.config.USE_PARQUET_EXPORT": False,
        "datasets.config.HF_DATASETS_CACHE": home / "datasets",
    }.items():
        monkeypatch.setattr(target, value)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
    monkeypatch.setattr(sys, "path", list(sys.path))  # remote code adds its cache
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1", f"A test tried to reach {host}."
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.chdir(tmp_path)
    huggingface_hub.close_session()
    _load_model.cache_clear()
    assert HfApi().endpoint == server.url
    yield server
    huggingface_hub.close_session()
    server.shutdown()
    server.server_close()


@pytest.fixture
def no_network(hub, monkeypatch):
    """Call it to move the Hub to a port of ours that refuses every connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"

        def cut():
            monkeypatch.setattr(constants, "ENDPOINT", url)
            monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + FILE_TEMPLATE)
            return url

        yield cut


@pytest.fixture
def carry(hub, no_network, monkeypatch):
    """Move a bundle to a machine with no network and no other models, and follow its instructions."""

    def move(folder):
        shutil.rmtree(".home/hub", ignore_errors=True)
        Path(folder).rename("elsewhere")
        no_network()
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("elsewhere/hub").absolute()))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        hub.requests.clear()

    return move


@pytest.fixture
def shell(hub, capsys):
    """Run a command line in this process."""

    def run(line, *more):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def python(hub):
    """Run Python in a new process, and return what it prints."""

    def run(*arguments):
        assert os.environ["HF_ENDPOINT"] == hub.url
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def run_card(hub):
    """Run every example on a published card, and return the names that they leave."""

    def run(name):
        examples = re.findall(r"```python\n(.*?)```", hub[name].files["README.md"].decode(), re.DOTALL)
        assert examples
        names = {}
        for example in examples:
            assert f'"{name}"' in example
            exec(example, names)
        return SimpleNamespace(**names)

    return run


@pytest.fixture
def classifier(hub, build_model):
    """An untrained classifier, saved in ./model, whose backbone is on the Hub."""
    model = build_model()
    model.config.backbone_name = "openai-community/gpt2"
    model.save_pretrained("model")
    return model
