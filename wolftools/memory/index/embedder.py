"""Whether to embed, and with what. The work is in semantic.py, which is imported only when there is some."""

import json
import os
import time
from binascii import a2b_base64
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from wolftools.base.control import Control
from wolftools.base.errors import WolfError, missing_extra, prints_warnings, warn
from wolftools.base.jsontext import Json, to_json
from wolftools.memory.index.database import Passage
from wolftools.memory.index.indexing import PLACE_BITS, SAID, TEXT
from wolftools.workspace.paths import Workspace

LOCAL = "local/"
EMBEDDED = (TEXT, SAID)  # The roles of the passages that get vectors.
TOKENIZER, WEIGHTS = "tokenizer.json", "onnx/model.onnx"
SMALL_WEIGHTS = "onnx/model_quantized.onnx"  # A quarter of the size and much quicker, and it recalls as well.
HOST_SECONDS = 60  # And one more for each text.
HUB_SECONDS = 2
HUB_RETRY_SECONDS = 3600
PER_TURN, PER_TURN_UNASKED = 2000, 200  # Passages. A larger backlog is left to wolf-index and to later turns.


class Embedder(NamedTuple):
    model: str  # Vectors are cached under this name.
    embed: Callable[[list[str]], Sequence[Sequence[float]]]
    compare: Callable[..., list[bytes]]  # As in vectors.py.
    per_turn: int = PER_TURN


class Similarity(NamedTuple):
    """How like the message each passage is: about 0 for unrelated, 1 for the same."""

    values: dict[int, float]  # Best first. Of a large memory, only the nearest few thousand.
    files: set[int]  # The ids of those that are wholly embedded.

    def of(self, passage: Passage) -> float | None:
        """None for one that is not embedded. One that is not among the nearest counts as the last of them."""
        if passage.id in self.values:
            return self.values[passage.id]
        if passage.role in EMBEDDED and passage.id >> PLACE_BITS in self.files:
            return next(reversed(self.values.values()), None)
        return None


def embedder(workspace: Workspace) -> Embedder | None:
    """None where `ras.semantic` is off, or "auto" without the extra. Nothing heavy is loaded before it is needed."""
    setting, model = workspace.config.ras.semantic, workspace.config.ras.embedding_model
    needed = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub") if model.startswith(LOCAL) else ("numpy",)
    if not setting or (setting == "auto" and not all(map(find_spec, needed))):
        return None
    per_turn = PER_TURN_UNASKED if setting == "auto" else PER_TURN
    return Embedder(model, partial(embed, workspace, model), partial(_compare, workspace, model), per_turn)


def embed(workspace: Workspace, model: str, texts: list[str]) -> Sequence[Sequence[float]]:
    """Every vector is made here."""
    if model.startswith(LOCAL):
        return list(_ask_host(workspace, model, {"texts": texts}))
    from wolftools.models import embeddings

    return embeddings.embed(workspace, model, texts)


def _compare(workspace: Workspace, model: str, *arguments: Any) -> list[bytes]:
    if model.startswith(LOCAL):
        return [a2b_base64(packed) for packed in _ask_host(workspace, model, {"compare": arguments})]
    try:
        from wolftools.memory.index.vectors import compare
    except ImportError:
        raise missing_extra("semantic", "Semantic recall") from None
    return compare(*arguments)


def _ask_host(workspace: Workspace, model: str, request: Json) -> Any:
    from wolftools.base.child import ChildFailure
    from wolftools.warm import client, hosts

    if not all(map(find_spec, ("numpy", "onnxruntime", "tokenizers"))):
        raise missing_extra("semantic", "Semantic recall")
    folder = model_folder(workspace.root, model) or fetch_model(model)
    environment = client.model_environment() | {"WOLF_MODEL_FOLDER": str(folder)}
    files = tuple(map(str, model_files(folder)))
    host = hosts.Host("embeddings", model, "wolftools.memory.index.onnx_host", "/", environment, files=files)
    seconds = HOST_SECONDS + len(request.get("texts", ()))
    try:
        with client.borrowed(workspace, host, seconds, Control()) as pipes:
            answer = json.loads(pipes.ask(f"{to_json(request)}\n".encode(), seconds, Control()))
    except (ChildFailure, OSError) as error:
        raise WolfError(f"{model}: {error}") from None
    if "result" not in answer:
        raise ValueError(answer["damage"]) if "damage" in answer else WolfError(answer["error"])
    return answer["result"]


def model_files(folder: Path) -> tuple[Path, Path]:
    return folder / TOKENIZER, folder / (SMALL_WEIGHTS if (folder / SMALL_WEIGHTS).is_file() else WEIGHTS)


def model_folder(root: Path, model: str) -> Path | None:
    """Where a local model is: a folder, absolute or under `root`, or else in Hugging Face's cache."""
    name = model.removeprefix(LOCAL)
    if (folder := root / os.path.expanduser(name)).is_dir():
        return folder
    # Asking huggingface_hub would cost every turn its import.
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub")).expanduser()
    snapshots = (cache / f"models--{name.replace('/', '--')}" / "snapshots").glob("*")
    return max((path for path in snapshots if all(map(Path.is_file, model_files(path)))), default=None)


def fetch_model(model: str) -> Path:
    """Fetch a model into Hugging Face's cache, and return its folder there."""
    name = model.removeprefix(LOCAL)
    try:
        from huggingface_hub import errors, hf_hub_download, utils
    except ImportError:
        raise missing_extra("semantic", "Semantic recall") from None
    warn(f"downloading the embedding model {name} from Hugging Face; this happens once")
    if not prints_warnings():  # Standard error belongs to the program that uses our API.
        utils.disable_progress_bars()  # type: ignore[attr-defined]
        utils.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        tokenizer = hf_hub_download(name, TOKENIZER)
        try:
            hf_hub_download(name, SMALL_WEIGHTS)
        except errors.HfHubHTTPError:
            hf_hub_download(name, WEIGHTS)
    except Exception as error:  # The hub's failures share no base class.
        reason = str(error).partition("\n")[0]
        raise WolfError(f'{name}: cannot be fetched ({reason}); set "ras.embedding_model" to local/FOLDER') from None
    return Path(tokenizer).parent


def is_within_reach(workspace: Workspace, model: str, *, insist: bool = False) -> bool:
    """With "auto", whether the model is here or the hub answers at once. A hub that failed is left alone a while."""
    if workspace.config.ras.semantic != "auto" or not model.startswith(LOCAL) or model_folder(workspace.root, model):
        return True
    tried = Path(f"{workspace.index}-hub")
    with suppress(OSError):
        if not insist and 0 <= time.time() - tried.stat().st_mtime < HUB_RETRY_SECONDS:
            return False
    try:
        tried.touch()  # Before the try, so that a download that fails is not repeated by every turn either.
    except OSError:
        return False
    return _hub_answers(model.removeprefix(LOCAL))


def _hub_answers(name: str) -> bool:
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        return False
    from wolftools.base.http import httpx, new_client

    url = f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co').rstrip('/')}/{name}/resolve/main/{TOKENIZER}"
    try:
        with new_client(url, timeout=HUB_SECONDS) as client:
            return not client.head(url).is_error
    except (httpx.HTTPError, httpx.InvalidURL):
        return False
