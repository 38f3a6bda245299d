import discord
import pytest

from bots.cli import build_parser
from bots.cli.doctor import doctor
from bots.cli.init import init
from bots.setup import server


@pytest.fixture
def in_process(stage, monkeypatch):
    """Calling a command here saves the second that a new process spends on imports."""
    monkeypatch.setattr(discord.http.Route, "BASE", f"{stage.discord.origin}/api/v10")
    monkeypatch.setattr(server, "POLL_SECONDS", 0.01)
    stage.discord.limits.clear()


@pytest.fixture
def run_init(stage, in_process, tmp_path):
    """`init` with no terminal, in a folder that starts empty: `run_init.home`."""

    async def run(*flags, **environ):
        arguments = build_parser(["init"]).parse_args(["init", *map(str, flags)])
        return await init(run.home, environ, arguments, interactive=False)

    run.home = tmp_path / "new"
    run.home.mkdir()
    return run


@pytest.fixture
def run_doctor(stage, in_process, capsys):
    """`doctor` on the stage's team. Gives the exit code and the output, which holds no secret."""

    async def run(**environ):
        if stage.settings is not None:
            settings = {"AGENTHUB_EMBEDDINGS": "none"} | stage.settings
            stage.write(".env", "".join(f"{k}={v}\n" for k, v in settings.items())).chmod(0o600)
        capsys.readouterr()
        code = await doctor(stage.home, environ)
        output = capsys.readouterr().out
        for secret in (*(bot.token for bot in stage.world.bots), "sk-scripted", "hunter2"):
            assert secret not in output
        return code, output

    return run
