"""Single calls that check an endpoint, for `init` and `doctor`."""

from shared.model.calls import Completion
from shared.model.endpoint import Endpoint, connect
from shared.model.faults import ModelError, explain
from shared.model.quirks import Quirks
from shared.model.stream import read_stream
from shared.settings import Settings


async def probe(endpoint: Endpoint, settings: Settings) -> str:
    quirks = Quirks()
    messages = [{"role": "user", "content": "Say hello in five words."}]
    async with connect(endpoint, settings) as client:
        while True:
            body, completion = quirks.body(endpoint.model, messages, [], 64), Completion()
            try:
                await read_stream(client, endpoint, settings, body, completion)
                return completion.text.strip()
            except ModelError as error:
                if not quirks.learn(error, body):
                    raise


async def list_models(endpoint: Endpoint, settings: Settings) -> list[str]:
    import openai

    async with connect(endpoint, settings) as client:
        try:
            page = await client.models.list(timeout=15)
            return sorted(model.id for model in page.data or [])
        except (openai.OpenAIError, ValueError, AttributeError, TypeError) as error:
            raise explain(error, endpoint, settings) from None
