import os
import subprocess
import sys

import pytest

from tests.loopback.stage import ROOT


def agenthub(folder, *arguments, **environ):
    code = "import sys, bots.cli; sys.exit(bots.cli.main())"
    command = [sys.executable, "-X", "importtime", "-c", code, *arguments]
    environ = os.environ | {"PYTHONPATH": str(ROOT)} | environ
    return subprocess.run(command, cwd=folder, env=environ, capture_output=True, encoding="utf-8")


def test_with_nothing_configured_it_points_to_init(tmp_path):
    ended = agenthub(tmp_path)
    assert ended.returncode == 2
    assert "To begin, run `agenthub init`." in ended.stderr


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_and_version_import_nothing_heavy(tmp_path, flag):
    ended = agenthub(tmp_path, flag)
    assert (ended.returncode, "agenthub" in ended.stdout) == (0, True)
    imported = {line.split("|")[-1].strip() for line in ended.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"asyncio", "discord", "openai", "pydantic", "rich"}


def test_a_pipe_with_a_legacy_encoding_still_gets_every_character(tmp_path):
    ended = agenthub(tmp_path, "团队", PYTHONIOENCODING="cp1252")
    assert "团队" in ended.stderr
