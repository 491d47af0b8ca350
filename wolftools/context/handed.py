"""Records that an earlier stage handed over, with whatever their user changed."""

import re

from wolftools.context.budget import load_budget
from wolftools.context.options import ContextOptions, thresholds
from wolftools.context.request import checked_request, field
from wolftools.workspace.errors import InputError
from wolftools.workspace.jsontext import Json
from wolftools.workspace.messages import ToolDefinition, check_message
from wolftools.workspace.names import random_id
from wolftools.workspace.paths import Workspace
from wolftools.workspace.records import new_record


def handed_selection(workspace: Workspace, record: Json, options: ContextOptions) -> Json:
    """The fields that a selection adds to its request. `--threshold` can only narrow them."""
    memory = [_checked_item(item, "memory", "text") for item in field(record, "memory", list, [])]
    if options.threshold is not None:
        memory = [fragment for fragment in memory if fragment.get("score", 1) >= options.threshold]
    return {
        "memory": workspace.secrets.redact(memory),
        "skills": [_checked_item(item, "skills", "name") for item in field(record, "skills", list, [])],
        "thresholds": field(record, "thresholds", dict, thresholds(workspace, options)),
        "left_out": field(record, "left_out", dict, {}),
    } | ({"now": field(record, "now", str)} if "now" in record else {})


def _checked_item(item: object, within: str, key: str) -> Json:
    if (
        isinstance(item, dict)
        and isinstance(item.get(key), str)
        and isinstance(item.get("score", 1), int | float)
        and isinstance(item.get("date"), str | None)
    ):
        return item
    raise InputError(
        f'each item of "{within}" needs a "{key}" string, and a number as any "score"; see wolf-records(5)'
    )


def checked_context(workspace: Workspace, record: Json) -> Json:
    request = checked_request(workspace, {"message": ""} | record | {"attachments": []})
    selection = handed_selection(workspace, record, ContextOptions())
    given = workspace.secrets.redact(field(record, "messages", list))
    messages = [check_message(message, f"messages[{index}]") for index, message in enumerate(given)]
    if not any(message["role"] == "user" for message in messages):
        raise InputError('"messages" holds no message from the user; add one')
    turn_id = field(record, "turn_id", str, f"turn-{random_id()}")
    if not re.fullmatch(r"\w+(?:[.:-]\w+)*", turn_id) or len(turn_id) > 100:
        raise InputError(
            f'{turn_id[:100]!r} cannot be a "turn_id"; use letters, digits and single dashes, or delete it'
        )
    outside = request["guest"] or "outside" in request or any(item.get("outside") for item in selection["memory"])
    return new_record("context", **request, **selection) | {
        "turn_id": turn_id,
        "leaf": field(record, "leaf", str, "") or None,
        "bare": field(record, "bare", bool, False),
        "system": workspace.secrets.redact(field(record, "system", str, "")),
        "messages": messages,
        "tools": [_checked_tool(tool) for tool in field(record, "tools", list, [])],
        "capabilities": [str(name) for name in field(record, "capabilities", list, [])],
        "tainted": field(record, "tainted", bool, False) or outside,
        "tokens": {"budget": load_budget(workspace).total} | field(record, "tokens", dict, {}),
        "cut": field(record, "cut", list, []),
        "reset": field(record, "reset", str, "") or None,
        "forget_epoch": field(record, "forget_epoch", str, ""),
        "snapshot": record.get("snapshot"),
    }


def _checked_tool(tool: object) -> ToolDefinition:
    if isinstance(tool, dict):
        name, description, parameters = tool.get("name"), tool.get("description", ""), tool.get("parameters")
        if isinstance(name, str) and isinstance(description, str) and isinstance(parameters, dict):
            return ToolDefinition(name=name, description=description, parameters=parameters)
    raise InputError('each item of "tools" needs a "name" and a "parameters" object; see wolf-records(5)')
