"""Making records, and reading what a model was sent."""

import json


def request(message, **fields):
    return {"wolf": 1, "type": "request", "message": message, **fields}


def text_in(message):
    """All the text of a message, in our shape or OpenAI's."""
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(b.get("text", b.get("output", "")) for b in content)


def said(body, role):
    return [text_in(message) for message in body["messages"] if message["role"] == role]


def everything(body):
    return json.dumps(body, ensure_ascii=False)


def tool_names(body):
    return [tool.get("function", tool)["name"] for tool in body.get("tools", [])]


def entries(home, session="main", *flags):
    return home.run("wolf-session", "show", session, *flags).records
