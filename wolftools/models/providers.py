"""From a name such as `anthropic/claude-sonnet-5-6` to that model's settings, address and key. No network."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct, structs

from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import read_json
from wolftools.base.jsontext import Json, parse_json
from wolftools.base.settings import Settings
from wolftools.models.catalog import Listing, listing
from wolftools.workspace.config import Provider
from wolftools.workspace.paths import Workspace

EMBEDDED = "embedded"
EMBEDDED_DEFAULT = "Qwen/Qwen3-1.7B-GGUF"
EMBEDDED_FALLBACK = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
EMBEDDED_LAST_RESORT = "HuggingFaceTB/SmolLM2-135M-Instruct"

FREE: Json = {"input": 0, "output": 0}
PROGRAM = "program"
OLLAMA_PORT = 11434
OLLAMA_WINDOW = 16_384  # Ollama allocates its whole window, so the default is modest.
ANTHROPIC_VERSION = "2026-10-21"

_CHAT_PATHS = {
    "openai": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
    "ollama": "/api/chat",
}


def _compatible(base_url: str, api_key_env: str, model: str, **more: object) -> Json:
    return {"base_url": base_url, "api_key_env": api_key_env, "model": model, **more}


PRESETS: dict[str, Json] = {
    "anthropic": {
        "api": "anthropic",
        "base_url": "https://api.anthropic.com",
        "api_key_env": "ANTHROPIC_API_KEY",
        "model": "claude-sonnet-5-6",
        "max_output": 16_384,
    },
    "openai": _compatible("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.1-terra", max_output=16_384),
    "gemini": _compatible(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "gemini-flash-latest",
        max_output=16_384,
        quirks=["sign_calls"],
    ),
    "deepseek": _compatible(
        "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash", quirks=["always_reasoning"]
    ),
    "openrouter": _compatible(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto", reports_cost=True
    ),
    "xai": _compatible("https://api.x.ai/v1", "XAI_API_KEY", "grok-4.6"),
    "kimi": _compatible("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k3", quirks=["always_reasoning"]),
    "qwen": _compatible("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", "qwen3.7-plus"),
    "zai": _compatible("https://api.z.ai/api/paas/v4", "ZAI_API_KEY", "glm-5.3"),
    "minimax": _compatible("https://api.minimax.io/v1", "MINIMAX_API_KEY", "MiniMax-M2.7"),
    "stepfun": _compatible("https://api.stepfun.ai/v1", "STEPFUN_API_KEY", "step-3.5-flash"),
    "mimo": _compatible("https://api.xiaomimimo.com/v1", "MIMO_API_KEY", "mimo-v2.6-flash"),
    "groq": _compatible("https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b"),
    "mistral": _compatible(
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "mistral-medium-latest",
        quirks=["short_ids", "strict_turns", "no_stream_options"],
    ),
    "azure": {"api_key_env": "AZURE_OPENAI_API_KEY"},  # The address and the deployments' names are each customer's own.
    "ollama": {"api": "ollama", "base_url": "http://127.0.0.1:11434", "price": FREE},
    EMBEDDED: {
        "model": EMBEDDED_DEFAULT,
        "context_window": 16_384,
        "max_output": 2048,
        "price": FREE,
        "models": {
            EMBEDDED_DEFAULT: {"reasoning": "none"},  # Thinking would take minutes on a CPU.
            EMBEDDED_FALLBACK: {
                "context_window": 8192,
                "max_output": 1024,
                "quirks": ["tools_in_prompt"],
                "extra_body": {"temperature": 0.2},
            },
            EMBEDDED_LAST_RESORT: {
                "context_window": 4096,
                "max_output": 1024,
                "quirks": ["no_tools"],
                "extra_body": {"temperature": 0, "repeat_penalty": 1.1},
            },
        },
    },
}

# For a model that genai-prices does not know.
USUAL_WINDOWS = {name: 128_000 for name in PRESETS if "api_key_env" in PRESETS[name]} | {"anthropic": 200_000}
# The presets that genai-prices covers, by its names for them.
SELLERS = {name: name for name in ("anthropic", "openai", "deepseek", "openrouter", "zai", "minimax")} | {
    "groq": "groq",
    "mistral": "mistral",
    "azure": "azure",
    "gemini": "google",
    "xai": "x-ai",
    "kimi": "moonshotai",
}
# Options of one request that are settings. Any other is a field of the request's body.
_SETTING_BY_OPTION = {name: name for name in ("reasoning", "max_output", "context_window", "timeout", "retries")} | {
    "reasoning_effort": "reasoning",
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"), "max_output"),
}
_OLLAMA_FIELDS = ("options", "keep_alive", "think", "format")  # It wants the others under `options`.

# The variables by which each provider's own tools are pointed at another address.
ADDRESS_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "ollama": "OLLAMA_HOST",
}


class Model(Struct, frozen=True):
    provider: str
    name: str
    api: str  # One of HTTP_APIS, EMBEDDED or PROGRAM.
    base_url: str
    settings: Provider  # The preset, under the drop-in file, under the config; a model's own entry above each.
    program: Path | None = None

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def seller(self) -> str | None:
        """Whose price list applies: a preset's own, even behind a gateway, or that of a hosted address."""
        if self.api in ("ollama", EMBEDDED, PROGRAM):
            return None
        parts = urlsplit(self.base_url)
        address = f"https://{parts.hostname}{parts.path}" if parts.scheme == "https" else None
        moved = address and self.base_url != PRESETS.get(self.provider, {}).get("base_url")
        if self.provider in PRESETS and not (moved and listing(str(address), self.name).rates):
            return SELLERS.get(self.provider)
        return address

    @property
    def listing(self) -> Listing:
        return listing(seller, self.name) if (seller := self.seller) else Listing()

    @property
    def known_window(self) -> int | None:
        return self.settings.context_window or self.listing.window

    @property
    def window(self) -> int | None:
        return self.known_window or USUAL_WINDOWS.get(self.provider)

    @property
    def is_claude(self) -> bool:
        return self.api == "anthropic" or (self.api != PROGRAM and "claude" in self.name.lower())

    @property
    def timeout(self) -> float:
        """Seconds of silence that count as a stall. A CPU may take minutes to read a prompt."""
        return self.settings.timeout or (600 if self.api in ("ollama", EMBEDDED) else 120)


def context_window(workspace: Workspace, model: str | None = None) -> int | None:
    """The tokens that a model can hold, prompt and reply together, where that is known."""
    name = model or workspace.config.model
    try:
        return resolve(workspace, name).window if name else None
    except WolfError:
        return None  # A prompt can be built without a usable model; the call reports what is wrong.


def resolve(workspace: Workspace, full_name: str, options: Json | None = None) -> Model:
    """`PROVIDER/NAME`, a bare `PROVIDER` for its default model, the path of a model to embed, or an alias of one."""
    with workspace.settings_held():
        model = _resolve(workspace, _unaliased(workspace, full_name))
    return _with_options(model, options) if options else model


def _unaliased(workspace: Workspace, name: str) -> str:
    aliases, seen = {key.lower(): key for key in workspace.config.aliases}, set()
    while (alias := aliases.get(name.strip().lower())) and alias not in seen:
        seen.add(alias)
        name = workspace.config.aliases[alias]
        if not isinstance(name, str) or not name.strip():
            raise workspace.config.raw.invalid(f"aliases.{alias}", 'a model such as "ollama/qwen3"', name)
    return name


def _with_options(model: Model, options: Json) -> Model:
    is_setting = {key for key in options if key in _SETTING_BY_OPTION and not isinstance(options[key], dict)}
    settings = {_SETTING_BY_OPTION[key]: options[key] for key in is_setting}
    given = Provider(Settings(settings, "the model's options"))
    for name in settings:
        getattr(given, name)  # A mistake here must not be blamed on the config.
    body = model.settings.extra_body
    for key in (key for key in options if key not in is_setting):
        field = {key: options[key]}
        body = overlaid(body, {"options": field} if model.api == "ollama" and key not in _OLLAMA_FIELDS else field)
    model.settings.raw.data |= settings | {"extra_body": body}
    return structs.replace(model, settings=Provider(model.settings.raw))


def overlaid(under: Json, over: Json) -> Json:
    """The fields of both, with objects merged."""
    return under | {
        key: overlaid(under[key], value) if isinstance(value, dict) and isinstance(under.get(key), dict) else value
        for key, value in over.items()
    }


def _resolve(workspace: Workspace, full_name: str) -> Model:
    if full_name.startswith(("/", "~")):
        full_name = f"{EMBEDDED}/{full_name}"
    provider, _, name = full_name.strip().partition("/")
    entries, dropped_in = workspace.config.providers, drop_ins(workspace)
    known = [*entries, *dropped_in, *PRESETS]
    provider = next((each for each in (provider, provider.lower()) if each in known), "")
    if not provider:
        raise InputError(
            f"{full_name!r} names no provider",
            fix=f"write PROVIDER/MODEL with one of {', '.join(sorted(set(known)))}, "
            f'or add yours under "providers" in {workspace.config_file}',
            code="unknown_model",
        )
    files = dropped_in.get(provider, [])
    layers = [Settings(_preset(workspace, provider), f"the preset {provider}")]
    layers += [Settings({"reasoning": effort}, workspace.config_file)] if (effort := workspace.config.reasoning) else []
    layers += [Settings(read_json(path), path) for path in files if path.suffix == ".json"]
    layers += [entries[provider].raw] if provider in entries else []
    program = next((path for path in files if path.suffix != ".json"), None)
    name = name or _merged(layers, "", provider).model or ("default" if program else "")
    if not name:
        raise InputError(f"{full_name!r} names no model", fix=f"write {provider}/MODEL", code="unknown_model")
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
    inline, variable = model.settings.api_key, model.settings.api_key_env
    if reference := re.fullmatch(r"\$\{?(\w+)\}?", inline):
        inline, variable = "", reference[1]
    key = inline.strip() or (workspace.secrets.get(variable) if variable else None)
    if key and not (key.isascii() and key.isprintable()):
        problem = f"the key for {model.provider} holds characters that no key has"
        raise WolfError(problem, fix="paste it again", code="no_key")
    preset = PRESETS.get(model.provider, {})
    moved_preset = variable == preset.get("api_key_env") and model.base_url != preset.get("base_url", model.base_url)
    if variable and not key and not moved_preset:
        raise WolfError(
            f"{variable} is not set",
            fix=f"export it, or add it to {workspace.secrets_file} with: wolf-config key {variable}",
            code="no_key",
        )
    return key


def _preset(workspace: Workspace, provider: str) -> Json:
    address = workspace.secrets.get(ADDRESS_VARIABLES[provider]) if provider in ADDRESS_VARIABLES else None
    return PRESETS.get(provider, {}) | ({"base_url": address} if address else {})


def _merged(layers: list[Settings], name: str, provider: str) -> Provider:
    data: Json = {}
    for layer in layers:
        own = layer.sections("models").get(name) if not isinstance(layer.get("models"), list) else None
        data |= {key: value for key, value in (layer.data | (own.data if own else {})).items() if value is not None}
    source = layers[-1].source
    in_own_file = isinstance(source, Path) and source.parent.name == "providers"
    return Provider(Settings(data, source, "" if in_own_file else f"providers.{provider}."))


def _http_model(workspace: Workspace, provider: str, name: str, settings: Provider) -> Model:
    address = settings.base_url.strip().rstrip("/")
    if provider == "azure":
        address = _azure_url(address)
    # Servers that stand in for OpenAI mostly speak chat completions only.
    usual = "openai-responses" if address == PRESETS["openai"]["base_url"] else "openai"
    usual = "openai-responses" if address.partition("?")[0].endswith("/responses") else usual
    api = settings.api or usual
    try:
        url = _ollama_url(address) if api == "ollama" else address
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise settings.raw.invalid(
            "base_url", 'an address such as "http://127.0.0.1:8080/v1"', settings.raw.get("base_url")
        )
    if api == "ollama":
        budget = workspace.config.context.budget
        settings.raw.data.setdefault("context_window", max(budget if isinstance(budget, int) else 0, OLLAMA_WINDOW))
        if name.endswith((":cloud", "-cloud")) and settings.raw.get("price") is PRESETS["ollama"]["price"]:
            del settings.raw.data["price"]
    return Model(provider, name, api, url, settings)


def _azure_url(address: str) -> str:
    """The portal gives a resource's endpoint without the path of the API."""
    if not address:
        fix = (
            "set AZURE_OPENAI_ENDPOINT, or run: wolf-config set providers.azure.base_url https://NAME.openai.azure.com"
        )
        raise InputError("azure has no address", fix=fix, code="bad_config")
    endpoint = re.fullmatch(r"(https?://[^/?]+(?:/api/projects/[^/?]+)?)(?:/openai)?", address)
    return f"{endpoint[1]}/openai/v1" if endpoint else address


def _ollama_url(address: str) -> str:
    """OLLAMA_HOST may lack its scheme, host or port, and often names the address that the server binds."""
    if "://" not in address:
        parts = urlsplit(f"http://{address}")
        host = parts.hostname or "127.0.0.1"
        address = f"http://{f'[{host}]' if ':' in host else host}:{parts.port or OLLAMA_PORT}{parts.path}"
    return address.replace("//0.0.0.0", "//127.0.0.1").removesuffix("/v1").removesuffix("/api")


def url_of(model: Model, path: str | None = None) -> str:
    base, _, query = model.base_url.partition("?")
    base = base.rstrip("/").removesuffix(_CHAT_PATHS[model.api])  # Azure's portal shows the whole address.
    if model.api == "anthropic":
        base = base.removesuffix("/v1") + "/v1"
    url = base + (path or _CHAT_PATHS[model.api])
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def headers_of(workspace: Workspace, model: Model) -> dict[str, str]:
    key = api_key(workspace, model)
    if model.api == "anthropic":
        headers = {"anthropic-version": ANTHROPIC_VERSION} | ({"x-api-key": key} if key else {})
    elif model.provider == "azure" and "/deployments/" in model.base_url:  # The older API, which the portal shows.
        headers = {"api-key": key} if key else {}
    else:
        headers = {"authorization": f"Bearer {key}"} if key else {}
    return headers | {name.lower(): str(value) for name, value in model.settings.headers.items()}


def parse_options(pairs: Iterable[str]) -> Json:
    """One request's options, as KEY=VALUE. A value is JSON, or else text. Dots in a key make nested objects."""
    options: Json = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        *parents, last = steps = key.strip().split(".")
        if not equals or not all(steps):
            raise InputError(f"{pair!r} is not a model option; write KEY=VALUE, as in temperature=0.2")
        holder = options
        for parent in parents:
            if not isinstance(holder.get(parent), dict):
                holder[parent] = {}
            holder = holder[parent]
        try:
            holder[last] = parse_json(text, key)
        except InputError:
            holder[last] = text
    return options
