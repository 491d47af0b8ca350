"""What particular providers refuse, in about their own words. A model's name says whose rules apply.

A client can only learn some of these by being refused, so they do not count as violations.
"""

import base64
import json
import re
import struct
import zlib


def png(width, height, padding=0):
    """The header of a PNG, which is all that the limits look at."""
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + bytes(padding)
    return {"type": "image", "media_type": "image/png", "data": base64.b64encode(data).decode()}


def _objects(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from _objects(inner)


def _schemas(body):
    tools = [tool.get("function", tool) for tool in body.get("tools") or []]
    return [(tool.get("name"), tool.get("parameters") or tool.get("input_schema") or {}) for tool in tools]


def _claude(body):
    images = [each["source"] for each in _objects(body["messages"]) if each.get("type") == "image" and "source" in each]
    if len(images) > 100:
        yield "too much media: more than 100 images"
    for image in images:
        head = base64.b64decode(image["data"][:32])
        if len(image["data"]) > 5 * 1024 * 1024:
            yield "image exceeds 5 MB maximum"
        if head.startswith(b"\x89PNG") and image["media_type"] != "image/png":
            yield "Image does not match the provided media type"
        if len(head) == 24 and max(struct.unpack(">II", head[16:])) > (2000 if len(images) > 20 else 8000):
            yield "At least one of the image dimensions exceed max allowed size"
    for number, (_, schema) in enumerate(_schemas(body)):
        if schema.keys() & {"oneOf", "anyOf", "allOf"}:
            yield f"tools.{number}.custom.input_schema: does not support oneOf, allOf, or anyOf at the top level"
        if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema.get("properties", {})):
            yield f"tools.{number}.custom.input_schema.properties: Property keys should match pattern"
    yield from _claudes_options(body)


def _claudes_options(body):
    if "haiku-4" in body["model"] and body.get("thinking", {}).get("type") == "adaptive":
        yield "adaptive thinking is not supported on this model"
    if body.get("thinking", {}).get("budget_tokens", 0) >= body["max_tokens"]:
        yield "`max_tokens` must be greater than `thinking.budget_tokens`"
    if re.match(r"claude-\w+-5", body["model"]) and "temperature" in body:
        yield "`temperature` is deprecated for this model."
    if body.get("thinking", {}).get("type") == "disabled":
        if body["model"].startswith("claude-sonnet-5-5"):
            yield 'To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead.'
        if body["model"].startswith(("claude-opus-5-5", "claude-sonnet-5-6")):
            yield '"thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive".'
    if any(map(_is_open, _objects(body.get("output_config", {}).get("format")))):
        yield "output_config.format.schema: For 'object' type, 'additionalProperties' must be explicitly set to false"
    for each in _objects(body.get("output_config", {}).get("format")):
        for key in each.keys() & {"minimum", "maximum", "maxLength", "maxItems", "oneOf"}:
            yield f"output_config.format.schema: property '{key}' is not supported"


def _is_open(schema):
    return schema.get("type") == "object" and schema.get("additionalProperties") is not False


def _gpt(body):
    for name, schema in _schemas(body):
        if schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
            yield f"Invalid schema for function '{name}': must not have oneOf/anyOf/allOf/enum/not at the top level"
        for each in _objects(schema):
            if each.get("type") == "array" and "items" not in each:
                yield f"Invalid schema for function '{name}': array schema missing items"
            if "\\p{" in str(each.get("pattern")):
                yield f"Invalid schema for function '{name}': {each['pattern']} is not a 'regex'"
    if body["model"].startswith("gpt-4") and body.keys() & {"reasoning", "reasoning_effort"}:
        yield "Unsupported parameter: 'reasoning.effort' is not supported with this model."
    if body["model"].startswith("gpt-6") and "temperature" in body:
        yield "Unsupported parameter: 'temperature' is not supported with this model."
    shape = body.get("text", {}).get("format") or body.get("response_format", {}).get("json_schema") or {}
    for each in _objects(shape["schema"]) if shape.get("strict") else []:
        if _is_open(each) or set(each.get("required", [])) != set(each.get("properties", {})):
            yield "Invalid schema for response_format 'reply': every object must be closed, and every key required"


def _gemini(body):
    for number, (_, schema) in enumerate(_schemas(body)):
        place = f"tools[0].function_declarations[{number}].parameters"
        for each in _objects(schema):
            if unknown := each.keys() & {"$ref", "$schema", "$defs", "const", "additionalProperties", "oneOf"}:
                yield f"Unknown name {json.dumps(min(unknown))} at '{place}': Cannot find field."
            if isinstance(each.get("type"), list) or not all(isinstance(c, str) for c in each.get("enum", [])):
                yield f"Invalid value at '{place}'"


def _kimi(body):
    for number, message in enumerate(body["messages"]):
        if message.get("tool_calls") and not message.get("reasoning_content"):
            yield f"thinking is enabled but reasoning_content is missing in the message at index {number}"


def _mistral(body):
    for field in body.keys() & {"stream_options", "max_completion_tokens"}:
        yield f"extra_forbidden: {field}: Extra inputs are not permitted"
    for made in (made for message in body["messages"] for made in message.get("tool_calls") or []):
        if not re.fullmatch(r"[a-zA-Z0-9]{9}", made["id"]):
            yield f"Tool call id was {made['id']} but must be a-z, A-Z, 0-9, with a length of 9."
    if "tool user" in " ".join(message["role"] for message in body["messages"]):
        yield "Unexpected role 'user' after role 'tool'"


def _groq(body):
    for number, message in enumerate(body["messages"]):
        if not isinstance(message["content"], str):
            yield f"messages[{number}].content must be a string"
    if body.get("reasoning_effort", "low") not in ("low", "medium", "high"):
        yield "`reasoning_effort` must be one of `low`, `medium`, or `high`"


def _gemma(body):
    roles = [message["role"] for message in body["messages"] if message["role"] != "system"]
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        yield "Conversation roles must alternate user/assistant/user/assistant/..."


_RULES = {"gpt": _gpt, "gemini": _gemini, "kimi": _kimi, "mistral": _mistral, "gemma": _gemma, "openai/gpt": _groq}


def refusal(api, body):
    """The first complaint, as a provider gives only that."""
    rules = _claude if api == "anthropic" else _RULES.get(body["model"].partition("-")[0])
    return next(rules(body), None) if rules else None


def over_a_minutes_tokens(body, limit):
    """Groq counts the longest reply that is asked for, before it writes any."""
    requested = len(json.dumps([body["messages"], body.get("tools")])) // 4 + body.get("max_tokens", 0)
    if requested <= limit:
        return None
    said = f"Request too large for model on tokens per minute (TPM): Limit {limit}, Requested {requested}"
    return {"error": {"message": said, "type": "tokens", "code": "rate_limit_exceeded"}}


def _said(messages):
    return [block.get("text") or block["type"] for message in messages for block in message["content"]]


def moved_thinking(body, asked_by_thought):
    """The newest Claude models take a thought back only after the messages that led to it."""
    if not body["model"].startswith("claude-sonnet-5-6"):
        return None
    for number, message in enumerate(body["messages"]):
        for block in message["content"]:
            asked = asked_by_thought.get(block.get("thinking"))
            if asked and _said(body["messages"][:number]) not in [_said(each["messages"]) for each in asked]:
                return f"messages.{number}: this thinking block is bound to a different conversation"
    return None
