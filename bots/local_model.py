"""A small open model on `transformers serve`, so that the team can be tried with no account."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec

from shared.errors import SetupError
from shared.settings import Settings, load_settings

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
HOST = "127.0.0.1"
_WARNING = f"""Starting {MODEL}. The first start downloads about 730 MB.
This model is tiny: it makes things up, loses the thread, and knows little besides English.
It shows how the team works, not how well. For real work, run `agenthub init`."""


@contextmanager
def local_model() -> Iterator[dict[str, str]]:
    """The settings that point the team at the model, for as long as it runs."""
    if not all(find_spec(name) for name in ("torch", "transformers", "fastapi")):
        raise SetupError(
            "`--local` needs the `local` extra, which brings PyTorch. In agenthub's source "
            "folder, run: uv tool install --force --torch-backend cpu '.[local]'"
        )
    print(_WARNING, file=sys.stderr)
    settings, port = load_settings(), _free_port()
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(port)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=_environment(settings),
            # Ctrl-C may mean just "stop this answer", so it must not reach the server.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        with server:  # closes the server's input, which ends it, and waits
            while not _is_listening(port):
                if server.poll() is not None:
                    log.seek(0)
                    last_lines = log.read().decode(errors="replace").splitlines()[-3:]
                    raise SetupError(
                        "The local model did not start. It needs the Hugging Face hub (set "
                        "HTTPS_PROXY or HF_ENDPOINT if that is blocked) and 2 GB of memory. "
                        "Its server said:\n" + "\n".join(last_lines)
                    )
                time.sleep(0.1)
            yield {
                "OPENAI_BASE_URL": f"http://{HOST}:{port}/v1",
                "OPENAI_API_KEY": "none",
                "OPENAI_MODEL": MODEL,
                "AGENTHUB_FALLBACK_MODEL": MODEL,  # the server refuses any other
                # Uncapped, it can ramble for minutes.
                "AGENTHUB_MAX_OUTPUT_TOKENS": settings.variable("AGENTHUB_MAX_OUTPUT_TOKENS")
                or "300",
            }


def _environment(settings: Settings) -> dict[str, str]:
    """Ours, with what `.env` says about reaching the hub."""
    names = ("HTTPS_PROXY", "NO_PROXY", "HF_ENDPOINT")
    return {name: settings.variable(name) for name in names if settings.variable(name)} | os.environ


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
        return True
    return False


def _exit_with_parent(pipe: int) -> None:
    """The system closes the pipe however the parent ends, even by `kill -9`."""
    os.read(pipe, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, args=[os.dup(0)], daemon=True).start()
    # On Windows, a pending read would block every library that looks at standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning threads crawl on a busy computer
    command = import_module("transformers.cli.transformers").app
    command(["serve", MODEL, "--host", HOST, "--port", sys.argv[1]])
