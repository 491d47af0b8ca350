"""What a server will not accept, learnt from its own complaints."""

import re
import time
from enum import StrEnum, auto

from wolftools.models.calls import CallFailed
from wolftools.models.providers import Model

REMEMBER_SECONDS = 600  # A server may be restarted with other options.
SHORT_OUTPUT_TOKENS = 2048
SAMPLING_FIELDS = ("temperature", "top_p", "top_k")


class Quirk(StrEnum):
    NO_TOOLS = auto()
    NO_IMAGES = auto()
    NO_SCHEMA = auto()
    NO_STREAM_OPTIONS = auto()
    NO_REASONING = auto()
    NO_REASONING_EFFORT = auto()
    ALWAYS_REASONING = auto()
    MAX_COMPLETION_TOKENS = auto()
    SHORT_OUTPUT = auto()
    SIGN_CALLS = auto()
    TOOLS_IN_PROMPT = auto()
    SHORT_IDS = auto()
    STRICT_TURNS = auto()
    THINKING_BUDGET = auto()
    NO_EFFORT = auto()
    BETWEEN_TOOLS = auto()
    ALWAYS_THINKS = auto()
    NO_SAMPLING = auto()


_UNSUPPORTED = r"(?:not?|n't) (?:\w+ )?(?:support|allow|enabl)|unsupported|unrecognized|unknown (?:field|param|variant)"
# One bad image says nothing of the model.
_BAD_IMAGE = r"image.format|unsupported image\b|media.type|dimension|pixel|too large|exceeds"
_NO_IMAGES = (
    rf"^(?!.*(?:{_BAD_IMAGE}))(?=.*(?:image|vision|multi-?modal))(?=.*(?:{_UNSUPPORTED}|only supported|that support))"
)
# One tool's bad schema is no reason to do without them all.
_NO_TOOLS = rf"^(?!.*schema)(?=.*(?:tool|function.call))(?=.*(?:{_UNSUPPORTED}|requires --|that support))"
_NO_EFFORT = rf"effort|enable_thinking|budget_tokens|^(?=.*(?:think|reasoning\b))(?=.*(?:{_UNSUPPORTED}))"
_SENT_EFFORT = r'"(?:reasoning_effort|effort|think|enable_thinking)":|"thinking":\{'
_SENT_NO_THINKING = r'"type":"(?:disabled|between_tools)"|effort":"none"'
_SAMPLING = "|".join(SAMPLING_FIELDS)
# A value that is out of range is the owner's to correct.
_NO_SAMPLING = rf"^(?=.*(?:{_SAMPLING}))(?=.*(?:{_UNSUPPORTED}|deprecated|not permitted|only (?:be set to )?\d))"
_SENT_SCHEMA = r'"(?:response_)?format":\{'

# In the order tried: the cure, a pattern in the complaint, and a pattern in the request that drew it.
_CURES = (
    (Quirk.MAX_COMPLETION_TOKENS, r"max_tokens.*max_completion_tokens.*instead|use .?max_completion", '"max_tokens":'),
    (Quirk.NO_SAMPLING, _NO_SAMPLING, f'"(?:{_SAMPLING})":'),
    (Quirk.BETWEEN_TOOLS, "between_tools", '"type":"disabled"'),
    (Quirk.ALWAYS_THINKS, f"{_NO_EFFORT}|reasoning is mandatory|'none' is not supported", _SENT_NO_THINKING),
    (Quirk.THINKING_BUDGET, "adaptive|effort", '"type":"adaptive"'),
    (Quirk.NO_EFFORT, _NO_EFFORT, _SENT_EFFORT),
    (Quirk.NO_REASONING_EFFORT, "reasoning_effort", '"tools":'),
    (Quirk.SHORT_IDS, "call.id.*length of 9", '"tool_calls":'),
    (Quirk.STRICT_TURNS, "must alternate|unexpected role|successive user", ""),
    (Quirk.NO_STREAM_OPTIONS, "stream_options|include_usage", '"stream_options":'),
    (Quirk.SIGN_CALLS, "thought.signature", '"tool_calls":'),
    (Quirk.ALWAYS_REASONING, "reasoning_content.*(?:must|missing|required)|missing.*reasoning_content", ""),
    (Quirk.NO_REASONING, "different conversation|thinking|reasoning|encrypted.content", r'"\w*(?:thinking|reasoning)'),
    (Quirk.NO_SCHEMA, "response.(?:format|mime)|json.(?:schema|mode)|output_config|grammar", _SENT_SCHEMA),
    (Quirk.NO_IMAGES, _NO_IMAGES, "image"),
    (Quirk.NO_IMAGES, r"content must be a string", '"image_url"'),  # Groq's words.
    (Quirk.NO_TOOLS, _NO_TOOLS, '"tool'),
    (Quirk.SHORT_OUTPUT, r"max_(?:\w+_)?tokens|in the completion|tokens per min", r'_tokens":(?:\d{5}|[3-9]\d{3})'),
    (Quirk.NO_SCHEMA, "", _SENT_SCHEMA),
)

_learnt: dict[tuple[str, str], tuple[float, frozenset[Quirk]]] = {}


def known(model: Model) -> frozenset[Quirk]:
    """Those in the model's settings, and those that this process has learnt lately."""
    names = model.settings.quirks
    if not set(names) <= set(Quirk):
        raise model.settings.raw.invalid("quirks", f"a list from {', '.join(Quirk)}", names)
    since, learnt = _learnt.get((model.base_url, str(model)), (0, frozenset()))
    return frozenset(map(Quirk, names)) | (learnt if time.monotonic() - since < REMEMBER_SECONDS else frozenset())


def remember(model: Model, quirks: frozenset[Quirk]) -> None:
    # Refused reasoning is a fact about one conversation, not about the model.
    _learnt[model.base_url, str(model)] = (time.monotonic(), quirks - {Quirk.NO_REASONING})


def cure_for(failure: CallFailed, body: str, tried: frozenset[Quirk]) -> Quirk | None:
    """The change that a refusal asks for, unless it was already made."""
    if failure.kind == "no_tool_template":
        return None if Quirk.TOOLS_IN_PROMPT in tried else Quirk.TOOLS_IN_PROMPT
    complaint = " ".join(failure.detail[:2000].split())
    for cure, pattern, cause in _CURES:
        # Some servers answer 404 or 500 for a missing feature, and call a large reply a long prompt.
        applies = (
            failure.kind == "rejected"
            or (failure.kind in ("missing", "busy") and cure in (Quirk.NO_TOOLS, Quirk.NO_IMAGES, Quirk.STRICT_TURNS))
            or (failure.kind == "too_long" and cure is Quirk.SHORT_OUTPUT)
        )
        if applies and cure not in tried and re.search(pattern, complaint, re.IGNORECASE) and re.search(cause, body):
            return cure
    return None
