"""Turning the gate's "confirm" into a question, and a lasting answer into a rule."""

from wolftools.capabilities.approval import Choice, Question
from wolftools.capabilities.calls import Caller
from wolftools.capabilities.declarations import Tool
from wolftools.capabilities.gate import Verdict
from wolftools.capabilities.rules import allow_always, allow_in_session
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.paths import Workspace


def question_for(workspace: Workspace, tool: Tool, arguments: Json, caller: Caller, verdict: Verdict) -> Question:
    subject, effect = verdict.findings.subject, tool.effect_of(arguments)
    if effect == "write_file":
        from wolftools.capabilities.files import preview_write

        preview = preview_write(subject, arguments)
    elif effect == "shell":
        others = {key: value for key, value in arguments.items() if key not in ("command", "cwd")}
        preview = f"# in {caller.cwd}{f', with {to_json(others)}' if others else ''}\n{subject}"
    else:
        preview = to_json(workspace.secrets.redact(arguments), indent=2)
    redact = workspace.secrets.redact
    # A rule that quotes a key would put it in the config; and the config's rules do not reach guests.
    rule = verdict.remember if redact(verdict.remember) == verdict.remember and not caller.guest else None
    return Question(tool.name, arguments, redact(verdict.reason), redact(preview), subject, rule, caller.session)


def remember_answer(workspace: Workspace, question: Question, choice: Choice) -> None:
    if question.rule and choice == "always":
        allow_always(workspace, question.rule)
    elif question.rule and choice == "session" and question.session:
        allow_in_session(workspace, question.session, question.rule)
