import os
import random
from pathlib import Path

from bots.setup.folder import save_settings
from shared.settings import read_env_file


def test_other_lines_and_comments_stay(tmp_path):
    env = tmp_path / ".env"
    env.write_bytes(
        b"\xef\xbb\xbf# mine\r\n\r\nexport openai_model = 'a # b'  # cheap\r\n"
        b"AGENTHUB_GUILDS= # later\r\nPEM='one\r\nOPENAI_MODEL=two'\r\nLAST=1"
    )
    save_settings(env, {"OPENAI_MODEL": "new", "AGENTHUB_GUILDS": "7", "ADDED": "x y"})
    assert env.read_text("utf-8") == (
        "# mine\n\nexport openai_model =new  # cheap\n"
        "AGENTHUB_GUILDS=7 # later\nPEM='one\nOPENAI_MODEL=two'\nLAST=1\nADDED='x y'\n"
    )


def test_any_value_is_read_back_as_it_was_saved(tmp_path):
    chance, env, saved = random.Random(1), tmp_path / ".env", {}
    for _ in range(300):
        name = chance.choice("ABC")
        saved[name] = "".join(chance.choices("an#'\"\\$ ={}中", k=6)).strip() or "x"
        save_settings(env, {name: saved[name]})
        assert read_env_file(env) == saved
    assert len(env.read_text("utf-8").splitlines()) == 4


def test_a_secret_never_lies_in_a_file_that_others_can_read(tmp_path, monkeypatch):
    env, real = tmp_path / ".env", tmp_path / "elsewhere"
    real.write_text("A=1\n")
    real.chmod(0o644)
    env.symlink_to(real)
    modes, opened = [], os.fdopen

    def watched(handle, *arguments, **options):
        modes.append(os.fstat(handle).st_mode & 0o777)
        return opened(handle, *arguments, **options)

    monkeypatch.setattr(os, "fdopen", watched)
    save_settings(env, {"B": "2"})
    assert [*modes, real.stat().st_mode & 0o777] == [0o600, 0o600]
    assert (env.is_symlink(), real.read_text()) == (True, "A=1\nB=2\n")
    assert sorted(map(Path, os.scandir(tmp_path))) == [env, real]
