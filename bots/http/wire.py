"""What goes over the wire: bodies in, events and errors out."""

import asyncio
import codecs
import json
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ValidationError

from shared.model.calls import Json

BODY_LIMIT = 1 << 20
_BODY_SECONDS = 30

Body = TypeVar("Body", bound=BaseModel)


class Refusal(Exception):
    """Answered in the shape of OpenAI's errors, on every route."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.status, self.message = status, message
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def response(self) -> web.Response:
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else {}
        if self.status == 502:  # the team has retried already, and OpenAI's clients would again
            headers["X-Should-Retry"] = "false"
        return web.json_response(self.body, status=self.status, headers=headers)


async def read_body(request: web.Request, shape: type[Body]) -> Body:
    too_large = Refusal(413, "body_too_large", f"The body is over {BODY_LIMIT >> 20} MB.")
    if (request.content_length or 0) > BODY_LIMIT:
        raise too_large
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            return shape.model_validate_json((await request.read()).removeprefix(codecs.BOM_UTF8))
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except TimeoutError:
        raise Refusal(408, "body_too_slow", f"The body took over {_BODY_SECONDS} s.") from None
    except web.RequestPayloadError:
        raise Refusal(400, "invalid_body", "The body is not encoded as its headers say.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        cause = f"`{field}` is not valid" if field else "Send one JSON object in UTF-8"
        detail = fault["msg"].removeprefix("Value error, ")
        raise Refusal(400, "invalid_body", f"{cause}: {detail}.", field or None) from None


class Events:
    """Server-sent events. Until the first one, the status can still be that of an error."""

    def __init__(self, request: web.Request) -> None:
        self._request = request
        self.response = web.StreamResponse(
            headers={
                "Content-Type": "text/event-stream",
                "Cache-Control": "no-cache",
                "X-Accel-Buffering": "no",  # or nginx would hold the words back
            }
        )

    async def send(self, data: Json | str) -> None:
        await self._write(f"data: {data if isinstance(data, str) else json.dumps(data)}")

    async def keep_alive(self) -> None:
        await self._write(": working")

    async def _write(self, line: str) -> None:
        await self.response.prepare(self._request)
        await self.response.write(f"{line}\n\n".encode())
