import json
import socket
import sys
from contextlib import contextmanager

import aiohttp
import openai
import pytest

TOKEN = "caller-0123456789abcdef"


@contextmanager
def reserved_port():
    """Bound but not listening, so that nobody else is given it before the team listens."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":  # only Linux lets a second socket bind beside it
            holder.close()
        yield port


class Api:
    def __init__(self, stage, port):
        stage.settings |= {"AGENTHUB_HTTP_PORT": port, "AGENTHUB_HTTP_TOKEN": TOKEN}
        self.origin = f"http://127.0.0.1:{port}"
        self.http = aiohttp.ClientSession(self.origin, headers={"Authorization": f"Bearer {TOKEN}"})
        self.openai = openai.AsyncOpenAI(
            base_url=f"{self.origin}/v1",
            api_key=TOKEN,
            http_client=openai.DefaultAsyncHttpx2Client(trust_env=False),
        )

    async def events(self, message, **more):
        async with self.http.post("/chat", json={"message": message, **more}) as response:
            assert response.content_type == "text/event-stream"
            async for line in response.content:
                if line.startswith(b"data: "):
                    yield json.loads(line[6:])

    async def chat(self, message, **more):
        return [event async for event in self.events(message, **more)]

    async def complete(self, model, *messages, **more):
        listed = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
        return await self.openai.chat.completions.create(model=model, messages=listed, **more)


@pytest.fixture
async def api(stage):
    """It serves once the stage has started."""
    with reserved_port() as port:
        api = Api(stage, port)
        async with api.http, api.openai:
            yield api
