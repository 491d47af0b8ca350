"""Taint: a prompt that holds text from outside may have misled the model, so less is done unasked.

This is the whole policy: what taints a turn, what a tainted turn may do, whose words are the owner's, and the advice.
A source is a few words that say where the text came from, so that a question which it causes can name it.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from wolftools.base.jsontext import Json, to_json
from wolftools.base.text import one_line
from wolftools.records.messages import Message, ToolCall, blocks, calls_of, results_of
from wolftools.sessions.pointers import READER
from wolftools.tools.caller import Caller

if TYPE_CHECKING:
    from wolftools.records.stages import ContextRecord, Fragment, Request
    from wolftools.sessions.history import Turn

RULE = "tainted"  # Of each concern that the gate has because of taint.
NAME_CHARS = 80
RECALLED = "memory, at "  # Opens the name of a source that was recalled.
IN_EVERY_PROMPT = f"{RECALLED}a line of every prompt"
IN_SESSION = "an earlier message of this session"
STEERED = "a message that was sent to the running turn"

# The effects that a tainted turn must ask for, each with its risk.
RISKS = {
    "identity": "changes what every prompt contains",
    "agenda": "changes the schedule",
    "send": "sends data out",
    "mail": "sends mail in your name",
}

_ADDRESS = re.compile(r"""https?://[^\s"'<>()\\]+""")

# The tools that keep words for later, each with the argument that holds them.
_STORED_WORDS = {"memory_save": "fact", "memory_update": "new", "reminder_add": "text", "todo_add": "text"}

_SENTENCE_END = r"(?<=[.!?])(?<!\b(?:Dr|Mr|Ms|St)\.)(?<!\b(?:Mrs|e\.g|i\.e)\.)\s+|(?<![:,])\n"
_IN_QUOTATION_MARKS = r'("[^"]*"|„[^„“”]*[“”]|“[^“”]*”|«[^«»]*»)'
# Not tied to the start of a line, since an episode holds a message on one.
_FORWARDING = (
    r"(?i)-- ?(?:forwarded|original) message|begin forwarded message"
    r"|\b(?:from|von|de) ?:[^\n]{0,80}(?:@|\s(?:sent|date|to|subject):)"
)

# What may open a sentence and leave its meaning as it is. None of it can negate or set a condition.
_LASTING = r"from now on|from here on|going forward|in (?:the )?future"
_TIME_WORD = (
    r"at|on|in|by|an?|this|next|every|today|tonight|tomorrow|morning|afternoon|evening|noon|[ap]m"
    r"|\d[\d:.t-]*(?:[ap]\.?m\.?|st|nd|rd|th|[hmds]|mins?|hrs?)?"
    r"|(?:minute|hour|day|week)s?|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
)
_LEAD_IN = (
    rf"{_LASTING}|please|also|and|oh|ok|okay|thanks|by the way|btw|for the record|keep in mind(?: that)?"
    rf"|remember(?: that| to)?|note(?: that)?|remind me(?: (?:{_TIME_WORD}))* (?:to|that)|(?:add a )?to-?do"
)

_MY_LIST = r"(?:my|the) (?:to[- ]?do list|to-?dos|list)"
_LISTING = rf"(?:(?:add|put) (?:to|on) {_MY_LIST}|to[- ]?dos?):? (.+)|(?:add|put) (.+) (?:to|on) {_MY_LIST}"
# With one of these in a list, a part of it may not mean what it does alone.
_QUALIFIES = (
    r"\b(?:no|not|never|nor|neither|cannot|dont|without|except|but|or|instead|rather|avoid|stop|refuse|only"
    r"|if|unless|until|when|once|after|before|provided|whether|says?|said|asks|wants)\b|n['’]t\b|[\"“‘«`:?(]|(?<!\w)'"
)


def is_owners(request: "Request") -> bool:
    """Whether the message is the owner's own words. Any other taints its turn."""
    return not (request.guest or request.outside)


def starts_tainted(context: "ContextRecord") -> bool:
    return context.tainted or not is_owners(context) or any(item.get("outside") for item in context.memory)


def from_call(call: ToolCall) -> str:
    named = (value for key, value in call["arguments"].items() if key in ("url", "path", "ref", "command"))
    return " on ".join([call["name"], *(_brief(value) for value in named if isinstance(value, str))][:2])


def from_history(turns: Iterable["Turn"]) -> str:
    return next((turn.taint_source for turn in turns if turn.outside and turn.taint_source), IN_SESSION)


def from_memory(fragments: Iterable["Fragment"]) -> str:
    for fragment in fragments:
        if fragment.get("outside"):
            place = f"{Path(str(fragment.get('source') or 'a fragment')).name}:{fragment.get('line') or 1}"
            return RECALLED + _brief(place)
    return ""


def from_attachments(attachments: Iterable[Json]) -> str:
    return next((f"the attachment {_brief(str(file.get('name')))}" for file in attachments if file.get("outside")), "")


def without_own_reports(command: str) -> str:
    """A command's text, less the names of our own commands that print only settings, counts and help."""
    reports = r"wolf[- ](?:usage|project list|(?:service|warm) status|config get)|wolf(?:-\w+)? --(?:help|version)"
    return re.sub(rf"(?<![\w.-])(?:{reports})(?![\w./-])", "", command)


def is_tainted(caller: Caller) -> bool:
    return caller.tainted or caller.guest


def reason(risk: str) -> str:
    """Why the gate asks, given what the call does."""
    return f"{risk}, and this turn has read text from outside"


def advice(caller: Caller) -> str:
    if caller.guest:
        return "That text is a guest's, whose every turn counts as outside text"
    way_out = "To go on without it, start afresh with /new or wolf --new"
    if caller.taint_source.startswith(RECALLED):  # It would be recalled again.
        way_out = "To go on without it, use wolf --new --budget 0, or remove it with wolf-memory forget"
    return f"It came from {caller.taint_source or 'the request, which is marked as outside text'}. {way_out}"


def may_fetch(url: str, caller: Caller) -> bool:
    """An address that the model made up could carry data out."""
    return not is_tainted(caller) or stands_whole(url, caller.prompt_text)


def stands_whole(url: str, text: str) -> bool:
    """Whether the text has this URL, rather than a longer one that starts with it."""
    return bool(re.search(re.escape(url) + r"""[.,;:!?)\]}*_]*(?:[\s<>"'`。，、）]|\Z)""", text))


def given_text(system: str, messages: list[Message], before_taint: set[str], local_tools: set[str]) -> str:
    """The text that the model was given, as opposed to what it wrote.

    A tainted turn may fetch an address that stands whole in its prompt, so a misled model must not be able to put one
    there, with a secret in it, by having a tool echo it. `before_taint` holds the ids of the calls made while nothing
    could have misled it.
    """
    arguments: dict[str, Json] = {}
    parts = [system]
    for message in messages:
        arguments |= {call["id"]: call["arguments"] for call in calls_of(message)}
        if message["role"] == "user":
            texts = [block for block in blocks(message) if block["type"] == "text"]
            parts += [block["text"] for block in texts if block.get("part") not in ("summary", "pointers")]
        for result in results_of(message):
            if result["name"] == READER:  # It repeats the model's own words.
                continue
            if result["id"] in before_taint:
                parts.append(result["output"])
            elif result["outcome"] == "success" and result["name"] not in local_tools:
                parts.append(_without_echo(result["output"], arguments.get(result["id"], {})))
    return "\n".join(parts)


def _without_echo(output: str, arguments: Json) -> str:
    """A search service may repeat its query, and so any address that the model put there."""
    written = set(_ADDRESS.findall(to_json(arguments)))
    return _ADDRESS.sub(lambda address: "" if address[0].rstrip(".,:;") in written else address[0], output)


def has_new_address(arguments: Json, caller: Caller) -> bool:
    """Stored words come back in a later prompt, where an address that the model made up could be fetched."""
    words = (word for value in arguments.values() for word in str(value).split() if "://" in word)
    addresses = (word.lstrip("(<[\"'").rstrip(".,;:!?)>]\"'") for word in words)
    return not all(stands_whole(address, caller.prompt_text) for address in addresses)


def saves_owners_words(call: ToolCall, request: "Request") -> bool:
    """They are not outside text, whatever else the turn has read. The model may add no more than labels and times."""
    others = {name: value for name, value in call["arguments"].items() if name not in ("when", "due")}
    if call["name"] not in _STORED_WORDS or not is_owners(request) or request.piped:
        return False
    if others.get("replaces") or others.get("old") or others.get("file") == "soul":
        return False
    text = str(others.pop(_STORED_WORDS[call["name"]], ""))
    only_labels = all(re.fullmatch(r"[^\W_]{0,20}", str(value or "")) for value in others.values())
    is_listed = call["name"] == "todo_add" and is_listed_item(text, request.message)
    return only_labels and (is_listed or is_owners_sentence(text, request.message))


def is_listed_item(text: str, message: str) -> bool:
    """Whether the owner asked for just this to go on their list, as in "add to my list: this, and that"."""
    if not _gist(text):
        return False
    parting = r"(?:[,;] and |[,;] | and )"
    item = rf"(?:^|{parting}){re.escape(_gist(text))}(?:$|{parting})"
    for sentence in own_sentences(message):
        words = " ".join(sentence.casefold().split()).rstrip(".!")
        if asked := re.fullmatch(rf"(?:(?:please|also|and),? )*(?:{_LISTING})", words):
            listed = asked[1] or asked[2]
            if not re.search(_QUALIFIES, listed) and re.search(item, listed):
                return True
    return False


def is_owners_sentence(text: str, message: str) -> bool:
    """Whether the owner said just this. A part of a sentence will not do, since it may have followed a "never"."""
    return bool(_gist(text)) and _gist(text) in map(_gist, [_unquoted(message), *own_sentences(message)])


def own_sentences(message: str) -> list[str]:
    """A line that follows a colon or a comma goes on with its sentence, as does what is in quotation marks."""
    sentences, text = [""], _unquoted(message)
    for number, piece in enumerate(re.split(_IN_QUOTATION_MARKS, text)):
        first, *others = [piece] if number % 2 else re.split(_SENTENCE_END, piece)
        sentences[-1] += first
        sentences += others
    return sentences


def _unquoted(message: str) -> str:
    """Less what is quoted with `>` or fenced, and all from the start of a pasted or forwarded message."""
    unfenced = re.sub(r"(?s:```.*?(?:```|\Z))|(?m:^[ \t]*>.*)", "", message)
    return re.split(_FORWARDING, unfenced, maxsplit=1)[0]


def _gist(sentence: str) -> str:
    words = " ".join(sentence.casefold().split()).rstrip(".!")
    return re.sub(rf",? (?:{_LASTING}|please)$", "", re.sub(rf"^(?:(?:{_LEAD_IN})[,:]? )*", "", words))


def _brief(text: str) -> str:
    """The model reads this too, and a tainted turn may fetch a whole address that stands in its prompt."""
    return one_line(re.sub(r"\w+://(?:[^/\s]*@)?([^/?#\s]*)\S*", r"\1", text[:1000]), NAME_CHARS)
