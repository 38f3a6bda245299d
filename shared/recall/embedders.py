"""Text into unit vectors, by a local model or an endpoint. Heavy libraries load on a thread."""

import asyncio
import importlib
import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from shared.errors import SetupError
from shared.model.endpoint import Endpoint, connect
from shared.model.faults import explain
from shared.proxy import proxy_for
from shared.recall.terms import UNSPACED
from shared.settings import Settings
from shared.store.database import Store

if TYPE_CHECKING:
    from shared.recall.vectors import Vector

_TOKENS = 128
_QUERY_THREAD = ThreadPoolExecutor(1)  # so that no question waits behind a batch of messages
_TOO_MUCH = (400, 413, 422)  # endpoints differ in how many texts they take, and how long
_HUB_VARIABLES = ("HF_ENDPOINT", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE")
_MULTILINGUAL = "paraphrase-multilingual-MiniLM-L12-v2"
# The weights, then the tokenizer. sentencepiece takes 260 MB less than the same tokenizer.json.
MODELS = {
    "english": [
        ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
        ("Xenova/all-MiniLM-L6-v2", "tokenizer.json"),
    ],
    "multilingual": [
        (f"Xenova/{_MULTILINGUAL}", "onnx/model_quantized.onnx"),
        (f"sentence-transformers/{_MULTILINGUAL}", "sentencepiece.bpe.model"),
    ],
}
# A process of its own can be stopped in mid-download, and takes the hub's libraries with it.
_DOWNLOAD = """
import json, sys
from huggingface_hub import hf_hub_download, try_to_load_from_cache
for repository, name in json.loads(sys.argv[1]):
    path = try_to_load_from_cache(repository, name)
    print(json.dumps(path if isinstance(path, str) else hf_hub_download(repository, name)))
"""


class Embedder(Protocol):
    name: str
    remote: bool

    def reads(self, text: str) -> bool:
        """Whether the model knows this text's language."""

    async def embed(self, texts: list[str]) -> "Vector":
        """A row for each text."""

    async def embed_query(self, text: str) -> "Vector": ...


async def load_embedder(settings: Settings, store: Store) -> Embedder:
    await asyncio.to_thread(importlib.import_module, "numpy")
    if settings.embeddings not in MODELS:
        return await asyncio.to_thread(RemoteEmbedder, settings, store)
    key = f"files of {settings.embeddings}"
    paths = json.loads(await store.get(key) or "[]")
    if not paths or not all(map(os.path.exists, paths)):
        paths = await _download(settings)
        await store.put(key, json.dumps(paths))
    weights, tokenizer = map(Path, paths)
    try:
        session, encode = await asyncio.to_thread(lambda: (_session(weights), _encoder(tokenizer)))
    except Exception as error:  # neither library has an exception of its own
        raise SetupError(
            f"The embedding model cannot be loaded ({type(error).__name__}). Delete"
            f" {weights.parents[3]} to fetch it again, or set AGENTHUB_EMBEDDINGS=none."
        ) from error
    return LocalEmbedder(settings.embeddings, session, encode)


async def _download(settings: Settings) -> list[str]:
    environment = dict(os.environ)
    environment |= {name: value for name in _HUB_VARIABLES if (value := settings.variable(name))}
    if proxy := proxy_for(environment.get("HF_ENDPOINT", "https://huggingface.co"), settings):
        environment["HTTPS_PROXY"] = proxy
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-c", _DOWNLOAD, json.dumps(MODELS[settings.embeddings]),
        env=environment, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )  # fmt: skip
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise SetupError(
            "The embedding model could not be downloaded from huggingface.co. Check the"
            " connection and HTTPS_PROXY, or set AGENTHUB_EMBEDDINGS=none."
        )
    return [json.loads(line) for line in output.splitlines()]


def _session(weights: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # so no pool, and no spinning
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


def _encoder(path: Path) -> Callable[[str], list[int]]:
    if path.suffix == ".json":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(path))
        tokenizer.no_padding()
        return lambda text: _within_limit(tokenizer.encode(text).ids)
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_file=str(path))
    # XLM-RoBERTa numbers each piece one higher, after <s> 0, <pad> 1, </s> 2 and <unk> 3.
    return lambda text: _within_limit([0, *(n + 1 if n else 3 for n in pieces.encode(text)), 2])


def _within_limit(ids: list[int]) -> list[int]:
    return ids[:-1][: _TOKENS - 1] + ids[-1:]


@dataclass
class LocalEmbedder:
    name: str
    session: Any
    encode: Callable[[str], list[int]]
    remote = False

    def reads(self, text: str) -> bool:
        return self.name != "english" or 5 * len(UNSPACED.findall(text)) < len(text)

    async def embed(self, texts: list[str]) -> "Vector":
        import numpy as np

        # One at a time: padding is wasted work, and a batch's memory is never given back.
        return await asyncio.to_thread(lambda: np.stack([self._embed(text) for text in texts]))

    async def embed_query(self, text: str) -> "Vector":
        return await asyncio.get_running_loop().run_in_executor(_QUERY_THREAD, self._embed, text)

    def _embed(self, text: str) -> "Vector":
        import numpy as np

        ids = np.array([self.encode(text)], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return _unit(self.session.run(None, inputs)[0][0].mean(axis=0))


class RemoteEmbedder:
    remote = True

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        model, _, address = settings.embeddings.partition("@http")
        key = settings.embeddings_key.get_secret_value()
        self._endpoint = Endpoint(f"http{address}", key, model, "AGENTHUB_EMBEDDINGS_KEY")
        self.name = model  # the address may hold a password, and may move
        self._client = connect(self._endpoint, settings)
        self._embeddings = self._client.embeddings
        store.on_close(self._client.close)

    def reads(self, text: str) -> bool:
        return True

    async def embed(self, texts: list[str]) -> "Vector":
        import numpy as np

        try:
            reply = await self._embeddings.create(model=self._endpoint.model, input=texts)
            rows = sorted(reply.data, key=lambda row: row.index or 0)
            vectors = np.array([row.embedding for row in rows], np.float32)
            if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
                raise ValueError("not one vector for each text")
        except Exception as error:  # a server that is no embeddings API can answer anything
            status = explain(error, self._endpoint, self._settings).status
            if status in _TOO_MUCH and len(texts) > 1:
                return np.concatenate([await self.embed([text]) for text in texts])
            if status in _TOO_MUCH and len(texts[0]) > 16:
                return await self.embed([texts[0][: len(texts[0]) // 2]])
            cause = f"HTTP {status}" if status else type(error).__name__
            raise SetupError(
                f"The embeddings endpoint failed ({cause})."
                " Check AGENTHUB_EMBEDDINGS and AGENTHUB_EMBEDDINGS_KEY in .env."
            ) from None
        return _unit(vectors)

    async def embed_query(self, text: str) -> "Vector":
        vector: Vector = (await self.embed([text]))[0]
        return vector


def _unit(vectors: "Vector") -> "Vector":
    scaled: Vector = vectors / ((vectors * vectors).sum(axis=-1, keepdims=True) ** 0.5).clip(1e-9)
    return scaled
