"""wolf-doctor --live: a few small real calls, made as a turn makes them, and what each shows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from wolftools import __version__
from wolftools.base.control import Control
from wolftools.base.errors import InputError, LimitError, WolfError
from wolftools.base.jsontext import Json, parse_json
from wolftools.base.text import one_line
from wolftools.models.calls import Answer, Prompt, PromptTooLong
from wolftools.models.choice import choose
from wolftools.models.client import Client
from wolftools.models.embedded import weights
from wolftools.models.providers import EMBEDDED, PROGRAM, Model, api_key, resolve
from wolftools.models.spending.caps import price_of
from wolftools.models.wire import quirks
from wolftools.models.wire.quirks import Quirk
from wolftools.records.messages import Image, Message, Text, ToolDefinition, blocks, calls_of, result_message, text_of
from wolftools.records.stages import Usage
from wolftools.tools.schema import violations
from wolftools.workspace.addons import Finding
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace

SYSTEM = "Answer briefly."
SHORT_PROMPT_TOKENS = 500
CACHED_TOKENS = 5000  # Some models cache no prompt of under 4,096.
FILLER = "The kiln was lit and then left to cool. "  # Ten tokens.
CODE = "4721"
LOCKER = ToolDefinition(
    name="locker_code",
    description="Look up the code of a locker.",
    parameters={"type": "object", "properties": {"locker": {"type": "integer"}}, "required": ["locker"]},
)
GREEN_SQUARE = Image(
    type="image",
    media_type="image/png",
    data="iVBORw0KGgoAAAANSUhEUgAAAIAAAACAAQMAAAD58POIAAAAA1BMVEUAqgDzkmm5AAAAGUlEQVR42mNgGAWjYBSMglEwCkbBKKAvAAAIgAABw1"
    "fMHQAAAABJRU5ErkJggg==",
)
CITY: Json = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


class Probe(NamedTuple):
    name: str
    run: Callable[["Calls"], Finding]
    calls: int = 1
    prompt_tokens: int = SHORT_PROMPT_TOKENS  # The most, of each call.
    max_output: int = 1024
    unless: Quirk | None = None  # The quirk of a model that does not offer this.
    thinks: bool = False


class NotOffered(Exception):
    """The server refused the very thing that a probe is about."""


class Calls:
    """The calls of one probe, and what the client had to change for the server to take them."""

    def __init__(self, workspace: Workspace, model: Model, probe: Probe) -> None:
        self.model, self._probe, self._redact = model, probe, workspace.secrets.redact
        self.entry = f"under providers.{model.provider} in {workspace.config_file}"
        self.changes: dict[str, str] = {}  # Each with the refusal that led to it.
        self.used = Usage()
        events = Events(workspace, session="wolf-doctor", listener=self._note)
        options = {"reasoning": "high"} if probe.thinks and not model.settings.reasoning else None
        self._client = Client(
            workspace, events, Control(), model=str(model), options=options, needs_words=True, falls_back=False
        )

    def ask(self, *messages: Message, system: str = SYSTEM, tools: bool = False, schema: Json | None = None) -> Answer:
        offered = [LOCKER] if tools else []
        answer = self._client.complete(Prompt(system, list(messages), offered, schema, self._probe.max_output))
        if self._probe.unless and self._probe.unless in self.changes:
            raise NotOffered(self.changes[self._probe.unless])
        return answer

    def said(self, answer: Answer) -> str:
        words = one_line(self._redact(text_of(answer.message)), 60)
        return f'"{words}"' + (f", cut off at {answer.usage.output:,} tokens" if answer.cut_off else "")

    def _note(self, event: Json) -> None:
        if event["event"] == "llm.retry" and "change" in event["data"]:
            self.changes[event["data"]["change"]] = event["data"]["reason"]
        elif event["event"] == "llm.response":
            self.used += Usage(**event["data"]["usage"])


def model_to_try(workspace: Workspace, name: str | None) -> Model:
    """Raises what would stop every call. Nothing is spent, downloaded or written."""
    model = resolve(workspace, name or workspace.config.model or choose(workspace, Control()).model)
    api_key(workspace, model)
    if model.api == EMBEDDED and not weights.on_disk(model.name):
        raise WolfError(f"{model} is not downloaded yet", fix="take one turn with it first, or name another with -m")
    return model


def estimate(workspace: Workspace, model: Model) -> Finding:
    """The cost if each reply were as long as it may be, and nothing came from the cache."""
    probes = [probe for probe in PROBES if not _why_skipped(model, probe)]
    prompt = sum(probe.calls * probe.prompt_tokens for probe in probes)
    output = sum(probe.calls * min(probe.max_output, model.settings.max_output) for probe in probes)
    price = price_of(model)
    cost = max(price.of(prompt, output), price.of(prompt, output, cache_write=prompt)) if price else None
    plan = f"{sum(probe.calls for probe in probes)} calls to {model} ({model.api} API, wolftools {__version__})"
    return Finding("ok", workspace.secrets.redact(f"{plan} may use up to {_amount(Usage(prompt, output, 0, cost))}"))


def try_model(workspace: Workspace, model: Model) -> Iterator[tuple[str, Finding]]:
    """Each probe's finding with its name, and then what they cost."""
    redact, used = workspace.secrets.redact, Usage()
    for probe in PROBES:
        if reason := _why_skipped(model, probe):
            yield probe.name, Finding("ok", f"skipped: {reason}")
            continue
        calls = Calls(workspace, model, probe)
        try:
            finding, is_final = _with_changes(probe.run(calls), calls), False
        except NotOffered as refusal:
            finding, is_final = Finding("ok", f"skipped: the server does not offer it ({refusal})"), False
        except WolfError as error:
            finding, is_final = _failure(error, calls), probe is PROBES[0] or isinstance(error, LimitError)
        used += calls.used
        yield probe.name, Finding(finding.status, redact(finding.message), redact(finding.fix))
        if is_final:  # The others would fail for the same cause.
            break
    yield "spent", Finding("ok", _amount(used))


def _why_skipped(model: Model, probe: Probe) -> str | None:
    if probe.unless in quirks.known(model):
        return f"the model has the quirk {probe.unless}"
    if probe.run is _cache:
        if model.api in (EMBEDDED, PROGRAM):
            return "this kind of provider has no cache to ask for"
        if model.listing.rates and "cached" not in model.listing.dollars():
            return "the provider's price list has no cache for this model"
    return None


def _amount(usage: Usage) -> str:
    tokens = f"{usage.input + usage.output:,} tokens"
    return f"{tokens}, at a price that is not known" if usage.cost is None else f"{tokens}, or ${usage.cost:.4f}"


def _failure(error: WolfError, calls: Calls) -> Finding:
    if isinstance(error, LimitError):
        return Finding("fail", error.problem, "wolf-usage shows what was spent; try again when the cap has room")
    if isinstance(error, PromptTooLong):
        return Finding("fail", error.problem, f'give the model a larger window, or set "context_window" {calls.entry}')
    return Finding("fail", error.problem, error.fix or f'check "api", "base_url" and "extra_body" {calls.entry}')


def _with_changes(finding: Finding, calls: Calls) -> Finding:
    changes = "".join(f"; it took {change} after {reason}" for change, reason in calls.changes.items())
    return finding._replace(message=finding.message + changes)


def _user(text: str, *images: Image) -> Message:
    return Message(role="user", content=[Text(type="text", text=text), *images])


def _reply(calls: Calls) -> Finding:
    answer = calls.ask(_user("What is the capital of France?"))
    if not text_of(answer.message).strip():
        return Finding("warn", "it was cut off before its first word", f'lower "reasoning" {calls.entry}')
    return Finding("ok", f"it said {calls.said(answer)}")


def _tools(calls: Calls) -> Finding:
    # A model that chooses when to think needs something to think about.
    question = _user("My locker's number is the sum of the primes below 20. Look up its code, and tell me.")
    calling = calls.ask(question, tools=True)
    if not (made := calls_of(calling.message)):
        fix = f'if the server drops tools, add "tools_in_prompt" to "quirks" {calls.entry}; else use a stronger model'
        return Finding("fail", f"it called no tool, and said {calls.said(calling)}", fix)
    if any(call["name"] != LOCKER["name"] or violations(call["arguments"], LOCKER["parameters"]) for call in made):
        return Finding("fail", "its call did not fit the tool's name and schema", "use a stronger model")
    answer = calls.ask(question, calling.message, *(result_message(call, "success", CODE) for call in made), tools=True)
    if Quirk.NO_REASONING in calls.changes:
        fix = f'check for a gateway that alters messages, or add "no_reasoning" to "quirks" {calls.entry}'
        return Finding("warn", "the model loses its thinking between calls", fix)
    if CODE not in text_of(answer.message):
        problem = f"it called the tool, but left the result out of its answer, {calls.said(answer)}"
        return Finding("warn", problem, "use a stronger model")
    thought = any(block["type"] == "reasoning" for block in blocks(calling.message))
    thinking = "its thinking was taken back" if thought else "it showed no thinking"
    return Finding("ok", f"it called a tool and used the result; {thinking}")


def _image(calls: Calls) -> Finding:
    answer = calls.ask(_user("What colour is this image? Answer in one English word.", GREEN_SQUARE))
    fix = f'if it cannot see, add "no_images" to "quirks" {calls.entry}'
    if "no_new_images" in calls.changes:
        return Finding("fail", "the image was refused", fix)
    if "green" not in text_of(answer.message).lower():
        return Finding("warn", f"of a green square it said {calls.said(answer)}", fix)
    return Finding("ok", "it saw a green square")


def _schema(calls: Calls) -> Finding:
    # The question does not give the form, so only a server that enforces the schema passes.
    answer = calls.ask(_user("Name the capital of France, in JSON."), schema=CITY)
    try:
        fits = not violations(parse_json(text_of(answer.message), "the reply"), CITY)
    except InputError:
        fits = False
    if not fits:
        fix = "--schema still checks each reply and asks again; for fewer tries, use a model with structured output"
        return Finding("warn", f"the schema was not enforced: it said {calls.said(answer)}", fix)
    return Finding("ok", "the reply kept to the schema")


def _cache(calls: Calls) -> Finding:
    tokens = min(CACHED_TOKENS, (calls.model.window or 2 * CACHED_TOKENS) // 2)
    system, question = f"{FILLER * (tokens // 10)}\n{SYSTEM}", _user("What was lit?")
    calls.ask(question, system=system)
    history = (question, Message(role="assistant", content="The kiln."), _user("What was left to cool?"))
    usage = calls.ask(*history, system=system).usage
    if usage.cached:
        return Finding("ok", f"{usage.cached:,} of the second prompt's {usage.input:,} tokens came from the cache")
    if calls.model.api == "ollama":
        return Finding("ok", "skipped: this Ollama does not report on its cache")
    fix = "try again, as some caches fill slowly; if it lasts, the model or a gateway has none, and turns cost more"
    return Finding("warn", f"none of the second prompt's {usage.input:,} tokens came from the cache", fix)


PROBES = (
    Probe("reply", _reply),
    # The second prompt holds the first reply. Claude's least budget for thinking is 1,024 tokens.
    Probe("tools", _tools, calls=2, prompt_tokens=2000, max_output=2048, unless=Quirk.NO_TOOLS, thinks=True),
    Probe("image", _image, prompt_tokens=1500, unless=Quirk.NO_IMAGES),
    Probe("schema", _schema, unless=Quirk.NO_SCHEMA),
    Probe("cache", _cache, calls=2, prompt_tokens=CACHED_TOKENS * 3 // 2, max_output=256),
)
