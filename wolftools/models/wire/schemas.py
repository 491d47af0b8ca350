"""A tool's schema as each provider will take it. Calls are still checked against the tool's own."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from wolftools.base.jsontext import Json, to_json
from wolftools.base.text import clip
from wolftools.models.calls import CallFailed
from wolftools.models.providers import EMBEDDED, PROGRAM, Model
from wolftools.records.messages import ToolDefinition

MAX_INLINED = 200  # References that refer to references would otherwise multiply without end.

_UNIONS = ("anyOf", "oneOf", "allOf")
_NOT_AT_ROOT = (*_UNIONS, "enum", "const", "not", "if", "then", "else")
_NOISE = ("$schema", "$id", "$comment")
_ODD_PATTERN = r"\\[pPkAZz]|\(\?[=!<]"  # Unicode classes and look-arounds, which providers' engines lack.
# Gemini and the grammars of local servers know little more. Other limits reach the model in the description.
_BASIC = ("type", "description", "enum", "items", "anyOf", "properties", "required")
_TOLD = ("default", "const", "format", "pattern", "minimum", "maximum", "minLength", "maxLength", "maxItems")
_NOT_FOR_CLAUDE = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern"),
    *("maxItems", "uniqueItems", "contains", "minProperties", "maxProperties", "propertyNames", "not"),
)
_CLAUDES_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")


def definition_for(model: Model, tool: ToolDefinition) -> ToolDefinition:
    schema = tool.get("parameters") or {}
    if model.api != PROGRAM:
        is_gemini = "gemini" in str(model).lower()
        basic = is_gemini or model.api in ("ollama", EMBEDDED)
        schema = _Fitter(schema, basic=basic, text_enums=is_gemini).root()
    if "type" not in schema or "properties" not in schema:
        schema = {"type": "object", "properties": {}} | schema
    fitted = ToolDefinition(name=tool["name"], description=tool.get("description", ""), parameters=schema)
    odd_names = model.is_claude and not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema["properties"])
    return loosened(fitted) if odd_names else fitted


def loosened(tool: ToolDefinition) -> ToolDefinition:
    """The tool with a schema that nobody refuses, and its own in words."""
    description = f"{tool.get('description', '')}\nArguments: {clip(to_json(tool.get('parameters')), 4000)}".strip()
    return ToolDefinition(name=tool["name"], description=description, parameters={"type": "object", "properties": {}})


def refused_tool(failure: CallFailed, tools: list[ToolDefinition]) -> ToolDefinition | None:
    """The tool whose schema a provider complains of, by name or by number."""
    said = failure.detail[:2000]
    if failure.kind != "rejected" or not re.search("schema|parameters", said, re.IGNORECASE):
        return None
    numbered = re.search(r"function_?[dD]eclarations\[(\d{1,4})", said) or re.search(r"tools[.\[](\d{1,4})", said)
    blamed = tools[int(numbered[1]) :][:1] if numbered else []
    blamed += [tool for tool in tools if re.search(rf"['\"`]{re.escape(tool['name'])}\\?['\"`]", said)]
    return next((tool for tool in blamed if tool["parameters"] != loosened(tool)["parameters"]), None)


def closed(schema: Json) -> Json:
    """A reply's schema in which no object takes further properties, without which providers do not enforce it."""
    copy = deepcopy(schema)
    if not any("allOf" in part for part in _parts(copy)):  # Each closed part would refuse the others' properties.
        for part in _parts(copy):
            if part.get("properties") and set(part.get("required", [])) <= set(part["properties"]):
                part.setdefault("additionalProperties", False)
    return copy


def for_claude(schema: Json) -> Json:
    """A reply's schema with the limits that Claude refuses put into words, so that it enforces the rest."""
    copy = closed(schema)
    for part in _parts(copy):
        if "oneOf" in part and "anyOf" not in part:
            part["anyOf"] = part.pop("oneOf")
        refused = [key for key in part if key in _NOT_FOR_CLAUDE]
        if part.get("minItems", 0) > 1:
            refused.append("minItems")
        if "format" in part and part["format"] not in _CLAUDES_FORMATS:
            refused.append("format")
        part.update(_in_words(part, tuple(refused)))
        for key in refused:
            del part[key]
    return copy


def strict_if_possible(schema: Json) -> Json:
    """OpenAI enforces a reply's schema only if it is an object, closed, with every property required."""
    candidate = closed(schema)
    if candidate.get("type") == "object" and all(map(_is_strict, _parts(candidate))):
        return {"schema": candidate, "strict": True}
    return {"schema": schema, "strict": False}


def _is_strict(part: Json) -> bool:
    if part.keys() & {"allOf", "oneOf", "not", "if", "uniqueItems"} or not part.keys() & {"type", "anyOf", "$ref"}:
        return False
    if "object" not in str(part.get("type")):
        return "array" not in str(part.get("type")) or "items" in part
    all_required = set(part.get("required", [])) == set(part.get("properties", {}))
    return all_required and part.get("additionalProperties") is False


def _parts(schema: Any) -> Iterator[Json]:
    """A schema that has been checked, and those within it."""
    if not isinstance(schema, dict):
        return
    yield schema
    inner = [schema.get("items")]
    for key in ("properties", "$defs", "definitions"):
        inner += schema.get(key, {}).values()
    for key in (*_UNIONS, "prefixItems"):
        inner += schema.get(key, [])
    for part in inner:
        yield from _parts(part)


class _Fitter:
    def __init__(self, schema: Json, *, basic: bool, text_enums: bool) -> None:
        self._schema, self._basic, self._text_enums = schema, basic, text_enums
        self._inlined = 0

    def root(self) -> Json:
        """One object. Where there were alternatives, it has the properties of them all."""
        return _flattened(self._fit(self._schema, ("#",))) | {"type": "object"}

    def _fit(self, schema: Any, within: tuple[str, ...]) -> Json:
        if not isinstance(schema, dict):
            return {}
        if isinstance(reference := schema.get("$ref"), str):
            beside = {key: value for key, value in schema.items() if key != "$ref"}
            return self._fit(self._target(reference, within) | beside, (*within, reference))
        fitted = {key: value for key, value in schema.items() if key not in (*_NOISE, "$defs", "definitions")}
        for key, value in list(fitted.items()):
            if key in ("properties", "patternProperties", "dependentSchemas"):
                named = value if isinstance(value, dict) else {}
                fitted[key] = {name: self._fit(inner, within) for name, inner in named.items()}
            elif key in (*_UNIONS, "prefixItems"):
                fitted[key] = [self._fit(inner, within) for inner in (value if isinstance(value, list) else [])]
            elif key == "items" or (key in ("additionalProperties", "not", "propertyNames") and value):
                fitted[key] = value if value is True and key != "items" else self._fit(value, within)
        if "array" in str(fitted.get("type")):
            fitted.setdefault("items", {})
        if not isinstance(fitted.get("required", []), list):
            del fitted["required"]
        if self._basic:
            return self._reduced(fitted)
        return _in_words(fitted, ("pattern",)) if re.search(_ODD_PATTERN, str(fitted.get("pattern", ""))) else fitted

    def _target(self, reference: str, within: tuple[str, ...]) -> Json:
        """What a reference stands for; any object, where it holds itself; anything, where it leads elsewhere."""
        self._inlined += 1
        if reference in within or self._inlined > MAX_INLINED:
            return {"type": "object"}
        found: Any = self._schema if reference.startswith("#/") else None
        for step in reference.split("/")[1:]:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def _reduced(self, schema: Json) -> Json:
        for part in schema.pop("allOf", []):
            schema = _joined(part, schema)
        if "oneOf" in schema:
            schema["anyOf"] = schema.pop("oneOf")
        if isinstance(kinds := schema.get("type"), list):
            schema["type"] = next((kind for kind in kinds if kind != "null"), "string")
        if "required" in schema:
            known = schema.get("properties", {})
            schema["required"] = [name for name in schema["required"] if isinstance(name, str) and name in known]
        choices = schema.get("enum")
        odd_enum = self._text_enums and isinstance(choices, list) and not all(isinstance(c, str) and c for c in choices)
        told = _in_words(schema, (*_TOLD, "enum") if odd_enum else _TOLD)
        return {key: value for key, value in told.items() if key in _BASIC}


def _in_words(schema: Json, keys: tuple[str, ...]) -> Json:
    if not (limits := ", ".join(f"{key}: {to_json(schema[key])}" for key in keys if key in schema)):
        return schema
    rest = {key: value for key, value in schema.items() if key not in keys}
    return rest | {"description": f"{schema.get('description', '')} ({limits})".strip()}


def _flattened(schema: Json) -> Json:
    flat = {key: value for key, value in schema.items() if key not in _NOT_AT_ROOT}
    for part in schema.get("allOf", []):
        flat = _joined(_flattened(part), flat)
    if options := [_flattened(part) for part in (*schema.get("anyOf", []), *schema.get("oneOf", []))]:
        variants: dict[str, list[Json]] = {}
        for name, inner in (pair for option in options for pair in option.get("properties", {}).items()):
            if inner not in variants.setdefault(name, []):
                variants[name].append(inner)
        needs = [[str(name) for name in option.get("required", [])] for option in options]
        always = [name for name in needs[0] if all(name in each for each in needs)]
        properties = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in variants.items()}
        flat = _joined({"properties": properties, "required": always}, flat)
        if any(each != always for each in needs):
            ways = "; or ".join(dict.fromkeys(", ".join(each) or "nothing" for each in needs))
            flat["description"] = f"{flat.get('description', '')} Give {ways}.".strip()
    return flat


def _joined(part: Json, whole: Json) -> Json:
    joined = part | whole
    if properties := part.get("properties", {}) | whole.get("properties", {}):
        joined["properties"] = properties
    joined["required"] = list(dict.fromkeys(map(str, [*whole.get("required", []), *part.get("required", [])])))
    return {key: value for key, value in joined.items() if key != "required" or value}
