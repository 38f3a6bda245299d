import pytest

from tests.loopback import ModelServer, Stage


@pytest.fixture
async def stage(tmp_path):
    """A team of three on a loopback Discord, not yet started."""
    async with Stage(tmp_path / "team") as ready:
        yield ready
        # pytest shows these only for a test that failed.
        print(ready.output, *ready.discord.refused, sep="\n")
        assert not ready.discord.unknown, "the loopback Discord lacks these routes"


@pytest.fixture
async def model():
    """The scripted model alone. `model.settings` are the OPENAI_* values that reach it."""
    async with ModelServer() as server:
        yield server
