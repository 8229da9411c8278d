"""Texts as vectors, from an embedding model by name or from a folder. Vectors are cached by a hash of their text."""

import hashlib
import os
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from goldkit._files.progress import progress
from goldkit._files.reading import PathName
from goldkit._findings import GoldkitError, quoted

MODEL = "Xenova/all-MiniLM-L6-v2"
MODELS = user_cache_path("goldkit") / "models"
VECTORS = user_cache_path("goldkit") / "vectors-1.sqlite"

_ALIASES = {"all-MiniLM-L6-v2": MODEL, "sentence-transformers/all-MiniLM-L6-v2": MODEL}
_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_SAVE_EVERY = 256
# Part of each key in the cache, to be raised whenever a text's vector would change.
_REVISION = 2
# A model cannot read a text if this share of its characters is unknown, or this share of its tokens is lone letters.
_UNKNOWN, _SPELT = 0.3, 0.7

Embed = Callable[[Sequence[str]], NDArray[np.float32]]


def model_name(model: PathName) -> str:
    """A model's name on the hub, or its folder's bare name."""
    return Path(model).name if Path(model).expanduser().is_dir() else _ALIASES.get(str(model), str(model))


def embedder(model: PathName) -> Embed:
    """A function from texts to unit vectors, or to zeros for a text that the model cannot read.

    The model loads only when a text is not in the cache.
    """
    if find_spec("fastembed") is None:
        raise GoldkitError(
            "Semantic matching needs the extra goldkit[semantic], which is not installed.",
            'Run pip install ".[semantic]" in your clone of goldkit.',
        )
    folder = Path(model).expanduser() if Path(model).expanduser().is_dir() else None
    name, file = model_name(model), _MODEL_FILES[0]
    if folder:
        file = next((file for file in _MODEL_FILES if (folder / file).is_file()), "")
        if not file:
            raise GoldkitError(
                f"The folder {quoted(model)} holds no model.onnx or onnx/model.onnx.",
                "Give the folder of an ONNX embedding model, with its tokenizer files.",
            )
        with (folder / file).open("rb") as weights:
            name = f"local/{hashlib.file_digest(weights, 'sha256').hexdigest()}/{file}"
    elif isinstance(model, Path) or name.count("/") != 1 or name.startswith((".", "/", "~")):
        raise GoldkitError(f"No model folder is at {quoted(model)}.", f"Give a folder, or a name such as {MODEL}.")

    def embed(texts: Sequence[str]) -> NDArray[np.float32]:
        keys = {text: hashlib.sha256(f"{name}\0{_REVISION}\0{text}".encode()).digest() for text in texts}
        try:
            vectors = _cached(keys, lambda batch: _vectors(_load(name, file, folder), batch))
        except (sqlite3.Error, OSError) as error:
            raise GoldkitError(
                f"Cannot use the cache of vectors at {VECTORS}: {error}.", "Delete it, or make its folder writable."
            ) from None
        return np.array([np.frombuffer(vectors[text], np.float32) for text in texts], np.float32)

    return embed


def forget_vectors() -> None:
    """Delete the cache. A vector gives much of its text back, and cannot be traced to a case, so all of them go."""
    VECTORS.unlink(missing_ok=True)


def _vectors(model: Any, texts: list[str]) -> Iterator[NDArray[np.float32]]:
    for text, vector in zip(texts, model.embed(texts, batch_size=16), strict=True):
        yield vector / np.linalg.norm(vector) * _is_readable(model.model.tokenizer, text)


def _is_readable(tokenizer: Any, text: str) -> bool:
    """To an English model any two Thai texts are the same unknown word, and any two Russian ones the same alphabet."""
    found = tokenizer.encode(text, add_special_tokens=False)
    unknown = {tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}
    sizes = np.array([end - start for start, end in found.offsets], int)
    lost = sizes[[number in unknown for number in found.ids]].sum()
    pieces = [piece for token in found.tokens if (piece := token.lstrip("#▁")).isalpha()]
    # A Chinese character is a word, and a token of its own to every model.
    spelt = [piece for piece in pieces if len(piece) == 1 and "CJK" not in unicodedata.name(piece, "")]
    return bool(lost <= _UNKNOWN * sizes.sum() and len(spelt) <= _SPELT * len(pieces))


def _cached(keys: dict[str, bytes], compute: Callable[[list[str]], Any]) -> dict[str, bytes]:
    VECTORS.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(VECTORS, timeout=60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        query = "SELECT vector FROM vectors WHERE key = ?"
        found = {text: row[0] for text, key in keys.items() for row in store.execute(query, [key])}
        # Texts of a like length share a batch, so that little of it is padding.
        missing = sorted(keys.keys() - found.keys(), key=lambda text: (len(text), text))
        waiting = iter(progress(missing, "Embedding", len(missing)))
        while batch := list(islice(waiting, _SAVE_EVERY)):
            for text, vector in zip(batch, compute(batch), strict=True):
                found[text] = vector.astype(np.float32).tobytes()
            with store:
                store.executemany("REPLACE INTO vectors VALUES (?, ?)", [(keys[text], found[text]) for text in batch])
    return found


@cache
def _load(name: str, file: str, folder: Path | None) -> Any:
    # The ONNX runtime reports its use to its maker unless this is set before it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if name.lower() not in {model["model"].lower() for model in TextEmbedding.list_supported_models()}:
        source = ModelSource(hf=name)
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, source, dim=0, model_file=file)
    try:
        return TextEmbedding(name, cache_dir=str(MODELS), specific_model_path=folder and str(folder))
    # fastembed passes on the errors of the hub's client, the tokenizer and the ONNX runtime as they are.
    except Exception as error:
        raise GoldkitError(
            f"Cannot load the embedding model {quoted(folder or name)}: {quoted(error)}",
            "Check the name and the network, or download the model and give its folder.",
        ) from None
