"""One request to one model: what is sent, and reading what comes back."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

from wolftools.models import history
from wolftools.models.calls import Prompt
from wolftools.models.catalog import PROGRAM, Model
from wolftools.models.dialects import dialect_of
from wolftools.models.dialects.common import Draft, Request
from wolftools.models.endpoints import headers_of, url_of
from wolftools.models.failures import CallFailed
from wolftools.models.presets import EMBEDDED
from wolftools.models.quirks import SHORT_OUTPUT_TOKENS, Quirk
from wolftools.models.streams import objects
from wolftools.workspace.control import Control
from wolftools.workspace.errors import InputError
from wolftools.workspace.jsontext import to_json
from wolftools.workspace.messages import ToolDefinition, message_tokens, tool_tokens
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import estimate_tokens

DEFAULT_OUTPUT_TOKENS = 8192
LEAST_OUTPUT_TOKENS = 256
SMALLEST_OLLAMA_WINDOW = 2048

_HALF_PAIR = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")


def fit(prompt: Prompt, model: Model, quirks: frozenset[Quirk]) -> Request:
    if model.api == "anthropic" and not prompt.tools:
        quirks |= {Quirk.NO_TOOLS}  # It refuses old calls in a request that offers no tools.
    tools = [] if Quirk.NO_TOOLS in quirks else [_definition(tool) for tool in prompt.tools]
    messages = history.prepared(prompt.messages, model, quirks)
    if not messages:
        raise InputError("the prompt holds no message; give one")
    tokens = estimate_tokens(prompt.system) + message_tokens(messages) + tool_tokens(tools)
    outputs = [model.settings.integer("max_output", DEFAULT_OUTPUT_TOKENS, least=1), prompt.max_output]
    if Quirk.SHORT_OUTPUT in quirks:
        outputs.append(SHORT_OUTPUT_TOKENS)
    if model.window:
        outputs.append(max(model.window - tokens * 5 // 4, LEAST_OUTPUT_TOKENS))  # The estimate may be low.
    schema = None if Quirk.NO_SCHEMA in quirks else prompt.schema
    return Request(model, quirks, prompt.system, messages, tools, schema, min(filter(None, outputs)), tokens)


def _definition(tool: ToolDefinition) -> ToolDefinition:
    parameters = tool.get("parameters") or {}
    if "type" not in parameters or "properties" not in parameters:
        parameters = {"type": "object", "properties": {}} | parameters
    return ToolDefinition(name=tool["name"], description=tool.get("description", ""), parameters=parameters)


def body_of(request: Request) -> str:
    body = dialect_of(request.model.api).body(request)
    for key, value in request.model.settings.section("extra_body").data.items():
        if value is None:
            body.pop(key, None)
        else:
            body[key] = body[key] | value if isinstance(value, dict) and isinstance(body.get(key), dict) else value
    text = to_json(body)
    # Providers refuse half a surrogate pair, even escaped.
    return _HALF_PAIR.sub(lambda match: match[1] or "\ufffd", text) if "\\ud" in text else text


def perform(workspace: Workspace, request: Request, body: str, draft: Draft, control: Control) -> None:
    with closing(_open(workspace, request, body, control)) as chunks:
        read_into(draft, chunks)


def read_into(draft: Draft, chunks: Iterable[bytes]) -> None:
    """Fill in `draft` from the bytes of a reply. Returns only if the reply is whole."""

    def noticed() -> Iterator[bytes]:
        try:
            for chunk in chunks:
                draft.accepted = True
                yield chunk
        except CallFailed:
            if not draft.finished:  # Otherwise only the usage is lost.
                raise

    try:
        dialect_of(draft.model.api).read(objects(noticed()), draft)
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise CallFailed("broken", f"the reply is not in the {draft.model.api} format ({error!r})") from None
    if not draft.finished:
        raise CallFailed("broken", "the reply ended before it was finished")


def _open(workspace: Workspace, request: Request, body: str, control: Control) -> Generator[bytes, None, None]:
    model = request.model
    if model.api == EMBEDDED:
        from wolftools.models.embedded import engine

        return engine.send(model, body, control)
    if model.api == PROGRAM:
        from wolftools.models import programs

        return programs.send(workspace, model, body, control)
    from wolftools.models import transport

    if model.api == "ollama":
        _check_ollama_window(workspace, request, control)
    return transport.send(url_of(model), headers_of(workspace, model), body, control, model.timeout)


def _check_ollama_window(workspace: Workspace, request: Request, control: Control) -> None:
    """Older servers ignore `truncate`, so a prompt that cannot fit is never sent."""
    from wolftools.models.ollama import trained_window

    windows = [request.model.window]
    if request.tokens > SMALLEST_OLLAMA_WINDOW:
        windows.append(trained_window(workspace, request.model, control))
    if request.tokens > (window := min(filter(None, windows))):
        raise CallFailed("too_long", f"about {request.tokens:,} tokens do not fit its window of {window:,}")
