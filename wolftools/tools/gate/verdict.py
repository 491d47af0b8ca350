"""The gate: the one judgement that every tool call passes. The strictest finding wins."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from wolftools.base.jsontext import Json
from wolftools.base.paths import one_look
from wolftools.tools import taint
from wolftools.tools.gate.effects import compact, examine
from wolftools.tools.gate.patterns import search_each
from wolftools.tools.gate.rules import HOSTS, Concern, Findings, Proposal, Rule, Weight, exact_rule, rules_for
from wolftools.tools.registry.catalog import guest_may_call
from wolftools.tools.registry.declarations import Pattern, Tool
from wolftools.tools.registry.withdrawn import stored_spellings

MAX_RULE = 500


@dataclass(frozen=True)
class Verdict:
    decision: Literal["allow", "confirm", "block"]
    rule: str  # The rule behind the decision.
    reason: str
    findings: Findings
    remember: str | None = None  # The narrow rule that would allow this call from now on.
    warnings: tuple[str, ...] = ()


@one_look()
def judge(call: Proposal, patterns: Iterable[Pattern], tools_reason: str | None = None) -> Verdict:
    """`tools_reason` is why the tool itself wants this call approved. It can only add a concern."""
    workspace, tool, caller = call.workspace, call.tool, call.caller
    findings = examine(call)
    if tools_reason:
        findings.add(Weight.EXACT_RULE if taint.is_tainted(caller) else Weight.ANY_RULE, "tool.asks", tools_reason)
    if caller.guest and not guest_may_call(workspace, tool.name):
        findings.add(Weight.BLOCK, "guest.tools", "this tool is not granted to guests")
    if caller.read_only and not findings.only_reads(call.arguments):
        reason = "this turn may only read, and propose; use the file tools, or plain commands such as grep and git log"
        findings.add(Weight.BLOCK, "plan.only", reason)
    warnings = _apply_patterns(patterns, tool, call.arguments, findings)
    if not findings.concerns:
        return Verdict("allow", findings.rule, findings.reason, findings, warnings=warnings)

    worst = max(findings.concerns, key=lambda concern: concern.weight)
    if worst.weight == Weight.BLOCK:
        return Verdict("block", worst.rule, worst.reason, findings)
    rules = rules_for(workspace, caller, tool.name)
    if rule := _lifting_rule(rules, worst, findings):
        return Verdict("allow", rule.text, "a rule of the owner's allows it", findings, warnings=warnings)
    cause = next((concern.reason for concern in findings.concerns if concern.rule == taint.RULE), None)
    if caller.tainted and findings.covering_if_untainted and not (cause or caller.guest):  # It narrows rules too.
        untainted = replace(findings, covering=findings.covering_if_untainted)
        if _lifting_rule(rules, worst, untainted):
            cause = "it would run unasked, had this turn not read text from outside"
    reason = f"{'; '.join(dict.fromkeys([worst.reason, cause]))}. {taint.advice(caller)}" if cause else worst.reason
    return Verdict("confirm", worst.rule, reason, findings, _narrow_rule(tool, worst, findings), warnings)


def without_undo(call: Proposal, verdict: Verdict, obstacle: str) -> Verdict:
    """For a call that was allowed because it could be undone, and turns out not to be."""
    concern = Concern(Weight.ANY_RULE, "checkpoint.failed", f"it could not be undone: {obstacle}")
    if rule := _lifting_rule(rules_for(call.workspace, call.caller, call.tool.name), concern, verdict.findings):
        return replace(verdict, rule=rule.text, reason="a rule of the owner's allows it")
    return replace(verdict, decision="confirm", rule=concern.rule, reason=concern.reason)


def _apply_patterns(patterns: Iterable[Pattern], tool: Tool, arguments: Json, findings: Findings) -> tuple[str, ...]:
    """Add a concern for each pattern that matches, and return the reasons of those that only warn."""
    forms = [arguments, *({"command": spelling} for spelling in findings.spellings)]
    subjects = [f"{tool.name} {compact(form)}" for form in forms]
    subjects += [f"{name} {compact(form)}" for name, form in stored_spellings(tool.name, arguments)]
    warnings = []
    patterns = list(patterns)
    results = search_each([p.pattern for p in patterns], subjects, distrust=any(p.is_installed for p in patterns))
    for pattern, found in zip(patterns, results, strict=True):
        reason = pattern.reason if found else f"it is too long to rule out that {pattern.reason}"
        if found is not False and pattern.level == "warn":
            warnings.append(reason)
        elif found is not False:
            weight = Weight.BLOCK if pattern.level == "block" else Weight.EXACT_RULE
            findings.add(weight, f"{pattern.capability}: {pattern.pattern}", reason)
    return tuple(warnings)


def _lifting_rule(rules: list[Rule], worst: Concern, findings: Findings) -> Rule | None:
    if worst.weight == Weight.APPROVAL:
        return None
    if worst.weight == Weight.EXACT_RULE:
        rules = [rule for rule in rules if rule.exact]
    if findings.covering:
        return findings.covering(rules)
    return next((rule for rule in rules if rule.matches(findings.subject)), None)


def _narrow_rule(tool: Tool, worst: Concern, findings: Findings) -> str | None:
    if worst.rule == "effect.unknown":
        return tool.name
    if all(concern.rule == HOSTS for concern in findings.concerns):
        return None
    if worst.weight == Weight.APPROVAL or not 0 < len(findings.subject) <= MAX_RULE:
        return None
    if findings.prefix and worst.weight == Weight.ANY_RULE:
        return f"{tool.name}({findings.prefix})"
    return exact_rule(tool.name, findings.portable or findings.subject)
