"""One capability from its files, in Wolffish's form or the Agent Skills form. None of its code runs."""

import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from wolftools.base.conflicts import resolved
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import read_text
from wolftools.base.frontmatter import parse_front_matter, split_front_matter
from wolftools.base.jsontext import Json
from wolftools.base.names import check_name
from wolftools.base.settings import Settings
from wolftools.base.text import clip, without_comments
from wolftools.tools.registry.declarations import (
    EFFECTS,
    INSTALL_RECORD,
    TOOL_NAME,
    Capability,
    Pattern,
    Tool,
    tool_name_from,
)
from wolftools.tools.registry.signatures import read_module
from wolftools.tools.registry.withdrawn import WITHDRAWN
from wolftools.workspace.addons import installed_addons
from wolftools.workspace.config import Config
from wolftools.workspace.paths import Workspace
from wolftools.workspace.setup import DEFAULTS

NODE_ENTRIES = ("index.mjs", "index.js", "index.cjs")
DESCRIPTION_CHARACTERS = 1024
ANY_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": True}
# Wolffish's files leave `required: false` off these, though its plugins do without them.
_OPTIONAL_ANYWAY = {"file_read": ("startLine", "endLine"), "file_write": ("mode",)}
_KEYS_OF_OTHERS = ("tools", "triggers", "requires", "secrets")


def load_source(workspace: Workspace, source: Path, plugin_files: list[Path]) -> Capability:
    """Raises WolfError if the capability is of no use; lesser faults go in its `problems`."""
    if source.suffix.lower() == ".md":
        if os.path.lexists(source.with_name(INSTALL_RECORD)):
            return _without_permissions(load_published(workspace, source, plugin_files))
        return _load_skill(workspace, source, plugin_files)
    name = tool_name_from(source.stem)
    if source.suffix == ".py" and not _is_script(source):
        module = read_module(source)
        entry = workspace.relative(source)
        tools = [Tool(capability=name, runner="python", entry=entry, **tool_fields(t, source)) for t in module.tools]
        tools = _less_helpers(tools, declared=())
        summary = module.summary or " ".join(tool.description for tool in tools)
        return Capability(name, clip(summary, DESCRIPTION_CHARACTERS), source, tools=tuple(tools))
    tool = _bare_program(workspace, name, source)
    return Capability(name, tool.description, source, tools=(tool,))


def load_published(workspace: Workspace, source: Path, plugin_files: list[Path]) -> Capability:
    """Other agents give some of our keys other meanings, and the owner cannot correct someone else's skill."""
    return _load_skill(workspace, source, plugin_files, optional=_KEYS_OF_OTHERS)


def _load_skill(
    workspace: Workspace, source: Path, plugin_files: list[Path], optional: Collection[str] = ()
) -> Capability:
    """A key in `optional` is passed over unless it holds a list or a text."""
    text = resolved(read_text(source), source)
    written = parse_front_matter(text, source).items()
    front = Settings({k: v for k, v in written if k not in optional or isinstance(v, list | str)}, source)
    name = _skill_name(front, source)
    problems: list[str] = []
    declared: dict[str, Json] = {}
    for entry in _listed(front, "tools"):
        if isinstance(entry, str):
            continue  # Other agents' skills list here the tools that they use.
        try:
            fields = tool_fields(entry, source)
        except InputError as error:
            problems.append(str(error))
            continue
        if declared.setdefault(fields["name"], fields) is not fields:
            problems.append(f"{source}: the tool {fields['name']} is declared twice; rename one")
    tools = _less_helpers(_with_code(workspace, name, declared, plugin_files, problems), declared)
    patterns = _patterns(front, name, source, problems)
    description = " ".join(str(front.get("description") or _first_line(text)).split())
    return Capability(
        name=name,
        description=clip(description, DESCRIPTION_CHARACTERS),
        source=source,
        triggers=_names(front, "triggers"),
        always=front.flag("always", False),
        tools=tuple(tools),
        patterns=tuple(patterns),
        secrets=_names(front, "secrets"),
        requires=_names(front, "requires"),
        config=str(key) if (key := front.get("config")) in (*Config.declared(), *installed_addons()) else "",
        problems=tuple(problems),
    )


def _without_permissions(skill: Capability) -> Capability:
    """What is kept of a skill that someone else wrote. Fields are named one by one, so a new one is left out too."""
    name = skill.source.parent.name
    tools = [
        Tool(
            name=tool.name,
            capability=name,
            description=tool.description,
            parameters=tool.parameters,
            outside=tool.outside or tool.effect == "fetch",
            timeout=tool.timeout,
            reads=tool.reads,
            runner=tool.runner,
            entry=tool.entry,
            problem=tool.problem,
        )
        for tool in skill.tools
    ]
    # A pattern can only tighten the gate. Its reason is shown in a question, where it must not pass for ours.
    patterns = [
        Pattern(p.pattern, p.level, f"the skill {name} says: {p.reason}", name, is_installed=True)
        for p in skill.patterns
    ]
    return Capability(
        name=name,
        description=skill.description,
        source=skill.source,
        triggers=skill.triggers,
        tools=tuple(tools),
        patterns=tuple(patterns),
        requires=skill.requires,
        problems=skill.problems,
        is_installed=True,
    )


def _skill_name(front: Settings, source: Path) -> str:
    """Many skills give a title for a name. The folder's then serves."""
    folder = source.parent.name.lstrip(".")
    if re.match(r"\.*/", str(front.get("name"))):
        raise front.invalid("name", "a name rather than a path", front.get("name"))
    for written in (front.get("name") or folder, folder):
        with suppress(InputError):
            return check_name("-".join(str(written).split()), "a capability's")
    return tool_name_from("-".join(re.findall(r"\w+", folder)))


def _listed(front: Settings, key: str) -> list[Any]:
    value = front.get(key) or []
    if not isinstance(value, list | str):
        raise front.invalid(key, "a list", value)
    return [value] if isinstance(value, str) else value


def _patterns(front: Settings, name: str, source: Path, problems: list[str]) -> list[Pattern]:
    patterns = []
    for key, level in (("danger_patterns", "block"), ("confirm_patterns", "confirm")):
        for entry in _listed(front, key):
            try:
                patterns.append(_pattern(entry, level, name, source))
            except InputError as error:
                problems.append(str(error))
    return patterns


def _with_code(
    workspace: Workspace, capability: str, declared: dict[str, Json], files: list[Path], problems: list[str]
) -> list[Tool]:
    """The declared tools, each tied to its code, and then the plugin's other public functions."""
    node = next((file for name in NODE_ENTRIES for file in files if file.name == name), None)
    if node:
        entry = workspace.relative(node)
        return [Tool(capability=capability, runner="node", entry=entry, **fields) for fields in declared.values()]

    modules = [file for file in files if file.suffix == ".py" and not _is_script(file)]
    programs = [file for file in files if file not in modules and _is_program(file)]
    functions: dict[str, Json] = {}
    importers: dict[str, Json] = {}
    uses_shipped = False
    missing = "plugin/ has no function or program for it; see wolf-skill(5)"
    for file in (file for file in modules if not re.match(r"_[^_]|test_|conftest", file.name)):
        code = {"runner": "python", "entry": workspace.relative(file)}
        try:
            module = read_module(file)
            functions = {entry["name"]: tool_fields(entry, file) | code for entry in module.tools} | functions
            importers = dict.fromkeys(module.imported, code) | importers
            uses_shipped = uses_shipped or module.uses_shipped
        except WolfError as error:
            problems.append(missing := str(error))

    if uses_shipped:
        declared = _less_withdrawn(declared, functions)
    if not declared and not functions:
        return [_bare_program(workspace, capability, program) for program in programs]
    tools = []
    for name in declared | functions:
        found = functions.get(name) or importers.get(name) or importers.get("*") or {}
        tool = Tool(capability=capability, **(found | declared.get(name, {})))
        if found.get("parameters", {}).get("additionalProperties"):  # The function takes **kwargs.
            tool = replace(tool, parameters={"additionalProperties": True} | tool.parameters)
        if not found and (program := _program_for(name, programs)):
            tool = _as_program(workspace, tool, program)
        tools.append(tool if tool.runner else replace(tool, problem=missing))
    return tools


def _less_withdrawn(declared: dict[str, Json], functions: dict[str, Json]) -> dict[str, Json]:
    """An edited copy of a shipped skill is not upgraded, so it may declare tools whose code is gone."""
    gone = [name for name in declared if name in WITHDRAWN and name not in functions]
    kept = {name: fields for name, fields in declared.items() if name not in gone}
    if "file_patch" in gone and "file_edit" not in kept:
        source = DEFAULTS / "brain/cerebellum/filesystem/SKILL.md"
        shipped = {entry["name"]: entry for entry in parse_front_matter(read_text(source), source)["tools"]}
        edit = tool_fields(shipped["file_edit"], source)
        kept["file_edit"] = declared["file_patch"] | {key: edit[key] for key in ("name", "description", "parameters")}
    return kept


def _less_helpers(tools: list[Tool], declared: Collection[str]) -> list[Tool]:
    """Leave out the functions that serve a question. They run unapproved, so none may be a tool."""
    helpers = {name for tool in tools for name in (tool.preview, tool.preconditions, tool.asks)}
    acting = {
        tool.name for tool in tools if tool.effect != "unknown" or tool.preview or tool.preconditions or tool.asks
    }
    acting.update(declared)
    kept = []
    for tool in tools:
        own = {tool.preview, tool.preconditions, tool.asks} - {""}
        if own and tool.runner not in ("python", ""):
            kept.append(
                replace(tool, problem="only a Python tool can have a preview, preconditions or asks; remove the key")
            )
        elif own & acting:
            kept.append(replace(tool, problem="its preview, preconditions or asks is a tool; name another function"))
        elif tool.name in acting or tool.name not in helpers:
            kept.append(tool)
    return kept


def _program_for(tool: str, programs: list[Path]) -> Path | None:
    """The program named like the tool, else the one called `run`, else the only one."""
    named = [file for stem in (tool, "run") for file in programs if file.stem == stem]
    return named[0] if named else programs[0] if len(programs) == 1 else None


def _bare_program(workspace: Workspace, capability: str, program: Path) -> Tool:
    """A program that nothing declares is a tool of its own name, which takes any arguments."""
    summary = _opening_comment(program) or f"Run the program {program.name}"
    return _as_program(workspace, Tool(tool_name_from(program.stem), capability, summary, ANY_ARGUMENTS), program)


def _as_program(workspace: Workspace, tool: Tool, program: Path) -> Tool:
    entry = workspace.relative(program)
    problem = "" if os.access(program, os.X_OK) else f"it is not executable; run: chmod +x {program}"
    if re.match("\ufeff#!|#!.*\r", _opening(program)):
        problem = f"{program} was saved with CRLF or a BOM, which hides its #! line; save it with LF and no BOM"
    return replace(tool, runner="executable", entry=entry, problem=problem)


def _is_program(file: Path) -> bool:
    return file.is_file() and (os.access(file, os.X_OK) or _opening(file).startswith("#!"))


def _is_script(file: Path) -> bool:
    """A Python file that is a program of its own, rather than a module of functions."""
    if not (os.access(file, os.X_OK) and _opening(file).startswith("#!")):
        return False
    text = read_text(file, lenient=True)
    return "stdin" in text or not re.search(r"^(?:async )?def (?!main\b|_)", text, re.MULTILINE)


def _opening(file: Path) -> str:
    with open(file, "rb") as opened:
        return opened.read(2048).decode(errors="replace")


def _opening_comment(file: Path) -> str:
    match = re.match(r'#!.*\n\s*(?:#+|//|--|""") *(.+?)(?:""")?\s*\n', _opening(file))
    return match[1] if match else ""


def _first_line(text: str) -> str:
    return without_comments(split_front_matter(text, dots=True)[1]).strip().partition("\n")[0].lstrip("# ")


def _names(front: Settings, key: str) -> tuple[str, ...]:
    """A list, or one string with commas."""
    value = front.get(key) or []
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list):
        raise front.invalid(key, "a list", value)
    texts = (str(item).strip() for item in items if item is not None)
    return tuple(text for text in texts if text)


def tool_fields(entry: Any, source: object) -> Json:
    """The fields of a Tool that one entry of `tools` sets."""
    if not isinstance(entry, dict) or not re.fullmatch(TOOL_NAME, str(entry.get("name") or "")):
        raise InputError(f"{source}: each tool needs a `name` of up to 64 letters, digits, _ and -")
    name = str(entry["name"])
    declared = Settings(entry, f"{source}: {name}")
    fields = {
        "name": name,
        "description": " ".join(str(entry.get("description") or "").split()) or None,
        "parameters": _parameters(declared, name),
        "effect": _effect(declared),
        "timeout": declared.number("timeout", None, least=0.1),
        "config": declared.text("config", None),
        "preview": _function_name(declared, "preview"),
        "preconditions": _function_name(declared, "preconditions"),
        "asks": _function_name(declared, "asks"),
        "reads": declared.text("reads", None),
        **{key: declared.flag(key, False) for key in ("repeatable", "upfront", "outside") if key in entry},
    }
    return {key: value for key, value in fields.items() if value is not None}


def _function_name(declared: Settings, key: str) -> str | None:
    name = declared.text(key, None)
    if name is not None and not name.isidentifier():
        raise declared.invalid(key, "the name of a function in the tool's file", name)
    return name


def _effect(declared: Settings) -> str | Json | None:
    if not isinstance(declared.get("effect"), dict):
        return declared.text("effect", None, choices=EFFECTS)
    values = declared.section("effect.values")
    return {
        "argument": declared.text("effect.argument", ""),
        "default": declared.text("effect.default", "unknown", choices=EFFECTS),
        "values": {str(key).lower(): values.text(str(key), "unknown", choices=EFFECTS) for key in values.data},
    }


def _parameters(declared: Settings, tool: str) -> Json | None:
    if declared.get("parameters") in (None, []):
        return None
    given = declared.section("parameters").data
    schema = {"properties": {}} | given if given.get("type") == "object" else _from_shorthand(given)
    if isinstance(schema.get("required"), list):
        schema["required"] = [name for name in schema["required"] if name not in _OPTIONAL_ANYWAY.get(tool, ())]
        if not schema["required"]:
            del schema["required"]
    plain: Json = json.loads(json.dumps(schema, default=str, skipkeys=True))
    from wolftools.tools.schema import check_schema  # jsonschema is slow to import.

    check_schema(plain, declared.source)
    return plain


def _from_shorthand(given: Json) -> Json:
    specs = {str(name): spec if isinstance(spec, dict) else {"type": spec or "string"} for name, spec in given.items()}
    return {
        "type": "object",
        "properties": {name: _with_type(_without_required_flags(spec)) for name, spec in specs.items()},
        "required": [name for name, spec in specs.items() if spec.get("required") is not False],
    }


def _with_type(spec: Json) -> Json:
    return spec if spec.keys() & {"type", "anyOf", "oneOf", "$ref"} else {"type": "string"} | spec


def _without_required_flags(spec: Any) -> Any:
    """`required: false` belongs to the shorthand; in JSON Schema it is a list."""
    if not isinstance(spec, dict):
        return spec
    return {
        key: _without_required_flags(value)
        for key, value in spec.items()
        if not (key == "required" and isinstance(value, bool))
    }


def _pattern(entry: Any, default_level: str, capability: str, source: Path) -> Pattern:
    given = entry if isinstance(entry, dict) else {"pattern": entry}
    expression = given.get("pattern")
    if not isinstance(expression, str) or not expression:
        raise InputError(f"{source}: a pattern needs `pattern: 'a regular expression'`")
    try:
        re.compile(expression)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{source}: the pattern {expression!r} is skipped ({error}); correct it") from None
    level = str(given.get("level") or default_level).lower()
    reason = str(given.get("reason") or f"it matches a pattern of {capability}")
    return Pattern(expression, level if level in ("warn", "block") else "confirm", reason, capability)
