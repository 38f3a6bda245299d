from contextlib import AsyncExitStack

import pytest

from tests.tools.desk import open_desk


@pytest.fixture
def home(tmp_path):
    return tmp_path / "team"


@pytest.fixture
async def desk_with(home):
    """Opens a desk whose one agent, `dev`, has this front matter."""
    async with AsyncExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_async_context(open_desk(home, *args, **kwargs))
