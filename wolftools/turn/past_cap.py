"""Asking an owner who is there whether a turn may go past a spending cap."""

import time
from typing import TYPE_CHECKING

from wolftools.models.spending.caps import Cap
from wolftools.tools import taint
from wolftools.tools.approvals import keep_pending
from wolftools.tools.caller import Caller, Question
from wolftools.turn.options import TurnOptions

if TYPE_CHECKING:
    from wolftools.turn.loop import Loop

CAP_QUESTION = "Spending more"  # Stands where a tool's name would, and can be no tool's.


def may_go_past(loop: "Loop", options: TurnOptions, cap: Cap, spending: str) -> bool:
    """A terminal is asked now. A chat or the page gets an approval, and the turn that follows it goes on."""
    context, workspace = loop.conversation.context, loop.workspace
    if cap.is_daily and cap.setting == options.past_cap:
        return True
    is_there = options.attended or "channel" in context.scope
    if not is_there or options.unattended or context.bare or not taint.is_owners(context):
        return False
    question = Question(
        CAP_QUESTION,
        {"cap": cap.setting},
        reason=f"the cap of {cap.amount(cap.limit)} ({cap.setting}) is reached: {spending}",
        preview=f"Let this turn spend up to {cap.amount(cap.limit)} more.",
        subject=cap.setting,
        rule=None,
        session=context.session,
    )
    if options.ask and options.attended:
        asked = time.monotonic()
        try:
            choice = options.ask(question)
        except EOFError:
            return False
        loop.control.extend(time.monotonic() - asked)
        loop.events.emit("approval.answered", tool=question.tool, choice=choice, reason=question.reason)
        return choice != "deny"
    caller = Caller(context.directory, context.session, context.turn_id, context.scope, allow=options.allow)
    pending = keep_pending(workspace, question, caller)
    loop.events.emit("approval.pending", **pending.shown(workspace))
    loop.reply.pending.append(pending.id)
    return False
