"""The second stage: a selection becomes a prompt that fits the budget."""

from msgspec.structs import asdict, replace

from wolftools.base.errors import InputError, LimitError, warn
from wolftools.base.text import (
    escape_sections,
    estimate_tokens,
    fit_middle,
    one_line,
    visible,
)
from wolftools.context.attachments import attachment_blocks
from wolftools.context.budget import Budget, ends_in_long_work, load_budget, newest_turns
from wolftools.context.late_tools import described
from wolftools.context.request import ContextOptions, checked_request, checked_selection, new_turn_id, session_name
from wolftools.context.resets import cleared_by_pause, fingerprint, outdated, reset_reason, source_marks
from wolftools.context.selection import capabilities_used, catalog_for, choose, offer
from wolftools.context.snapshots import take_snapshot
from wolftools.context.system import build_system, clock, folder_listing, tagged
from wolftools.context.trimming import divide
from wolftools.memory.formats.entries import read_tombstones
from wolftools.memory.recall.core import forget_epoch
from wolftools.records.messages import (
    Block,
    Message,
    Text,
    ToolDefinition,
    block_text,
    blocks,
    message_tokens,
    paired,
    tool_tokens,
)
from wolftools.records.stages import ContextRecord, Fragment, Request, Selection
from wolftools.sessions.history import PAUSE, History, load_history, task_words, unfinished_from
from wolftools.sessions.session import Session
from wolftools.tools import taint
from wolftools.tools.registry.catalog import Catalog
from wolftools.workspace.bindings import enabled_integrations
from wolftools.workspace.paths import Workspace
from wolftools.workspace.queue import tell_owner

SECTION_OVERHEAD_TOKENS = 12
MIN_SKILL_TOKENS = 150
SLACK_TOKENS = 16  # For separators and rounding.


def build_prompt(workspace: Workspace, given: Request, options: ContextOptions) -> ContextRecord:
    """The context with its snapshot, for a turn that another command or a later call will take."""
    context, _ = assemble(Session(workspace, session_name(given)), given, options, load_budget(workspace))
    context.snapshot = str(take_snapshot(workspace, context))
    return context


def assemble(
    session: Session, given: Request, options: ContextOptions, budget: Budget, *, locked: bool = False
) -> tuple[ContextRecord, Catalog | None]:
    """The context, less its snapshot, and the catalog behind it. With `locked`, the caller has the session's lock."""
    workspace, of_history = session.workspace, 0
    if isinstance(given, Selection) and not options.bare:
        request: Request = checked_selection(workspace, given.as_far_as(Selection), options)
    else:
        request = checked_request(workspace, given)
    if not request.message.strip() and not request.attachments:
        raise InputError("the message is empty; give one as arguments or on standard input")
    if options.bare:
        context, catalog = _bare(workspace, request, options, budget), None
    else:
        with workspace.settings_held():
            history = History() if request.new else load_history(session, locked=locked)
            now = options.now or (request.now if isinstance(request, Selection) else None)
            cleared = cleared_by_pause(workspace, history, now, guest=request.guest)
            history = cleared or history
            if read_tombstones(workspace):
                from wolftools.context.forgetting import without_forgotten  # Many workspaces have forgotten nothing.

                history = without_forgotten(workspace, history)
            catalog = catalog_for(workspace, request.guest)
            if not isinstance(request, Selection):
                request = choose(workspace, request, options, history, catalog, budget)
            assembler = Assembler(session, request, options, catalog, budget, turn_follows=locked)
            context = assembler.draft(history, PAUSE if cleared else None)
            of_history = context.tokens["history"]

    total = estimate_tokens(context.system) + tool_tokens(context.tools) + message_tokens(context.messages)
    if total - of_history > budget.usable:
        raise LimitError(
            f"the prompt needs {total} tokens, and {budget.usable} are allowed; shorten the message, pipe a long text "
            f'in after a short message, or raise "context.budget" in {workspace.config_file}',
            code="over_budget",
        )
    context.turn_id = new_turn_id()
    context.taint_source = context.taint_source or taint.from_attachments(request.attachments)
    context.tainted = bool(context.taint_source) or not taint.is_owners(request)
    context.tokens["message"] += total - sum(context.tokens.values())  # The tags around the parts, and rounding.
    context.tokens |= {"total": total, "budget": budget.total}
    return context, catalog


class Assembler:
    """Hands out the budget: the fixed parts, the message, its attachments, memory, skills, and last history."""

    def __init__(
        self,
        session: Session,
        selection: Selection,
        options: ContextOptions,
        catalog: Catalog,
        budget: Budget,
        *,
        turn_follows: bool,
    ) -> None:
        workspace = session.workspace
        self.session, self.turn_follows = session, turn_follows
        self.workspace, self.selection, self.options = workspace, selection, options
        self.catalog, self.budget = catalog, budget
        self.matched = [skill["name"] for skill in selection.skills]
        self.system = build_system(workspace, catalog, budget, guest=selection.guest, cwd=selection.directory)
        for file, loss in self.system.losses.items():
            warn(loss)
            if enabled_integrations(workspace):  # Nobody reads the standard error of a channel or a timer.
                tell_owner(workspace, f"{loss}.", key=f"cut {file}")
        if options.system:
            self.system.sections["system"] = workspace.secrets.redact(options.system)

    def draft(self, history: History, reason: str | None) -> ContextRecord:
        """Replay the history as it was sent. If the prefix has changed anyway, take the chance to slim it."""
        epoch = forget_epoch(self.workspace)
        if not reason:
            offered = history.sent.get("capabilities")  # While a cache is warm, the tools stay as they are.
            draft = self._fill(history, offered if isinstance(offered, list) else self.matched)
            length = history.sent.get("length")  # What was added since, such as a reminder, changes no prefix.
            replayed = draft.messages[:-1][: length if isinstance(length, int) else None]
            reason = reset_reason(history.sent, fingerprint(epoch, draft.system, draft.tools, replayed))
            reason = reason or outdated(self.workspace, draft.messages[:-1])
        if reason:
            used = capabilities_used(self.catalog, history.messages)
            draft = self._fill(history.after_reset(), [*self.matched, *used])
        return replace(draft, reset=reason, forget_epoch=epoch, leaf=history.leaf)

    def _earlier(self, history: History, tools: list[ToolDefinition], room: int) -> tuple[History, list[Message]]:
        """The turns that are kept, and their messages. The last turn and an unfinished task are never dropped."""
        usual = min(room, self.budget.history_room(self.system.text, tools))
        kept = newest_turns(history, usual, self.budget.history_step)
        is_at_work = unfinished_from(history.turns) < len(history.turns) or ends_in_long_work(history, usual)
        if kept is history or not history.turns or (not is_at_work and any(not turn.is_notice for turn in kept.turns)):
            return kept, paired(kept.messages)
        messages = paired(history.messages)
        if message_tokens(messages) <= room or self.turn_follows:  # A turn makes room itself, with a summary.
            return history, messages
        return history, divide(messages, task_words(self.session), room // 6).trimmed(room)

    def _fill(self, history: History, wanted: list[str]) -> ContextRecord:
        selection, sections = self.selection, self.budget.sections
        moment, cwd = self.workspace.now(self.options.now or selection.now), selection.directory
        now = clock(self.workspace, selection, moment, cwd, can_ask=self.options.can_ask)
        now += folder_listing(self.workspace, selection, history.messages)
        room = self.budget.usable - estimate_tokens(self.system.text + now + selection.message) - SLACK_TOKENS
        tools, joined, crowded_out = offer(self.catalog, wanted, min(sections["tools"], room // 2))
        room -= tool_tokens(tools)
        late = [name for name in self.matched if name not in crowded_out]
        for_late = min(sections["tools"], room // 2)
        room -= estimate_tokens(described(self.catalog, late, tools, for_late))
        attached: list[Block] = []
        cut: list[str] = []
        attached_tokens = 0
        if selection.attachments:
            attached, cut = attachment_blocks(self.workspace, selection.attachments, room)
            attached_tokens = message_tokens([Message(role="user", content=attached)])
            room -= attached_tokens

        # The selection kept to its own budget, unless the user has added to it.
        for_memory = room if self.options.budget is None else self.options.budget + SECTION_OVERHEAD_TOKENS
        fragments = fragments_within(selection.memory, min(for_memory, room))
        room -= estimate_tokens(memory_section(fragments))
        for_skills = min(sections["skills"], room)
        room -= estimate_tokens(skills_section(self.catalog, self.matched, for_skills)[0])

        kept, earlier = self._earlier(history, tools, room)
        staying = earlier if message_tokens(earlier) <= room else []
        held = "\n".join(block_text(block) for message in staying for block in blocks(message))
        memory = memory_section(fragments, held)
        skills, skills_cut = skills_section(self.catalog, self.matched, for_skills, held)
        skills = "\n".join(filter(None, [skills, described(self.catalog, late, tools, for_late, held)]))

        cut += self.system.cut + skills_cut + [f"the tools of {name}" for name in crowded_out]
        if dropped := len(selection.memory) - len(fragments):
            cut.append(f"{dropped} memory fragments")
        if dropped := len(history.turns) - len(kept.turns):
            cut.append(f"the oldest {dropped} turns of history")
        preamble = Text(type="text", text="\n".join(filter(None, [now, memory, skills])), part="context")
        if memory:
            preamble["sources"] = source_marks(self.workspace, fragments)
        tokens = dict.fromkeys(("identity", "user", "agents", "memory", "skills", "tools"), 0)
        tokens |= {name: estimate_tokens(text) for name, text in self.system.sections.items()}
        tokens["memory"] += estimate_tokens(memory)
        tokens["skills"] += estimate_tokens(skills)
        tokens["tools"] += tool_tokens(tools)
        tokens["history"] = message_tokens(earlier)
        tokens["message"] = estimate_tokens(now + selection.message) + attached_tokens
        newest = Message(role="user", content=[preamble, *attached, *_said(selection.message)])
        source = taint.from_history(kept.turns) if kept.outside else taint.from_memory(fragments)
        source = taint.IN_EVERY_PROMPT if self.system.outside else source
        return ContextRecord(
            **asdict(replace(selection, memory=fragments)),
            system=self.system.text,
            messages=[*earlier, newest],
            tools=tools,
            capabilities=joined,
            taint_source=source,
            tokens=tokens,
            cut=cut,
        )


def _bare(workspace: Workspace, request: Request, options: ContextOptions, budget: Budget) -> ContextRecord:
    system = workspace.secrets.redact(options.system or "")
    room = budget.usable - estimate_tokens(system + request.message) - SLACK_TOKENS
    attached, cut = attachment_blocks(workspace, request.attachments, room)
    message = Message(role="user", content=[*attached, *_said(request.message)] if attached else request.message)
    tokens = {"system": estimate_tokens(system), "message": message_tokens([message])}
    return ContextRecord(**asdict(request), bare=True, system=system, messages=[message], tokens=tokens, cut=cut)


def _said(message: str) -> list[Block]:
    return [Text(type="text", text=message)] if message.strip() else []


def fragments_within(fragments: list[Fragment], room: int) -> list[Fragment]:
    kept = []
    room -= SECTION_OVERHEAD_TOKENS
    for fragment in fragments:
        if (size := estimate_tokens(_bullet(fragment))) <= room:
            room -= size
            kept.append(fragment)
    return kept


def memory_section(fragments: list[Fragment], held: str = "") -> str:
    """The fragments that `held` lacks."""
    bullets = [bullet for bullet in map(_bullet, fragments) if bullet not in held]
    return tagged("memory", "".join(bullets).strip()) if bullets else ""


def _bullet(fragment: Fragment) -> str:
    place = escape_sections(one_line(str(fragment.get("cite") or "")))
    label = ", ".join(filter(None, [fragment.get("date"), place, "from outside" if fragment.get("outside") else ""]))
    text = escape_sections(visible(fragment["text"])).strip().replace("\n", "\n  ")
    return f"- [{label}] {text}\n" if label else f"- {text}\n"


def skills_section(catalog: Catalog, names: list[str], room: int, held: str = "") -> tuple[str, list[str]]:
    """The instructions of matched skills that `held` lacks, and notes on what was cut."""
    parts, cut = [], []
    room -= SECTION_OVERHEAD_TOKENS
    for name in filter(catalog.capabilities.__contains__, names):
        body = catalog.capabilities[name].instructions().strip()
        whole = escape_sections(visible(f"# Skill: {name}\n{body}\n"))
        if not body or whole.strip() in held:
            continue
        if estimate_tokens(whole) > room:
            cut.append(f"{'the middle of ' if room >= MIN_SKILL_TOKENS else ''}the instructions of {name}")
            if room < MIN_SKILL_TOKENS:
                continue
        parts.append(fit_middle(whole, room, f"load {name} for the whole"))
        room -= estimate_tokens(parts[-1]) + 1
    return (tagged("skills", "\n".join(parts).strip()) if parts else ""), cut
