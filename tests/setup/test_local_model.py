"""The server's life cycle, with a stand-in for `transformers`, which the tests do not install."""

import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from bots import local_model as module
from shared.errors import SetupError
from shared.settings import load_settings
from tests.loopback.stage import ROOT

LISTENS = """
import socket, time
def app(arguments):
    assert arguments[0] == "serve"
    with socket.create_server((arguments[3], int(arguments[5]))):
        time.sleep(60)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source):
        (tmp_path / "transformers/cli").mkdir(parents=True)
        for name in ("torch.py", "fastapi.py", "transformers/__init__.py"):
            (tmp_path / name).touch()
        (tmp_path / "transformers/cli/transformers.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT}")

    monkeypatch.chdir(tmp_path)
    return install


def server_below(process):
    (server,) = [each for each in process.children() if "bots.local_model" in each.cmdline()]
    return server


def test_it_serves_on_loopback_until_the_block_ends(install, tmp_path, capsys):
    install(LISTENS)
    with pytest.raises(KeyboardInterrupt), module.local_model() as overrides:
        server = server_below(psutil.Process())
        address = urlsplit(load_settings(tmp_path, overrides).base_url)
        assert [each.laddr for each in server.net_connections()] == [("127.0.0.1", address.port)]
        raise KeyboardInterrupt
    assert not server.is_running()
    assert "This model is tiny" in capsys.readouterr().err


def test_it_ends_when_chat_is_killed(install):
    install(LISTENS)
    code = "from bots.local_model import *\nwith local_model(): print(flush=True); time.sleep(60)"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as chat:
        chat.stdout.readline()
        server = server_below(psutil.Process(chat.pid))
        chat.kill()
    server.wait(30)
    assert not server.is_running()


def test_a_server_that_fails_is_quoted(install):
    install("raise OSError('no route to the hub')")
    with pytest.raises(SetupError, match=r"(?s)HTTPS_PROXY.*no route"), module.local_model():
        pytest.fail("it yielded")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SetupError, match=r"uv tool install .*\[local\]"), module.local_model():
        pytest.fail("it yielded")
