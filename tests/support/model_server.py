"""A scripted model provider on a loopback port, speaking all four dialects.

    with ModelServer() as server:
        server.script(Reply(calls=[call("shell_exec", command="ls")]), "Two files.")

A step is a text, a Reply, a Failure, a Raw stream, or a function from the request's body to a step.
A request that the real provider would refuse gets a 400, and fails the `with` block. provider_rules.py adds the
rules of particular providers.
"""

import json
import re
import socket
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from support.provider_rules import moved_thinking, over_a_minutes_tokens, refusal

APIS = ("openai", "openai-responses", "anthropic", "ollama")
_API_BY_PATH = {
    "/chat/completions": "openai",
    "/responses": "openai-responses",
    "/messages": "anthropic",
    "/api/chat": "ollama",
}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass
class Call:
    name: str
    arguments: dict | str  # A string is sent as it is, so it may be broken JSON.
    id: str | None = None

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


def call(name, /, **arguments):
    return Call(name, arguments)


@dataclass
class Reply:
    text: str | list[str] = ""  # A list fixes the pieces that are streamed.
    calls: list[Call] = field(default_factory=list)
    reasoning: str | None = None
    finish: str | None = None  # "stop", "length", or the dialect's own word.
    hold: threading.Event | None = None  # Send the first piece of text, then wait for this.
    cut: bool = False  # End the stream before its closing events.
    usage: tuple[int, int, int] | None = None  # Input, output, cached. By default, four bytes a token.
    cost: float | None = None  # As OpenRouter reports it.
    same_index: bool = False  # Number every call 0, as some OpenAI-compatible servers do.

    @property
    def pieces(self):
        if isinstance(self.text, list):
            return self.text
        return _halves(self.text)


@dataclass
class Failure:
    status: int
    body: dict | list | str = "failed"  # A string becomes the message of the dialect's error object.
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A response body sent chunk by chunk. An Event among the chunks is waited for."""

    chunks: list
    status: int = 200
    content_type: str = "text/event-stream"


def stall():
    """A stream that opens and then stays silent until the server closes."""
    return Raw([threading.Event()])


def sse(data):
    name = f"event: {data['type']}\n" if isinstance(data, dict) and "type" in data else ""
    return f"{name}data: {data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)}\n\n"


def _halves(text):
    return [piece for piece in (text[: (len(text) + 1) // 2], text[(len(text) + 1) // 2 :]) if piece]


def _text_chunks(reply, chunk_for):
    chunks = [chunk_for(piece) for piece in reply.pieces]
    if reply.hold:
        chunks.insert(1, reply.hold)
    return chunks


# Each renderer gives the chunks of the content, then the chunks that close the stream.


def _openai_usage(reply):
    usage = {
        "prompt_tokens": reply.usage[0],
        "completion_tokens": reply.usage[1],
        "total_tokens": reply.usage[0] + reply.usage[1],
        "prompt_tokens_details": {"cached_tokens": reply.usage[2]},
    }
    return usage if reply.cost is None else usage | {"cost": reply.cost}


def _render_openai(reply, model):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}

    def chunk(finish=None, **delta):
        return sse(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    chunks = [": keep-alive\n\n", chunk(role="assistant")]
    if reply.reasoning is not None:
        chunks.append(chunk(reasoning_content=reply.reasoning))
    chunks += _text_chunks(reply, lambda piece: chunk(content=piece))
    for number, made in enumerate(reply.calls):
        index = 0 if reply.same_index else number
        opening = {"index": index, "id": made.id, "type": "function", "function": {"name": made.name, "arguments": ""}}
        chunks.append(chunk(tool_calls=[opening]))
        chunks += [chunk(tool_calls=[{"index": index, "function": {"arguments": p}}]) for p in _halves(made.text)]
    finish = reply.finish or ("tool_calls" if reply.calls else "stop")
    return chunks, [chunk(finish), sse(head | {"choices": [], "usage": _openai_usage(reply)}), sse("[DONE]")]


def _render_responses(reply, model):
    def done(**item):
        return sse({"type": "response.output_item.done", "item": item})

    chunks = [sse({"type": "response.created", "response": {"model": model}})]
    if reply.reasoning is not None:
        chunks.append(done(type="reasoning", id="rs_1", summary=[], encrypted_content=reply.reasoning))
    chunks += _text_chunks(reply, lambda piece: sse({"type": "response.output_text.delta", "delta": piece}))
    if reply.pieces:
        content = [{"type": "output_text", "text": "".join(reply.pieces), "annotations": []}]
        chunks.append(done(type="message", id="msg_1", role="assistant", phase="final_answer", content=content))
    chunks += [
        done(type="function_call", id=f"fc_{made.id}", call_id=made.id, name=made.name, arguments=made.text)
        for made in reply.calls
    ]
    usage = {
        "input_tokens": reply.usage[0],
        "output_tokens": reply.usage[1],
        "input_tokens_details": {"cached_tokens": reply.usage[2]},
    }
    if reply.finish == "length":
        response = {"usage": usage, "incomplete_details": {"reason": "max_output_tokens"}}
        return chunks, [sse({"type": "response.incomplete", "response": response})]
    return chunks, [sse({"type": "response.completed", "response": {"usage": usage}})]


def _render_anthropic(reply, model):
    usage = {"input_tokens": reply.usage[0] - reply.usage[2], "cache_read_input_tokens": reply.usage[2]}
    opening = {"type": "message_start", "message": {"model": model, "usage": usage | {"output_tokens": 1}}}
    chunks, numbers = [sse(opening), sse({"type": "ping"})], count()

    def block(start, deltas):
        index = next(numbers)
        chunks.append(sse({"type": "content_block_start", "index": index, "content_block": start}))
        for delta in deltas:
            is_wait = isinstance(delta, threading.Event)
            chunks.append(delta if is_wait else sse({"type": "content_block_delta", "index": index, "delta": delta}))
        chunks.append(sse({"type": "content_block_stop", "index": index}))

    if reply.reasoning is not None:
        thought = {"type": "thinking_delta", "thinking": reply.reasoning}
        block({"type": "thinking", "thinking": ""}, [thought, {"type": "signature_delta", "signature": f"by-{model}"}])
    if reply.pieces or reply.hold:
        block({"type": "text", "text": ""}, _text_chunks(reply, lambda piece: {"type": "text_delta", "text": piece}))
    for made in reply.calls:
        pieces = [] if made.arguments == {} else _halves(made.text)
        start = {"type": "tool_use", "id": made.id, "name": made.name, "input": {}}
        block(start, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces])
    usual = "tool_use" if reply.calls else "end_turn"
    reason = {None: usual, "stop": "end_turn", "length": "max_tokens"}.get(reply.finish, reply.finish)
    ending = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": reply.usage[1]}}
    return chunks, [sse(ending), sse({"type": "message_stop"})]


def _render_ollama(reply, model):
    def line(done=False, extra=None, **message):
        message = {"role": "assistant", "content": ""} | message
        return json.dumps({"model": model, "message": message, "done": done} | (extra or {}), ensure_ascii=False) + "\n"

    chunks = [] if reply.reasoning is None else [line(thinking=reply.reasoning)]
    chunks += _text_chunks(reply, lambda piece: line(content=piece))
    chunks += [line(tool_calls=[{"function": {"name": c.name, "arguments": c.arguments}}]) for c in reply.calls]
    ending = {"done_reason": reply.finish or "stop", "prompt_eval_count": reply.usage[0], "eval_count": reply.usage[1]}
    if reply.usage[2]:
        ending["prompt_eval_cached_count"] = reply.usage[2]
    return chunks, [line(True, ending)]


_RENDERERS = dict(zip(APIS, (_render_openai, _render_responses, _render_anthropic, _render_ollama), strict=True))


def render(api, reply, model="test"):
    """The chunks in which `api` streams a reply. The reply needs its usage and its calls' ids."""
    content, ending = _RENDERERS[api](reply, model)
    return content if reply.cut else content + ending


def _whole_completion(reply, model):
    message = {"role": "assistant", "content": "".join(reply.pieces)}
    if reply.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.text}} for c in reply.calls
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": model}
    return head | {"choices": [choice], "usage": _openai_usage(reply)}


# Each checker yields what the real provider would object to.


def _check_pairs(steps):
    """`steps` holds ("calls", ids), ("result", id) and ("other", None), in the order sent."""
    waiting, seen = [], set()
    for kind, value in [*steps, ("other", None)]:
        if kind == "result":
            if value in waiting:
                waiting.remove(value)
            else:
                yield f"the result {value!r} answers no open call"
            continue
        if waiting:
            yield f"the calls {waiting} have no result right after them"
        waiting = list(value or [])
        for call_id in waiting:
            if call_id in seen or not _NAME.fullmatch(call_id or ""):
                yield f"the call id {call_id!r} is repeated or not valid"
            seen.add(call_id)


def _check_tools(tools, schema_key):
    names = [tool.get("name", "") for tool in tools]
    if len(set(names)) < len(names) or not all(map(_NAME.fullmatch, names)):
        yield f"tool names are repeated or not valid: {names}"
    if not all(tool.get(schema_key, {}).get("type") == "object" for tool in tools):
        yield "a tool's parameters are not an object schema"


def _check_chat(body, api, reasoning_is_own):
    reasoning_field = "thinking" if api == "ollama" else "reasoning_content"
    known = {"role", "content", "tool_calls", "tool_call_id", reasoning_field}
    known |= {"images", "tool_name"} if api == "ollama" else {"reasoning_details"}
    steps = []
    for message in body["messages"]:
        calls = message.get("tool_calls") or []
        if unknown := set(message) - known:
            yield f"unknown message fields {sorted(unknown)}"
        if message.get(reasoning_field) and not reasoning_is_own(message[reasoning_field]):
            yield "reasoning from another model"
        if message.get("content") is None and not calls:
            yield "a message has neither content nor calls"
        if (api == "ollama" or message["role"] == "tool") and not isinstance(message.get("content"), str):
            yield "content must be a string"
        if not all(isinstance(c["function"]["arguments"], dict if api == "ollama" else str) for c in calls):
            yield "a call's arguments are of the wrong type"
        is_result = message["role"] == "tool"
        steps.append(("result", message.get("tool_call_id")) if is_result else ("calls", [c.get("id") for c in calls]))
    if body.get("tools") == [] and api == "openai":
        yield "tools is an empty list"
    yield from _check_pairs(steps)
    yield from _check_tools([tool["function"] for tool in body.get("tools") or []], "parameters")


def _check_responses(body, api, reasoning_is_own):
    steps = []
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "function_call":
            if not steps or steps[-1][0] != "calls":
                steps.append(("calls", []))
            steps[-1][1].append(item["call_id"])
        elif kind == "function_call_output":
            steps.append(("result", item["call_id"]))
        else:
            steps.append(("other", None))
        if kind == "reasoning" and not reasoning_is_own(item.get("encrypted_content")):
            yield "reasoning from another model"
        if item.get("role") == "assistant" and "type" not in item:
            yield "llama-server cannot determine the type of an assistant's item"
        if kind == "message" and isinstance(item["content"], list):
            prefix = "output_" if item["role"] == "assistant" else "input_"
            if not all(part["type"].startswith(prefix) for part in item["content"]):
                yield f"the parts of a message from the {item['role']} must be {prefix}*"
    yield from _check_pairs(steps)
    yield from _check_tools(body.get("tools", []), "parameters")


def _check_anthropic_block(block, body, reasoning_is_own):
    if block["type"] not in ("text", "image", "tool_use", "tool_result", "thinking", "redacted_thinking"):
        yield f"unknown block type {block['type']}"
    if block["type"] == "text" and not block["text"].strip():
        yield "an empty text block"
    if block["type"] == "tool_result" and block.get("is_error") and not block.get("content"):
        yield "an error result with no content"
    if block["type"] in ("tool_use", "tool_result") and not body.get("tools"):
        yield "tool blocks in a request that defines no tools"
    if block["type"] == "thinking" and not (reasoning_is_own(block["thinking"]) and block.get("signature")):
        yield "thinking from another model, or without its signature"
    if block["type"] == "thinking" and "cache_control" in block:
        yield "cache_control on a thinking block"


def _check_anthropic(body, api, reasoning_is_own):
    roles = [message["role"] for message in body["messages"]]
    if not body.get("max_tokens"):
        yield "max_tokens is required"
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        yield f"roles must alternate, from user to user: {roles}"
    if json.dumps(body).count('"cache_control": {') > 4:
        yield "more than four cache_control markers"
    steps = []
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not blocks:
            yield "a message with no content"
        for block in blocks:
            yield from _check_anthropic_block(block, body, reasoning_is_own)
        if message["role"] == "assistant":
            steps.append(("calls", [b["id"] for b in blocks if b["type"] == "tool_use"]))
        else:
            steps += [("result", b["tool_use_id"]) if b["type"] == "tool_result" else ("other", None) for b in blocks]
    yield from _check_pairs(steps)
    yield from _check_tools(body.get("tools", []), "input_schema")


_CHECKERS = dict(zip(APIS, (_check_chat, _check_responses, _check_anthropic, _check_chat), strict=True))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.owner.connections.append(self.connection)
        with suppress(OSError):  # Clients hang up when they are stopped or killed.
            super().handle()

    def do_GET(self):
        names = self.server.owner.ollama_models
        if (
            failure := self.server.owner.key_failure
            if self.path.endswith("/key")
            else self.server.owner.listing_failure
        ):
            self._send_json(failure.status, failure.body, failure.headers)
        elif self.path == "/api/tags":
            self._send_json(200, {"models": [{"name": name, "model": name} for name in names]})
        elif self.path.partition("?")[0].endswith("/models") and self.server.owner.listed_models:
            self._send_json(200, {"data": [{"id": name} for name in self.server.owner.listed_models]})
        else:
            self._send_json(404, {"error": f"no such path: {self.path}"})

    def do_POST(self):
        owner = self.server.owner
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api = next((api for path, api in _API_BY_PATH.items() if self.path.partition("?")[0].endswith(path)), None)
        if self.path == "/api/show" and "model" in json.loads(raw):
            return self._send_json(200, owner.describe(json.loads(raw)["model"]))
        if self.path.endswith(("/embeddings", "/api/embed")):
            step = owner.embed(self.path, json.loads(raw)["input"])
        elif api:
            step = owner.answer(api, raw, {name.lower(): value for name, value in self.headers.items()})
        else:
            step = Failure(404, f"no such path: {self.path}")
        if isinstance(step, Raw):
            return self._send_stream(step)
        body = step.body
        if isinstance(body, str):
            body = {"error": body} if api == "ollama" else {"type": "error", "error": {"message": body}}
        return self._send_json(step.status, body, step.headers)

    def _send_json(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(data)} | (headers or {})
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def _send_stream(self, raw):
        self.send_response(raw.status)
        self.send_header("Content-Type", raw.content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in raw.chunks:
            if isinstance(chunk, threading.Event):
                while not chunk.wait(0.02):
                    if self.server.owner.closing.is_set():
                        raise ConnectionAbortedError
            elif data := chunk if isinstance(chunk, bytes) else chunk.encode("utf-8", "backslashreplace"):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


class ModelServer:
    def __init__(self, port=0):
        self.default = "ok"
        self.requests, self.raw_requests, self.headers, self.violations = [], [], [], []
        self.connections = []
        self.ollama_models = {"test": ["completion", "tools", "vision"]}  # Each with its capabilities.
        self.ollama_context_length = 131072
        self.listed_models = []
        self.listing_failure = self.key_failure = None
        self.tokens_per_minute = None
        self._asked_by_thought = {}
        self.closing = threading.Event()
        self._steps = deque()
        self._reasoning_makers = {}
        self._call_numbers = count(1)
        self._lock = threading.Lock()
        self._listener = _Listener(("127.0.0.1", port), _Handler)
        self._listener.owner = self
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._listener.shutdown()
        self._listener.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        assert not self.violations, f"a real provider would have refused: {self.violations}"

    def provider(self, api, **extra):
        """An entry for `providers` in the config."""
        return {"api": api, "base_url": self.url + ("/v1" if api.startswith("openai") else "")} | extra

    def script(self, *steps):
        self._steps.extend(steps)

    def describe(self, model):
        return {
            "capabilities": self.ollama_models.get(model, ["completion", "tools", "vision"]),
            "model_info": {"general.architecture": "llama", "llama.context_length": self.ollama_context_length},
        }

    def embed(self, path, texts):
        """A text's vector is its length and 1, unless a Failure or a Raw step is next."""
        if self._steps and isinstance(self._steps[0], Failure | Raw):
            return self._steps.popleft()
        vectors = [[len(text), 1] for text in texts]
        listed = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        return Raw([json.dumps({"embeddings": vectors} if path == "/api/embed" else {"data": listed[::-1]})])

    def answer(self, api, raw, headers):
        body = json.loads(raw)
        with self._lock:
            self.raw_requests.append(raw)
            self.headers.append(headers)
            self.requests.append(body)
            if problems := list(self._problems(api, body)):
                self.violations += [f"{api}: {problem}" for problem in problems]
                return Failure(400, "; ".join(problems))
            if complaint := refusal(api, body):
                return Failure(400, complaint)
            if api == "anthropic" and (complaint := moved_thinking(body, self._asked_by_thought)):
                return Failure(400, complaint)
            if self.tokens_per_minute and (error := over_a_minutes_tokens(body, self.tokens_per_minute)):
                return Failure(413, error)
            step = self._steps.popleft() if self._steps else self.default
        while callable(step):
            step = step(body)
        step = Reply(step) if isinstance(step, str) else step
        return self._as_stream(api, step, body, len(raw)) if isinstance(step, Reply) else step

    def _problems(self, api, body):
        def reasoning_is_own(text):
            # Reasoning that this server never made came from a test's own session file.
            return (api, body["model"]) in self._reasoning_makers.get(text, {(api, body["model"])})

        if re.search("[\ud800-\udfff]", json.dumps(body, ensure_ascii=False)):
            yield "half a surrogate pair"
        if not body.get("model") or not body.get("input" if api == "openai-responses" else "messages"):
            yield "no model or no messages"
        else:
            yield from _CHECKERS[api](body, api, reasoning_is_own)

    def _as_stream(self, api, reply, body, request_bytes):
        calls = [Call(c.name, c.arguments, c.id or f"call_{next(self._call_numbers)}") for c in reply.calls]
        written = "".join([*reply.pieces, *(c.text for c in calls)])
        usage = reply.usage or (request_bytes // 4, len(written) // 4 + 1, 0)
        reply = Reply(**vars(reply) | {"calls": calls, "usage": usage})
        if reply.reasoning is not None:
            self._reasoning_makers.setdefault(reply.reasoning, set()).add((api, body["model"]))
            self._asked_by_thought.setdefault(reply.reasoning, []).append(body)
        if api == "openai" and not body.get("stream"):
            return Raw([json.dumps(_whole_completion(reply, body["model"]))], content_type="application/json")
        content_type = "application/x-ndjson" if api == "ollama" else "text/event-stream"
        return Raw(render(api, reply, body["model"]), content_type=content_type)
