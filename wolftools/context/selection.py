"""The first stage: which memories and skills matter to a message, and which tools are offered with them."""

import os
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime

from msgspec.structs import asdict

from wolftools.base.text import clip, estimate_tokens
from wolftools.context.budget import Budget, load_budget, newest_turns
from wolftools.context.late_tools import CALL_TOOL
from wolftools.context.request import ContextOptions, checked_request, thresholds
from wolftools.context.resets import cleared_by_pause
from wolftools.memory.index.embedder import embedder
from wolftools.memory.index.sources import cite
from wolftools.memory.index.words import words
from wolftools.memory.recall.search import Fragment as Recalled
from wolftools.memory.recall.search import Query, recall
from wolftools.records.messages import Message, ToolDefinition, block_text, blocks, calls_of, text_of, tool_tokens
from wolftools.records.stages import Fragment, Request, Selection
from wolftools.sessions.history import History, load_history
from wolftools.sessions.session import Session
from wolftools.tools.registry.catalog import Catalog, load_catalog
from wolftools.workspace.paths import Workspace

MAX_SKILLS = 4
SKILL_TOKENS = 2500  # For the tools and instructions of all matched skills, though the best always joins.
EARLIER_MESSAGES = 4
LEFT_OUT_SHOWN = 10
PER_TRIGGER = 0.6
PER_DESCRIPTION_WORD = 0.2  # So one shared word is chance, and two pass the default threshold.
WHOLE_MESSAGE = 0.9  # For a capability that accounts for every word.
MESSAGE_CHARS = 4000
LONGEST_STEMMED = 20  # SQLite cuts the middle out of a longer word, or one with a digit.
THAI_LETTERS = 5  # About a word.

_IDEOGRAPHS_START = "\u3040"  # From here on, scripts put no spaces between words.
_WORD = re.compile(r"[a-z0-9]+")
_FILLER = """a about all also an and any are as asked asks at be by can do does for from get has have how i if in into
is it its me my need needs not of on one or please so that the their them then this to up use used user using want
wants was what when where which who why will with you your
al como con cuando de del el en es esta este la las lo los mi para por que se su tu un una y
au avec ce dans des du est et il je le les mon ou pas pour quand qui sur une vous
auf das dem den der die ein eine einen es fur ich im ist mit nicht oder sie und von wenn wie zu
com da dos em na nao no o os quando um uma che di e gli non per"""
_CYRILLIC_FILLER = """в вы для и из или как когда мне на не по с то ты у что это я"""
# Grammar and small talk. A pair of letters that holds one of the first, or is one of the rest, is no topic.
_FILLER_LETTERS = "的了是我你您他她它们吗呢吧啊呀么这那就都也很不在和或与个请們嗎麼這個請與는을를"
_FILLER_PAIRS = """使用 用户 用戶 可以 需要 帮助 幫助 帮忙 技能 时候 時候 今天 明天 现在 現在 最近 一下 一些 没有 沒有
如何 如果 谢谢 謝謝 知道 觉得 覺得 问题 問題 进行 進行 支持 提供 今日 場合
니다 합니 습니 세요 하세 사용 용자 해주 주세"""


def select(workspace: Workspace, given: Request, options: ContextOptions) -> Selection:
    request = checked_request(workspace, given)
    history = History() if request.new else load_history(Session(workspace, request.session))
    history = cleared_by_pause(workspace, history, options.now, guest=request.guest) or history
    budget = load_budget(workspace)
    return choose(workspace, request, options, history, catalog_for(workspace, request.guest), budget)


def choose(
    workspace: Workspace, request: Request, options: ContextOptions, history: History, catalog: Catalog, budget: Budget
) -> Selection:
    least = thresholds(workspace, options)
    held = newest_turns(history, budget.usable // 2, step=1)  # What is sure to survive any cut.
    said = [text_of(message) for message in held.messages if message["role"] != "tool" and text_of(message)]
    now, room = workspace.now(options.now), budget.sections["memory"] if options.budget is None else options.budget
    items = _open_items(workspace, request, now, room // 2)
    query = Query(
        message=request.message,
        now=now,
        scope=request.scope,
        guest=request.guest,
        budget=room - sum(estimate_tokens(item["text"]) for item in items),
        threshold=least["memory"],
        earlier=tuple(said[-EARLIER_MESSAGES:]),
        held_turns=frozenset(turn.id for turn in held.turns if turn.id),
        held_text="\n".join(block_text(b) for m in held.messages for b in blocks(m) if "part" not in b),
        explain=options.explain,
    )
    recalled = recall(workspace, query, embedder(workspace))
    skills = score_capabilities(catalog, request.message)
    taken = _affordable(catalog, [pair for pair in skills if pair[1] >= least["skills"]][:MAX_SKILLS])
    shown = None if options.explain else LEFT_OUT_SHOWN
    return Selection(
        **asdict(request),
        memory=[*items, *(_fragment(workspace, fragment) for fragment in recalled.fragments)],
        skills=[{"name": name, "score": score} for name, score in taken],
        thresholds=least,
        left_out={
            "memory": [_fragment(workspace, item, brief=not options.explain) for item in recalled.left_out[:shown]],
            "skills": [{"name": name, "score": score} for name, score in skills[len(taken) :]][:shown],
        },
        now=query.now.isoformat() if options.now else None,
    )


def _open_items(workspace: Workspace, request: Request, now: datetime, room: int) -> list[Fragment]:
    if not workspace.todo.exists():
        return []
    from wolftools.context.open_items import open_items

    return open_items(workspace, request, now, room)


def _affordable(catalog: Catalog, matched: list[tuple[str, float]]) -> list[tuple[str, float]]:
    room = SKILL_TOKENS
    for taken, (name, _) in enumerate(matched):
        capability = catalog.capabilities[name]
        added = [tool.definition() for tool in capability.tools if not (capability.always and tool.upfront)]
        room -= estimate_tokens(capability.instructions()) + tool_tokens(added)
        if taken and room < 0:
            return matched[:taken]
    return matched


def _fragment(workspace: Workspace, fragment: Recalled, *, brief: bool = False) -> Fragment:
    text = workspace.secrets.redact(fragment.text)
    record: Fragment = {
        "text": clip(text, 80) if brief else text,
        "source": str(workspace.root / fragment.source),
        "line": fragment.line,
        "score": round(fragment.score, 3),
        "date": fragment.date,
        "outside": fragment.outside,
        "reason": fragment.reason,
    }
    if os.path.isabs(fragment.source):
        record["cite"] = cite(fragment.source, fragment.line, fragment.page)
    if fragment.page:
        record["page"] = fragment.page
    return record


def score_capabilities(catalog: Catalog, message: str) -> list[tuple[str, float]]:
    """Every capability that matches at all, best first. Each piece of evidence takes its share of the doubt left."""
    message = message[:MESSAGE_CHARS]
    texts = {message, _FILLER}.union(*((name, c.description, *c.triggers) for name, c in catalog.capabilities.items()))
    stems = _stems(texts | set(map(_parted_words, texts)))
    phrase = f" {' '.join(stems[message])} "
    content = _topics(message, stems).difference(stems[_FILLER], _CYRILLIC_FILLER.split())
    doubts, explained = {}, {}
    for name, capability in catalog.capabilities.items():
        said = {" ".join(stems[t]): t for t in (name, *capability.triggers) if stems[t]}
        triggers = [trigger for stemmed, trigger in said.items() if f" {stemmed} " in phrase]
        shared, named = content & _topics(capability.description, stems), content & _topics(name, stems)
        # One word of a long name says little, but two are as good as triggers.
        named = named if len(named) > 1 and name not in triggers else set()
        doubts[name] = (1 - PER_TRIGGER) ** (len(triggers) + len(named)) * (1 - PER_DESCRIPTION_WORD) ** len(shared)
        explained[name] = shared.union(named, *(content & _topics(trigger, stems) for trigger in triggers))
    claims = Counter(word for found in explained.values() for word in found)
    weights = {word: 1 / max(claims[word], 1) for word in content}  # A word that many claim tells none apart.
    scored, total = [], sum(weights.values())
    for name, doubt in doubts.items():
        share = sum(map(weights.__getitem__, explained[name])) / total if len(explained[name]) > 1 else 0
        if doubt < 1:
            scored.append((1 - doubt * (1 - WHOLE_MESSAGE * share**2), name))
    return [(name, round(score, 3)) for score, name in sorted(scored, key=lambda pair: (-round(pair[0], 9), pair[1]))]


def _topics(text: str, stems: dict[str, list[str]]) -> set[str]:
    """Its words. Where a script does not part them, runs of letters stand in: single ones are shared by chance."""
    if text.isascii():
        return set(stems[text])
    topics = set(stems[_parted_words(text)])
    for run in re.findall("[\u0e00-\u0eff]+", text):
        topics.update(run[start : start + THAI_LETTERS] for start in range(len(run) - THAI_LETTERS + 1))
    # Hiragana is grammar. A run of katakana is one word.
    topics.update(re.findall("[\u30a1-\u30fa\u30fc]{2,}", text))
    bare = re.sub(f"{'|'.join(_FILLER_PAIRS.split())}|[{_FILLER_LETTERS}]", " ", text)
    return topics.union(re.findall("(?=([\u3400-\u9fff\uac00-\ud7af]{2}))", bare))


def _parted_words(text: str) -> str:
    return text if text.isascii() else re.sub(f"[\u0e00-\u0eff{_IDEOGRAPHS_START}-\U0010ffff]", " ", text)


def _stems(texts: set[str]) -> dict[str, list[str]]:
    """The words of each text, through the Porter stemmer that the index uses."""
    split = {text: _WORD.findall(text.lower()) if text.isascii() else words(_spaced(text)) for text in texts}
    vocabulary = {word for found in split.values() for word in found}
    english = [word for word in vocabulary if word.isascii() and word.isalpha() and len(word) <= LONGEST_STEMMED]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE porter USING fts3tokenize(porter)")
        rows = database.execute("SELECT token FROM porter WHERE input = ?", [" ".join(english)])
        stem = {word: token for word, (token,) in zip(english, rows, strict=True)}
    return {text: [stem.get(word, word) for word in found] for text, found in split.items()}


def _spaced(text: str) -> str:
    return "".join(f" {character} " if character >= _IDEOGRAPHS_START else character for character in text)


def catalog_for(workspace: Workspace, guest: bool) -> Catalog:
    catalog = load_catalog(workspace)
    return catalog.for_guest(workspace) if guest else catalog


def standing_tools(catalog: Catalog) -> list[ToolDefinition]:
    """The tools that every prompt has."""
    always = [tool for capability in catalog.capabilities.values() if capability.always for tool in capability.tools]
    upfront = [tool for tool in (*always, *catalog.builtin_tools()) if tool.upfront]
    standing = [tool.definition() for tool in upfront if tool.available]
    # Whoever can load a capability needs a way to call its tools. A tool of the user's keeps its name.
    return [*standing, CALL_TOOL] if catalog.builtin_tools() and CALL_TOOL["name"] not in catalog.tools else standing


def with_capabilities(tools: list[ToolDefinition], catalog: Catalog, names: Iterable[str]) -> list[ToolDefinition]:
    """`tools`, followed by whatever the named capabilities add."""
    joined = {tool["name"]: tool for tool in tools}
    for name in filter(catalog.capabilities.__contains__, names):
        for tool in catalog.capabilities[name].tools:
            if tool.available:
                joined.setdefault(tool.name, tool.definition())
    return list(joined.values())


def offer(catalog: Catalog, wanted: Iterable[str], room: int) -> tuple[list[ToolDefinition], list[str], list[str]]:
    """The tools, the capabilities that joined the standing ones, and those that found no room."""
    tools, joined, crowded_out = standing_tools(catalog), [], []
    room += tool_tokens(tools)
    for name in dict.fromkeys(wanted):
        more = with_capabilities(tools, catalog, [name])
        if tool_tokens(more) > room:
            crowded_out.append(name)
        elif len(more) > len(tools):
            tools = more
            joined.append(name)
    return tools, joined, crowded_out


def capabilities_used(catalog: Catalog, messages: Iterable[Message]) -> list[str]:
    """The capabilities behind the calls in `messages`, but for calls to standing tools."""
    standing = {tool["name"] for tool in standing_tools(catalog)}
    called = (call["name"] for message in messages for call in calls_of(message) if call["name"] not in standing)
    return list(dict.fromkeys(catalog.tools[name].capability for name in called if name in catalog.tools))
