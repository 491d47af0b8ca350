"""Calling a model: retries, the fallback chain, and every call counted against the caps."""

import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from importlib import import_module
from zlib import crc32

from msgspec.structs import replace

from wolftools.base.control import Control
from wolftools.base.errors import InputError, LimitError, WolfError, warn
from wolftools.base.jsontext import Json, to_json
from wolftools.base.text import estimate_tokens, lazy_regex
from wolftools.models.calls import Account, Answer, CallFailed, Kind, ModelsFailed, Prompt, PromptTooLong, is_lasting
from wolftools.models.omissions import Omission, omission_for
from wolftools.models.providers import EMBEDDED, PROGRAM, Model, headers_of, overlaid, resolve, url_of
from wolftools.models.spending.caps import Meter, Overrun, price_of
from wolftools.models.wire import quirks
from wolftools.models.wire.dialect import Draft, Request, dialect_of, effort_fields, prepared, system_with_tools
from wolftools.models.wire.markup import Screen
from wolftools.models.wire.quirks import SAMPLING_FIELDS, SHORT_OUTPUT_TOKENS, Quirk
from wolftools.models.wire.schemas import definition_for, loosened, refused_tool
from wolftools.models.wire.streams import objects
from wolftools.records.messages import Message, calls_of, message_tokens, text_of, tool_tokens, without_reasoning
from wolftools.records.stages import Usage
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace

RETRIES: dict[Kind, int] = {"busy": 4, "broken": 2, "unreachable": 2, "stalled": 1}
FIRST_WAIT_SECONDS = 0.5
MAX_WAIT_SECONDS = 60

_NOBODY = Account()
_LOSSES = {
    Quirk.NO_TOOLS: "cannot call tools, so it will only chat",
    Quirk.NO_IMAGES: "cannot see images, so they are left out",
    Quirk.NO_EFFORT: 'does not take this level of "reasoning", so it thinks as it usually does',
    Quirk.ALWAYS_THINKS: 'does not take "reasoning": "none", so it is asked for "low"',
    Quirk.NO_SAMPLING: "does not take temperature, top_p or top_k, so they are left out",
}
SAY_SOMETHING = Message(role="user", content="(Your reply was empty. Give your answer now.)")
MIN_OUTPUT_TOKENS = 256

_HALF_PAIR = lazy_regex(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")


def skip_unused_transports() -> None:
    """Keep httpx from loading what it would only hold in reserve. Only for a process that runs no code but ours."""
    unused = ["_sync.http2", "_async.http2", "_backends.anyio", "_backends.trio"]
    if not any("socks" in value.lower() for name, value in os.environ.items() if name.lower().endswith("_proxy")):
        unused += ["_sync.socks_proxy", "_async.socks_proxy"]
    for name in unused:
        sys.modules.setdefault(f"httpcore.{name}", None)  # type: ignore[arg-type]


def warm_up() -> None:
    """Do the slow imports now, while there is nothing else to do."""
    for module in ("wolftools.models.wire.transport", "httpcore", "encodings.idna"):
        import_module(module)


class Backoff:
    """A rate limit that one call meets holds back all the calls that this process makes to that model."""

    def __init__(self) -> None:
        self.answers = 0  # While this grows the limit is letting calls through, so waiting will pay.
        self._until = 0.0
        self._lock = threading.Lock()

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._until = max(self._until, time.monotonic() + seconds)

    def wait(self, control: Control) -> None:
        while (left := self._until - time.monotonic()) > 0:
            control.sleep(left)


_backoffs: dict[tuple[str, str], Backoff] = {}


def backoff_of(model: Model) -> Backoff:
    return _backoffs.setdefault((model.base_url, str(model)), Backoff())


class Client:
    """The model calls of one turn, which is what the turn's caps count.

    A `model` other than the configured one is used alone: whoever names a model does not expect another.
    """

    def __init__(
        self,
        workspace: Workspace,
        events: Events,
        control: Control,
        *,
        model: str | None = None,
        account: Account = _NOBODY,
        options: Json | None = None,
        needs_words: bool = False,
        falls_back: bool = True,
    ) -> None:
        self._workspace, self._events, self._control = workspace, events, control
        self._named, self._options, self._needs_words = model, options, needs_words
        self._falls_back = falls_back
        self.meter = Meter(workspace, events, control, account)
        self.on_thought: Callable[[str], None] | None = None  # Gets the model's reasoning as it arrives, unmasked.
        self._chain: list[str] = []
        self._quirks: dict[str, frozenset[Quirk]] = {}
        self._omissions: dict[str, list[Omission]] = {}
        self._loosened: set[str] = set()  # Tools whose schemas were refused.

    def request_body(self, prompt: Prompt) -> str:
        """The JSON that `complete` would send first. Nothing is spent, fetched or written."""
        model = resolve(self._workspace, (self._chain or self._new_chain(keep_choice=False))[0], self._options)
        request = fit(prompt, model, quirks.known(model))
        output = self.meter.allowed_output(model, request.tokens, request.max_output)
        return body_of(replace(request, max_output=output, session_id=self._session_id()))

    def complete(self, prompt: Prompt) -> Answer:
        """A whole reply from the first model that gives one. A model that failed is not asked again this turn."""
        self._chain = self._chain or self._new_chain(keep_choice=True)
        reasons, redact = [], self._workspace.secrets.redact
        all_lasting = True
        while True:
            name = self._chain[0]
            try:
                return self._ask_for_words(resolve(self._workspace, name, self._options), prompt)
            except (LimitError, PromptTooLong):
                raise
            except WolfError as error:
                reason = redact(str(error))
                self._events.emit("llm.error", model=name, code=error.code, message=reason)
                reasons.append(reason)
                all_lasting = all_lasting and is_lasting(error)
                if len(self._chain) == 1:
                    kind = type(error)
                    if isinstance(error, CallFailed) or len(reasons) > 1:
                        kind = ModelsFailed
                    failure = kind("\n".join(reasons), code=error.code)
                    if isinstance(failure, ModelsFailed):
                        failure.lasting = all_lasting
                    if len(reasons) == 1:
                        failure.problem, failure.fix = redact(error.problem), redact(error.fix)
                    raise failure from None
                del self._chain[0]
                self._events.emit("llm.fallback", **{"from": name, "to": self._chain[0], "reason": reason})
                warn(f"{reason}; falling back to {self._chain[0]}")

    def _session_id(self) -> str | None:
        """It tells the provider neither the session's name nor the workspace's place."""
        if not self._events.session:
            return None
        return f"{crc32(ascii((str(self._workspace.root), self._events.session)).encode()):08x}"

    def _new_chain(self, *, keep_choice: bool) -> list[str]:
        first = self._workspace.config.model
        if self._named and (self._named != first or not self._falls_back):
            return [self._named]
        if first is None:
            from wolftools.models import choice

            first = (choice.choose_and_keep if keep_choice else choice.choose)(self._workspace, self._control).model
        return list(dict.fromkeys([first, *self._workspace.config.fallback]))

    def _ask_for_words(self, model: Model, prompt: Prompt) -> Answer:
        """A reply that is empty, or only reasoning, is asked for once more, unless the caller has a use for it."""
        first = self._ask(model, prompt)
        if not (self._needs_words and _is_empty(first)):
            return first
        self._events.emit("llm.retry", model=str(model), reason="the reply was empty", wait=0)
        if not _is_empty(second := self._ask(model, prompt, SAY_SOMETHING)):
            # Claude takes its thinking back only after the very same messages, and ours is not kept among them.
            (message,) = without_reasoning([second.message]) if model.is_claude else [second.message]
            return replace(second, message=message, usage=first.usage + second.usage)
        fix = "ask in other words, or try another model"
        raise CallFailed("refused", f"{model}: the reply was empty, twice", fix=fix)

    def _ask(self, model: Model, prompt: Prompt, *added: Message) -> Answer:
        at_first = adopted = quirks.known(model) | self._quirks.get(str(model), frozenset())
        omitted_before = self._omissions.get(str(model), [])
        omissions, retries = [*omitted_before], 0
        backoff = backoff_of(model)
        answers_seen = backoff.answers
        while True:
            backoff.wait(self._control)
            messages = prompt.messages
            for each in omissions:
                messages = each.apply(messages)
            tools = [loosened(tool) if tool["name"] in self._loosened else tool for tool in prompt.tools]
            request = fit(replace(prompt, messages=[*messages, *added], tools=tools), model, adopted)
            try:
                with self._workspace.settings_held():
                    answer = self._call(request, prompt)
                backoff.answers += 1
                break
            except CallFailed as failure:
                if (tool := refused_tool(failure, request.tools)) and tool["name"] not in self._loosened:
                    self._loosened.add(tool["name"])
                    change = f"loose_schema:{tool['name']}"
                elif cure := quirks.cure_for(failure, body_of(request), adopted | _needless(model)):
                    adopted, change = adopted | {cure}, str(cure)
                elif omission := omission_for(failure, messages):
                    omissions, change = [*omissions, omission], omission.name
                else:
                    if failure.rate_limited and backoff.answers > answers_seen:
                        retries, answers_seen = 0, backoff.answers  # It only lost its place to another of our calls.
                    self._wait_or_give_up(model, failure, retries)
                    retries += 1
                    continue
                self._events.emit("llm.retry", model=str(model), reason=str(failure), wait=0, change=change)
        if adopted != at_first:
            self._quirks[str(model)] = adopted
            quirks.remember(model, adopted)
        for loss in (adopted - at_first) & _LOSSES.keys():
            warn(f"{model} {_LOSSES[loss]}")
        if omitted := omissions[len(omitted_before) :]:
            warn(f"{model} refused the request until {omitted[-1].what} were left out")
        self._omissions[str(model)] = [omission for omission in omissions if omission.lasts]
        for problem in request.image_problems:
            warn(f"{model}: an image was left out: {problem}")
        return answer

    def _wait_or_give_up(self, model: Model, failure: CallFailed, retries: int) -> None:
        reason = self._workspace.secrets.redact(f"{model}: {failure.problem}")
        if failure.kind == "too_long":
            self._events.emit("llm.error", model=str(model), code=PromptTooLong.code, message=reason)
            raise PromptTooLong(reason)
        jitter = 1 + os.urandom(1)[0] / 1024
        wait = FIRST_WAIT_SECONDS * 2**retries * jitter if failure.retry_after is None else failure.retry_after
        allowed = RETRIES.get(failure.kind, 0)
        if allowed and model.settings.retries is not None:
            allowed = model.settings.retries
        if retries >= allowed or wait > min(MAX_WAIT_SECONDS, self._control.seconds_left):
            from wolftools.models.health import remedy

            fix = failure.fix or remedy(self._workspace, model, failure)
            raise CallFailed(failure.kind, reason, fix=fix, lasting=failure.lasting)
        self._events.emit("llm.retry", model=str(model), reason=str(failure), wait=round(wait, 2))
        if failure.rate_limited:
            backoff_of(model).hold(wait)
        self._control.sleep(wait)

    def _call(self, request: Request, prompt: Prompt) -> Answer:
        model, started = request.model, time.monotonic()
        used_ids = {call["id"] for message in (*prompt.messages, *request.messages) for call in calls_of(message)}
        screen = Screen(lambda text: self._events.stream("llm.delta", text=text), prompt.tools, self.on_thought)
        draft = Draft(model, screen, used_ids, on_thought=self.on_thought)
        self._control.check()
        reservation = self.meter.reserve(model, request.tokens, request.max_output)
        overrun = Overrun(lambda tokens: self.meter.allows(reservation, model, tokens))
        charged = True  # A call that was abandoned may still be billed.
        try:
            request = replace(request, max_output=int(reservation.entry["output"]), session_id=self._session_id())
            self._events.emit("llm.request", model=str(model), tokens=request.tokens, max_output=request.max_output)
            with closing(_open(self._workspace, request, self._control)) as chunks:
                read_into(draft, chunks, overrun)
        except WolfError as error:
            stalled = isinstance(error, CallFailed) and error.kind == "stalled"
            turned_away = isinstance(error, CallFailed) and error.rate_limited and not overrun.tokens
            charged = (draft.accepted and not turned_away) or stalled or error.code == "time_limit"
            raise
        finally:
            if not draft.counts.get("input") and not draft.counts.get("output"):
                draft.counts.clear()  # Some servers report zeros, under which no cap would ever be reached.
            used = _usage(request, draft, overrun.tokens)
            estimated = not draft.counts.keys() >= {"input", "output"}
            self.meter.settle(reservation, used if charged else None, estimated=estimated)
        screen.finish(draft)
        seconds = round(time.monotonic() - started, 3)
        self._events.emit("llm.response", model=str(model), usage=vars(used), cut_off=draft.cut_off, seconds=seconds)
        reason = _cut_off_reason(request) if draft.cut_off else ""
        return Answer(Message(role="assistant", content=draft.content), str(model), used, draft.cut_off, reason)


def _cut_off_reason(request: Request) -> str:
    model, most = request.model, request.max_output
    if most == model.settings.max_output:
        cause = f'"max_output" allows {most:,} tokens; raise it under providers.{model.provider}, or with -o'
    elif most == SHORT_OUTPUT_TOKENS and Quirk.SHORT_OUTPUT in request.quirks:
        cause = f'the provider refused a longer one, so {most:,} tokens were asked for; set "max_output" to its limit'
    else:
        cause = f'the "context_window" and the spending caps left room for {most:,} tokens'
    return f"the reply was cut off: {cause}"


def _usage(request: Request, draft: Draft, streamed: int) -> Usage:
    """What the provider reported, with estimates where it did not."""
    written = message_tokens([Message(role="assistant", content=draft.content)]) if draft.content else 0
    counts = {"input": request.tokens, "output": max(written, streamed), "cached": 0} | draft.counts
    price = price_of(request.model, counts["input"])
    cost = price.of(**counts) if price and draft.cost is None else draft.cost
    return Usage(counts["input"], counts["output"], counts["cached"], cost)


def fit(prompt: Prompt, model: Model, quirks: frozenset[Quirk]) -> Request:
    if model.api == "anthropic" and not prompt.tools:
        quirks |= {Quirk.NO_TOOLS}  # It refuses old calls in a request that offers no tools.
    tools = [] if Quirk.NO_TOOLS in quirks else [definition_for(model, tool) for tool in prompt.tools]
    prompted, tools = (tools, []) if Quirk.TOOLS_IN_PROMPT in quirks else ([], tools)
    system = system_with_tools(prompt.system, prompted) if prompted else prompt.system
    image_problems: list[str] = []
    messages = prepared(prompt.messages, model, quirks, image_problems.append)
    if not messages:
        raise InputError("the prompt holds no message; give one")
    tokens = estimate_tokens(system) + message_tokens(messages) + tool_tokens(tools)
    outputs = [model.settings.max_output, prompt.max_output]
    if Quirk.SHORT_OUTPUT in quirks:
        outputs.append(SHORT_OUTPUT_TOKENS)
    if model.window:
        outputs.append(max(model.window - tokens * 5 // 4, MIN_OUTPUT_TOKENS))  # The estimate may be low.
    schema = None if Quirk.NO_SCHEMA in quirks or prompted else prompt.schema
    output = min(filter(None, outputs))
    return Request(model, quirks, system, messages, tools, schema, output, tokens, (*prompted,), (*image_problems,))


def _needless(model: Model) -> set[Quirk]:
    if model.settings.reasoning:
        return set()
    return {Quirk.NO_EFFORT, Quirk.THINKING_BUDGET, Quirk.BETWEEN_TOOLS, Quirk.ALWAYS_THINKS}


def _is_empty(answer: Answer) -> bool:
    return not (answer.cut_off or calls_of(answer.message) or text_of(answer.message).strip())


def body_of(request: Request) -> str:
    body = overlaid(dialect_of(request.model.api).body(request), effort_fields(request))
    if request.prompted_tools and request.model.api == EMBEDDED:
        from wolftools.models.embedded.engine import reply_grammar

        body["grammar"] = reply_grammar(request.prompted_tools)
    for key, value in request.model.settings.extra_body.items():
        if value is None:
            body.pop(key, None)
        else:
            body[key] = body[key] | value if isinstance(value, dict) and isinstance(body.get(key), dict) else value
    if Quirk.NO_SAMPLING in request.quirks:
        body = {key: value for key, value in body.items() if key not in SAMPLING_FIELDS}
    text = to_json(body)
    # Providers refuse half a surrogate pair, even escaped.
    return _HALF_PAIR.sub(lambda match: match[1] or "\ufffd", text) if "\\ud" in text else text


def read_into(draft: Draft, chunks: Iterable[bytes], overrun: Overrun | None = None) -> None:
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
        events = objects(noticed())
        dialect_of(draft.model.api).read(overrun.watch(events, draft) if overrun else events, draft)
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise CallFailed("broken", f"the reply is not in the {draft.model.api} format ({error!r})") from None
    if not draft.finished:
        raise CallFailed("broken", "the reply ended before it was finished")


def _open(workspace: Workspace, request: Request, control: Control) -> Generator[bytes, None, None]:
    model, body = request.model, body_of(request)
    if model.api == EMBEDDED:
        from wolftools.models.embedded import engine

        return engine.send(workspace, model, body, control, has_tools=bool(request.tools))
    if model.api == PROGRAM:
        from wolftools.models.wire import program

        return program.send(workspace, model, body, control)
    from wolftools.models.wire import ollama, transport

    if model.api == "ollama":
        ollama.check_vision(workspace, request, control)
        ollama.check_window(workspace, request, control)
    return transport.send(url_of(model), headers_of(workspace, model), body, control, model.timeout)
