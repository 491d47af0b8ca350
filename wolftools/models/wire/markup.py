"""Thinking and tool calls that a model wrote into its text, because its server did not take them out."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from wolftools.base.jsontext import Json
from wolftools.models.wire.dialect import Draft
from wolftools.records.messages import Text, ToolDefinition

THINKING = {f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "mm:think", "seed:think")} | {
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
CALLS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("tool_call", "tool_calls", "function_call", "function_calls")},
    "<minimax:tool_call>": "</minimax:tool_call>",
    "<function=": "</function>",
    "[TOOL_CALLS]": "</s>",
    "<|python_tag|>": "<|eom_id|>",
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",
}
_LONGEST_TAG = max(map(len, [*THINKING.values(), *CALLS]))
_OPENING = "|".join(map(re.escape, CALLS))
_CODE = r"(?s:```.*?(?:```|\Z))|`[^`\n]+`"
_XML_CALL = r'<function=([\w.-]+)>|<invoke name="([\w.-]+)">|\A\s*([\w.-]+)\s*(?=<arg_key>|\Z)'
_XML_ARGUMENT = (
    r'(?s)<(?:parameter=|parameter name="|arg_key>)([\w.-]+)(?:"?>|</arg_key>\s*<arg_value>)'
    r"\n?(.*?)\n?</(?:parameter|arg_value)>"
)

WrittenCall = tuple[str, Any]  # A name and its arguments. Text that is no JSON object makes a malformed call.


class Screen:
    """Passes a streamed reply on, less its opening thoughts, and holds back whatever may be a call."""

    def __init__(
        self,
        show: Callable[[str], None],
        tools: list[ToolDefinition],
        show_thought: Callable[[str], None] | None = None,
    ) -> None:
        self._show, self._tools, self._show_thought = show, tools, show_thought
        self._shown: list[str] = []
        self._held = ""
        self._thinking_until: str | None = None
        self._has_thought = self._waits_for_end = False

    def __call__(self, piece: str) -> None:
        if self._waits_for_end:
            return
        self._held += piece
        if not self._shown and not self._answer_has_begun():
            return
        ready = len(self._held)
        if self._tools and any(mark in self._held for mark in "<[{"):
            if opening := re.search(_OPENING if self._shown else rf"{_OPENING}|\A\s*\{{", self._held):
                self._waits_for_end, ready = True, opening.start()
            else:
                starts = (m.start() for m in re.finditer(r"[<\[]", self._held) if ready - m.start() < _LONGEST_TAG)
                ready = next((at for at in starts if any(tag.startswith(self._held[at:]) for tag in CALLS)), ready)
        if text := self._held[:ready]:
            self._shown.append(text)
            self._show(text)
        self._held = self._held[ready:]

    def finish(self, draft: Draft) -> None:
        """Turn the markup of a whole reply into blocks, and show the rest of what it says."""
        if not (first := next((block for block in draft.content if block["type"] == "text"), None)):
            return
        thought, first["text"] = split_thinking(first["text"])
        texts: list[Text] = [block for block in draft.content if block["type"] == "text"]
        has_calls = any(block["type"] == "tool_call" for block in draft.content)
        for block in texts if self._tools else []:
            block["text"], calls = split_calls(block["text"], self._tools)
            for name, arguments in [] if has_calls else calls:  # Some servers parse a call and leave its text too.
                draft.add_call(None, name, arguments)
        draft.content[:] = [block for block in draft.content if block["type"] != "text" or block["text"]]
        if thought:
            draft.add_reasoning({"inline": thought})
        said, shown = "".join(block["text"] for block in texts), "".join(self._shown)
        if said.startswith(shown) and said[len(shown) :].strip():
            self._show(said[len(shown) :])

    def _answer_has_begun(self) -> bool:
        while True:
            if self._thinking_until:
                thought, closed, rest = self._held.partition(self._thinking_until)
                ready = thought if closed else thought[:-_LONGEST_TAG]
                if ready and self._show_thought:
                    self._show_thought(ready)
                if not closed:
                    self._held = self._held[-_LONGEST_TAG:]
                    return False
                self._held, self._thinking_until, self._has_thought = rest, None, True
            start = self._held.lstrip()
            if opening := next((tag for tag in THINKING if start.startswith(tag)), None):
                self._held, self._thinking_until = start[len(opening) :], THINKING[opening]
                continue
            self._held = start if self._has_thought else self._held
            return not any(tag.startswith(start) for tag in THINKING)


def split_thinking(text: str) -> tuple[str, str]:
    """The thoughts that open a reply, and the answer. A tag further on is only quoted."""
    thoughts = []
    while opening := next((tag for tag in THINKING if text.lstrip().startswith(tag)), None):
        thought, _, text = text.lstrip()[len(opening) :].partition(THINKING[opening])
        thoughts.append(thought)
        text = text.lstrip()
    if not thoughts and "</think>" in text:  # Some templates put the opening tag in the prompt.
        closing = re.search(r"\A\s*</think>|(?m:^</think>$)|</think>\n\n", text)
        if closing and "<think>" not in (before := text[: closing.start()]) and before.count("```") % 2 == 0:
            return before.strip(), text[closing.end() :].lstrip()
    return "\n".join(thoughts).strip(), text


def split_calls(text: str, tools: list[ToolDefinition]) -> tuple[str, list[WrittenCall]]:
    """What a reply says, and the calls written in it. Markup in code, or in the middle of a sentence, is quoted."""
    if text.lstrip().startswith("{") and (bare := _bare_call(text, tools)):
        return "", [bare]
    if not any(tag in text for tag in CALLS):
        return text, []
    said, calls, kept_from, at = [], [], 0, 0
    pattern = re.compile(f"{_CODE}|({_OPENING})")
    while found := pattern.search(text, at):
        at = found.end()
        if not (opening := found[1]):
            continue
        inner, closing, rest = text[found.start() if opening == "<function=" else at :].partition(CALLS[opening])
        opens_line = not text[kept_from : found.start()].rpartition("\n")[2].strip()
        ends_reply = not rest.strip() or rest.lstrip().startswith(opening)
        written = _calls_in(inner + closing * (opening == "<function="), tools)
        if not written and opens_line and ends_reply and (closing or not re.match(r"\s+\w+\s+\w", inner)):
            named = (tool["name"] for tool in tools if tool["name"] in inner)
            written = [(next(named, "unnamed"), f"{opening}{inner}")]
        if written and (opens_line or ends_reply):
            said.append(text[kept_from : found.start()])
            calls += written
            kept_from = len(text) - len(rest)
        if closing or written:
            at = len(text) - len(rest)
    return ("".join([*said, text[kept_from:]]).rstrip(), calls) if calls else (text, [])


def _bare_call(text: str, tools: list[ToolDefinition]) -> WrittenCall | None:
    """A reply that is nothing but the JSON of a call to a tool on offer."""
    value = _json(text)
    if isinstance(value, dict) and value.keys() - {"type"} in ({"name", "arguments"}, {"name", "parameters"}):
        arguments = value.get("arguments", value.get("parameters"))
        is_definition = isinstance(arguments, dict) and "properties" in arguments
        return _call_of(value) if not is_definition and any(value["name"] == t["name"] for t in tools) else None
    return None


def _calls_in(markup: str, tools: list[ToolDefinition]) -> list[WrittenCall]:
    value = _json(markup)
    if isinstance(value, dict | list):
        calls = [_call_of(item) for item in (value if isinstance(value, list) else [value])]
        return [call for call in calls if call] if all(calls) else []
    if named := re.match(r'\s*\[?\s*\{\s*["\']name["\']\s*:\s*["\']([\w.-]+)', markup):
        return [(named[1], markup)]
    return list(_xml_calls(markup, {tool["name"]: tool["parameters"] for tool in tools if "parameters" in tool}))


def _call_of(item: Any) -> WrittenCall | None:
    item = item["function"] if isinstance(item, dict) and isinstance(item.get("function"), dict) else item
    if not isinstance(item, dict) or not isinstance(item.get("name"), str):
        return None
    return item["name"], next((item[key] for key in ("arguments", "parameters", "args", "input") if key in item), {})


def _xml_calls(markup: str, schemas: dict[str, Json]) -> Iterator[WrittenCall]:
    """The forms of Qwen3-Coder, MiniMax and GLM, in which only the schema tells a number from its digits."""
    starts = list(re.finditer(_XML_CALL, markup))
    for start, end in zip(starts, [*(each.start() for each in starts[1:]), len(markup)], strict=False):
        name, body = start[start.lastindex or 0], markup[start.end() : end]
        if start[3] and not body and name not in schemas:
            continue
        if re.sub(rf"{_XML_ARGUMENT}|</function>|</invoke>", "", body).strip():  # JSON, or cut off.
            yield name, body.strip().removesuffix("</function>")
            continue
        declared, arguments = schemas.get(name, {}).get("properties") or {}, {}
        for key, text in re.findall(_XML_ARGUMENT, body):
            kind = declared[key].get("type", "string") if isinstance(declared.get(key), dict) else "string"
            arguments[key] = text if "string" in kind or _json(text) is None else _json(text)
        yield name, arguments


def _json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
