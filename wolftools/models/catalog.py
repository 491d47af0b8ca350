"""From a name such as `anthropic/claude-sonnet-5-6` to that model's settings. No network, no heavy imports."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from wolftools.models.presets import ADDRESS_VARIABLES, EMBEDDED, PRESETS
from wolftools.workspace.config import Config
from wolftools.workspace.errors import InputError, WolfError
from wolftools.workspace.files import read_json
from wolftools.workspace.jsontext import Json
from wolftools.workspace.paths import Workspace

HTTP_APIS = ("openai", "openai-responses", "anthropic", "ollama")
PROGRAM = "program"
OLLAMA_PORT = 11434
OLLAMA_WINDOW = 16_384  # Ollama allocates its whole window, so the default is modest.


@dataclass(frozen=True)
class Model:
    provider: str
    name: str
    api: str  # One of HTTP_APIS, EMBEDDED or PROGRAM.
    base_url: str
    settings: Config  # The preset, under the drop-in file, under the config; a model's own entry above each.
    program: Path | None = None

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def window(self) -> int | None:
        return self.settings.integer("context_window", None, least=256)

    @property
    def timeout(self) -> float:
        """Seconds of silence that count as a stall. A CPU may take minutes to read a prompt."""
        return self.settings.number("timeout", 600 if self.api in ("ollama", EMBEDDED) else 120, least=0.1)


def configured_model(workspace: Workspace) -> str | None:
    return workspace.config.text("model", None)


def context_window(workspace: Workspace, model: str | None = None) -> int | None:
    """The tokens that a model can hold, prompt and reply together, where that is known."""
    name = model or configured_model(workspace)
    try:
        return resolve(workspace, name).window if name else None
    except WolfError:
        return None  # A prompt can be built without a usable model; the call reports what is wrong.


def resolve(workspace: Workspace, full_name: str) -> Model:
    """`PROVIDER/NAME`, a bare `PROVIDER` for its default model, or the path of a model to embed."""
    if full_name.startswith(("/", "~")):
        full_name = f"{EMBEDDED}/{full_name}"
    provider, _, name = full_name.strip().partition("/")
    entries, dropped_in = workspace.config.sections("providers"), drop_ins(workspace)
    known = [*entries, *dropped_in, *PRESETS]
    provider = next((each for each in (provider, provider.lower()) if each in known), "")
    if not provider:
        raise InputError(
            f"{full_name!r} names no provider; write PROVIDER/MODEL with one of {', '.join(sorted(set(known)))}, "
            f'or add yours under "providers" in {workspace.config_file}',
            code="unknown_model",
        )
    files = dropped_in.get(provider, [])
    layers = [Config(_preset(workspace, provider), f"the preset {provider}")]
    layers += [Config(read_json(path), path) for path in files if path.suffix == ".json"]
    layers += [entries[provider]] if provider in entries else []
    program = next((path for path in files if path.suffix != ".json"), None)
    name = name or _merged(layers, "", provider).text("model", "default" if program else "")
    if not name:
        raise InputError(f"{full_name!r} names no model; write {provider}/MODEL", code="unknown_model")
    settings = _merged(layers, name, provider)
    if program or provider == EMBEDDED:
        return Model(provider, name, PROGRAM if program else EMBEDDED, "", settings, program)
    return _http_model(workspace, provider, name, settings)


def drop_ins(workspace: Workspace) -> dict[str, list[Path]]:
    """The files in `providers/`, by provider: settings, a Python module or any executable."""
    found: dict[str, list[Path]] = {}
    for path in sorted((workspace.root / "providers").glob("[!._]*")):
        if path.is_file() and (path.suffix in (".json", ".py") or os.access(path, os.X_OK)):
            found.setdefault(path.stem, []).append(path)
    return found


def api_key(workspace: Workspace, model: Model) -> str | None:
    """The key for a model, None if it takes none, and an error if the one it needs is missing."""
    inline, variable = model.settings.text("api_key", ""), model.settings.text("api_key_env", "")
    if reference := re.fullmatch(r"\$\{?(\w+)\}?", inline):
        inline, variable = "", reference[1]
    key = inline.strip() or (workspace.secrets.get(variable) if variable else None)
    if key and not (key.isascii() and key.isprintable()):
        raise WolfError(f"the key for {model.provider} holds characters that no key has; paste it again", code="no_key")
    preset = PRESETS.get(model.provider, {})
    moved_preset = variable == preset.get("api_key_env") and model.base_url != preset["base_url"]
    if variable and not key and not moved_preset:
        raise WolfError(
            f"{variable} is not set; export it, or add {variable}=... to {workspace.secrets_file}", code="no_key"
        )
    return key


def _preset(workspace: Workspace, provider: str) -> Json:
    address = workspace.secrets.get(ADDRESS_VARIABLES[provider]) if provider in ADDRESS_VARIABLES else None
    return PRESETS.get(provider, {}) | ({"base_url": address} if address else {})


def _merged(layers: list[Config], name: str, provider: str) -> Config:
    data: Json = {}
    for layer in layers:
        own = layer.sections("models").get(name) if not isinstance(layer.get("models"), list) else None
        data |= {key: value for key, value in (layer.data | (own.data if own else {})).items() if value is not None}
    source = layers[-1].source
    in_own_file = isinstance(source, Path) and source.parent.name == "providers"
    return Config(data, source, "" if in_own_file else f"providers.{provider}.")


def _http_model(workspace: Workspace, provider: str, name: str, settings: Config) -> Model:
    address = settings.text("base_url", "").strip().rstrip("/")
    # Servers that stand in for OpenAI mostly speak chat completions only.
    usual = "openai-responses" if address == PRESETS["openai"]["base_url"] else "openai"
    api = settings.text("api", usual, choices=HTTP_APIS)
    try:
        url = _ollama_url(address) if api == "ollama" else address
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise settings.invalid("base_url", 'an address such as "http://127.0.0.1:8080/v1"', settings.get("base_url"))
    if api == "ollama":
        settings.data.setdefault("context_window", max(workspace.config.integer("context.budget", 0), OLLAMA_WINDOW))
        if name.endswith((":cloud", "-cloud")) and settings.get("price") is PRESETS["ollama"]["price"]:
            del settings.data["price"]
    return Model(provider, name, api, url, settings)


def _ollama_url(address: str) -> str:
    """OLLAMA_HOST may lack its scheme, host or port, and often names the address that the server binds."""
    if "://" not in address:
        parts = urlsplit(f"http://{address}")
        host = parts.hostname or "127.0.0.1"
        address = f"http://{f'[{host}]' if ':' in host else host}:{parts.port or OLLAMA_PORT}{parts.path}"
    return address.replace("//0.0.0.0", "//127.0.0.1").removesuffix("/v1").removesuffix("/api")
