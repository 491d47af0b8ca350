"""What stands in a prompt for the parts that have left it. `history_read` follows a pointer into the session's log."""

import re
from collections.abc import Iterable
from zlib import crc32

from wolftools.base.jsontext import to_json
from wolftools.base.text import escape_sections, estimate_tokens, one_line
from wolftools.records.messages import Block, Message, Text, ToolCall, blocks, calls_of

READER = "history_read"
LINE_CHARS = 70
MAX_NAMES = 20

_HOW = (
    f'Parts of this conversation have left the prompt. call_tool {READER} {{"ref": REF}} reads one back, '
    "and without a ref lists them all. The latest, by ref:"
)


def ref_of(call: ToolCall) -> str:
    """Not the call's id, which some providers use again once it has left the prompt."""
    return call.get("ref") or f"{crc32(to_json([call['id'], call['name'], call['arguments']]).encode()):08x}"


def pointer_to(call: ToolCall) -> str:
    arguments = " ".join(str(value)[:LINE_CHARS] for value in call["arguments"].values())
    return f"{ref_of(call)} {one_line(call['name'] + ' ' + arguments, LINE_CHARS)}"


def how_to_read(ref: str) -> str:
    return f'call_tool {READER} {{"ref": "{ref}"}} reads it back'


def tool_names(succeeded: Iterable[str]) -> list[str]:
    """What may be told of calls made under outside text. Only a real tool succeeds, so no model made these up."""
    return sorted({name for name in succeeded if re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII)})[:MAX_NAMES]


def summary_block(summary: str) -> Text:
    text = f"<history>\nA summary of the conversation so far:\n{escape_sections(summary)}\n</history>"
    return Text(type="text", text=text, part="summary")


def is_stand_in(message: Message) -> bool:
    return any(block.get("part") in ("summary", "pointers") for block in blocks(message))


def stand_in(leaving: Iterable[Message], pointer_tokens: int, summary: str = "") -> Message:
    """A summary and the newest pointers. Without a new summary, any that was among the messages stays."""
    summaries: list[Block] = []
    lines: list[str] = []
    for message in leaving:
        lines += map(pointer_to, calls_of(message))
        for block in blocks(message):
            if block.get("part") == "summary":
                summaries.append(block)
            elif block["type"] == "text" and block.get("part") == "pointers":
                lines += block["text"].split("\n")[1:]
    newest: list[str] = []
    for line in dict.fromkeys(reversed(lines)):
        pointer_tokens -= estimate_tokens(line)
        if pointer_tokens < 0:
            break
        newest.append(line)
    pointers = Text(type="text", text="\n".join([_HOW, *reversed(newest)]), part="pointers")
    return Message(role="user", content=[*([summary_block(summary)] if summary else summaries), pointers])
