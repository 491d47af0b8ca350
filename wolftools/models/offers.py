"""The models that the configured providers offer, with window and price. No tokens are spent."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from msgspec import structs

from wolftools.base.control import Control
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json
from wolftools.models import catalog
from wolftools.models.calls import CallFailed
from wolftools.models.providers import EMBEDDED, PRESETS, PROGRAM, Model, drop_ins, headers_of, resolve, url_of
from wolftools.models.spending.caps import price_of
from wolftools.models.wire import ollama, transport
from wolftools.workspace.paths import Workspace

ASK_SECONDS = 5


@dataclass(frozen=True)
class Offers:
    # Each has `model`, `window`, `price` (per million tokens), `aliases`, `in_use` and `served`. None is unknown.
    models: list[Json]
    problems: list[str]  # Why a provider could not be asked. Its models then come from the config and genai-prices.


def offers(workspace: Workspace) -> Offers:
    """A provider counts if the config or `providers/` names it, or its key is set. All are asked side by side."""
    config, named, problems = workspace.config, {}, []
    for name in filter(None, [config.model, *config.fallback, *config.aliases]):
        try:
            named[name] = resolve(workspace, name)
        except WolfError as error:
            problems.append(str(error))
    with_key = [name for name, preset in PRESETS.items() if workspace.secrets.get(preset.get("api_key_env", ""))]
    providers = [*(model.provider for model in named.values()), *config.providers, *drop_ins(workspace), *with_key]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda name: _of_provider(workspace, name, named), dict.fromkeys(providers)))
    problems += [problem for answer in answers for problem in answer.problems]
    return Offers([row for answer in answers for row in answer.models], workspace.secrets.redact(problems))


def served_models(workspace: Workspace, server: Model) -> list[str] | None:
    """The names that a server lists; None if it keeps no list, or gives only part of it."""
    if server.api in (EMBEDDED, PROGRAM):
        return None
    if server.api == "ollama":
        return ollama.pulled_models(workspace, server, Control())
    reply = ask_about(workspace, server, "/models?limit=1000" if server.api == "anthropic" else "/models")
    if server.provider == "azure":  # It lists what could be deployed, and is asked by a deployment's name.
        return None
    listed = reply["data"] if isinstance(reply.get("data"), list) and not reply.get("has_more") else []
    return [
        str(each["id"]).removeprefix("models/") for each in listed if isinstance(each, dict) and "id" in each
    ] or None


def ask_about(workspace: Workspace, server: Model, path: str) -> Json:
    """Nothing if the server has no such page. Raises what would fail a call too."""
    try:
        return transport.fetch(url_of(server, path), headers_of(workspace, server), None, Control(), ASK_SECONDS)
    except CallFailed as failure:
        if failure.kind in ("key", "quota", "unreachable", "stalled", "refused"):
            raise
        return {}


def _of_provider(workspace: Workspace, provider: str, named: dict[str, Model]) -> Offers:
    found = Offers([], [])
    try:
        server = resolve(workspace, f"{provider}/any")
        try:
            served = served_models(workspace, server)
        except WolfError as error:
            served = None
            found.problems.append(f"{provider}: {error}")
        names = [model.name for model in named.values() if model.provider == provider]
        names += [server.settings.model or ("default" if server.program else "")]
        names += listed if isinstance(listed := server.settings.raw.get("models"), dict) else []
        names += sorted(served or (catalog.current_models(server.seller) if server.seller else []))
        for name in filter(None, dict.fromkeys(names)):
            found.models.append(_row(workspace, resolve(workspace, f"{provider}/{name}"), named, served))
    except WolfError as error:
        found.problems.append(str(error))
    return found


def _row(workspace: Workspace, model: Model, named: dict[str, Model], served: list[str] | None) -> Json:
    names = [name for name, other in named.items() if str(other) == str(model)]
    price = price_of(model)
    return {
        "model": str(model),
        "window": model.known_window,
        "price": price and structs.asdict(price),
        "aliases": [name for name in names if name in workspace.config.aliases],
        "in_use": workspace.config.model in names,
        "served": None if served is None else is_among(model, served),
    }


def is_among(model: Model, served: list[str]) -> bool:
    """Lists leave out the short names of dated models, and the suffixes that only choose a route."""
    name = model.name.removeprefix("models/")
    if model.api == "ollama":
        return bool({name, f"{name}:latest"} & set(served))
    stem = name.partition(":")[0].removesuffix("-latest").removesuffix("-0").lower()
    return any(re.fullmatch(rf"{re.escape(stem)}(-latest|-[\d-]{{4,}})?(:.*)?", each.lower()) for each in served)
