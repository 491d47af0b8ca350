"""The text that a model was given, as opposed to what it wrote.

A tainted turn may fetch an address that stands whole in its prompt. A misled model must not be able to put one
there itself, with a secret in it, by having a tool echo it.
"""

import re

from wolftools.turn.conversation import Conversation
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.messages import blocks, calls_of, results_of

_ADDRESS = re.compile(r"""https?://[^\s"'<>()\\]+""")


def given_text(conversation: Conversation, before_taint: set[str], local_tools: set[str]) -> str:
    """`before_taint` holds the ids of the calls made while nothing could have misled the model."""
    arguments: dict[str, Json] = {}
    parts = [conversation.system]
    for message in conversation.messages:
        arguments |= {call["id"]: call["arguments"] for call in calls_of(message)}
        if message["role"] == "user":
            parts += [block["text"] for block in blocks(message) if block["type"] == "text"]
        for result in results_of(message):
            if result["id"] in before_taint:
                parts.append(result["output"])
            elif result["outcome"] == "success" and result["name"] not in local_tools:
                parts.append(_without_echo(result["output"], arguments.get(result["id"], {})))
    return "\n".join(parts)


def _without_echo(output: str, arguments: Json) -> str:
    """A search service may repeat its query, and so any address that the model put there."""
    written = set(_ADDRESS.findall(to_json(arguments)))
    return _ADDRESS.sub(lambda address: "" if address[0].rstrip(".,:;") in written else address[0], output)
