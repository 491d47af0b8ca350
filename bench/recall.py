"""How much of each question's evidence is recalled, and what each signal of the ranking earns.

FOLDER holds the sets, as files named SET-N.json; docs/figures.md says where they come from. A file is a conversation:

    {"turns": [{"id": "t1", "date": "2024-03-15", "time": "08:05", "text": "...", "reply": "..."}],
     "questions": [{"question": "...", "evidence": ["t1"]}],
     "reply_questions": [{"question": "...", "passage": "a sentence of some reply"}]}

"reply" and "reply_questions" may be left out. A file may instead be a list of {"preference", "question"}; each
preference is then said once in a conversation of the set `beam`.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

from wolftools.base.text import one_line
from wolftools.memory.formats.episodes import HEADLINE_CHARS
from wolftools.memory.index.embedder import embedder
from wolftools.memory.index.semantic import embed_everything
from wolftools.memory.recall import ranking
from wolftools.memory.recall.search import Query, recall
from wolftools.warm import client
from wolftools.workspace.paths import Workspace

BUDGET_CHARS, DATE_CHARS, CHARS_PER_TOKEN = 8000, 10, 4
# A long message counts as recalled when most phrases of its opening are.
OPENING_CHARS, PHRASE_WORDS, MOST = 400, 5, 0.8
NEEDING_NO_MEMORY = (
    "great, cheers",
    "yes, do that",
    "what is the square root of 1764?",
    "list the ten largest files in this directory",
    "how many ounces are in a kilogram?",
    "write a shell loop that pings three hosts",
    "is the printer on the network?",
    "spell 'necessary' backwards",
    "explain the difference between a process and a thread",
    "unzip the archive and delete it afterwards",
)
# Each signal, and the values of ranking.py's constants that switch it off.
SIGNALS = {
    "opening": {"LATE": 1},
    "neighbours": {"LENT": {}},
    "between turns": {"LENT_BETWEEN_TURNS": 1},
    "words of the reply": {"FROM_REPLY": 0},
    "same day": {"SAME_DAY": 0},
    "date": {"DATE": 0},
    "label": {"LABEL": 0},
    "preference": {"PREFERENCE": 0},
    "unasked preference": {"UNASKED_PREFERENCE": 0},
    "rule": {"RULE": 0},
    "length": {"LENGTH": 0},
    "substance": {"SUBSTANCE": 0},
    "later piece": {"LATER_PIECE": 0},
    "meaning of neighbours": {"OWN_MEANING": 1},
}


class Case(NamedTuple):
    conversation: dict
    workspace: Workspace


def read_set(folder: Path, name: str) -> list[dict]:
    files = [json.loads(path.read_bytes()) for path in sorted(folder.glob(f"{name}-*.json"))]
    if not files:
        raise SystemExit(f"{folder}: has no {name}-N.json; see --help for the files")
    if isinstance(files[0], dict):
        return files
    hosts = read_set(folder, "beam")
    return [planted(host, preferences) for host, preferences in zip(hosts[len(hosts) // 2 :], files, strict=False)]


def planted(host: dict, preferences: list[dict]) -> dict:
    chance, turns, questions = Random(1), host["turns"].copy(), []
    for pair in preferences:
        place, name = chance.randrange(len(turns)), f"preference {len(questions)}"
        when = {"date": turns[place]["date"], "time": turns[place]["time"]}
        turns.insert(place, {"id": name, **when, "text": pair["preference"], "reply": "Noted."})
        questions.append({"question": pair["question"], "evidence": [name]})
    return {"turns": turns, "questions": questions}


def write_days(folder: Path, turns: list[dict]) -> None:
    days = defaultdict(str)
    for turn in turns:
        if "reply" in turn:
            days[turn["date"]] += f"\n## {turn['time']} — {one_line(turn['text'], HEADLINE_CHARS)}\n"
            days[turn["date"]] += f"- **User:** {turn['text']}\n- **Tools:** none\n"
            days[turn["date"]] += f"- **Response:** {turn['reply']}\n"
        else:
            days[turn["date"]] += f"- {turn['time']} — {turn['text']}\n"
    for day, entries in days.items():
        (folder / f"brain/hippocampus/episodes/{day}.md").write_text(f"# {day}\n\n{entries}", encoding="utf-8")


@contextmanager
def remembered(conversation: dict, folder: Path, semantic: bool) -> Iterator[Case]:
    """A workspace that holds the conversation. One that is already in `folder` is used again."""
    workspace = Workspace(folder)
    if not folder.exists():
        subprocess.run([Path(sys.executable).with_name("wolf-init"), "-w", folder], capture_output=True, check=True)
        write_days(folder, conversation["turns"])
    (folder / "brain/config.json").write_text(json.dumps({"ras": {"semantic": semantic}}))
    try:
        if embed := embedder(workspace):
            embed_everything(workspace, embed, lambda done, total: None)
        yield Case(conversation, workspace)
    finally:
        client.stop(workspace)


def selection(case: Case, message: str) -> str:
    """What is recalled on the day after the conversation, as far as the budget goes."""
    last_day = max(turn["date"] for turn in case.conversation["turns"])
    query = Query(message, datetime.fromisoformat(f"{last_day}T12:00Z") + timedelta(days=1))
    texts, spent = [], 0
    for fragment in recall(case.workspace, query, embedder(case.workspace)).fragments:
        spent += len(fragment.text) + DATE_CHARS
        if spent <= BUDGET_CHARS:
            texts += fragment.text.split()
    return " ".join(texts)


def phrases(text: str) -> set[str]:
    words = re.findall(r"\w+", text.lower())
    starts = range(max(len(words) - PHRASE_WORDS, 0) + 1)
    return {" ".join(words[start : start + PHRASE_WORDS]) for start in starts}


def holds(selected: str, evidence: str) -> bool:
    wanted = phrases(evidence[:OPENING_CHARS])
    return evidence in selected or len(wanted & phrases(selected)) / len(wanted) >= MOST


def measure(case: Case) -> dict[str, list[float]]:
    said, figures = {turn["id"]: turn["text"] for turn in case.conversation["turns"]}, defaultdict(list)
    for question in case.conversation["questions"]:
        selected = selection(case, question["question"])
        figures["recall"].append(mean(holds(selected, said[turn]) for turn in question["evidence"]))
        figures["tokens"].append(len(selected) / CHARS_PER_TOKEN)
    for question in case.conversation.get("reply_questions", []):
        figures["replies"].append(holds(selection(case, question["question"]), question["passage"]))
    figures["off topic"] = [len(selection(case, message)) / CHARS_PER_TOKEN for message in NEEDING_NO_MEMORY]
    return figures


def evaluate(conversations: list[dict], folder: Path, semantic: bool, signals: list[str]) -> dict[str, dict]:
    """The mean figures with every signal, under "", and without each of `signals`."""
    runs = {signal: defaultdict(list) for signal in ("", *signals)}
    for number, conversation in enumerate(conversations):
        with remembered(conversation, folder / str(number), semantic) as case:
            for signal, figures in runs.items():
                with ExitStack() as patches:
                    for constant, value in SIGNALS.get(signal, {}).items():
                        patches.enter_context(patch.object(ranking, constant, value))
                    for name, values in measure(case).items():
                        figures[name] += values
    return {signal: {name: mean(values) for name, values in figures.items()} for signal, figures in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("sets", metavar="SET", nargs="*", help="by default, all that FOLDER holds")
    parser.add_argument("--semantic", action="store_true", help="use embeddings")
    parser.add_argument("--ablate", nargs="*", choices=SIGNALS, metavar="SIGNAL", help="what these earn, or all")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the workspaces here, to embed them only once")
    options = parser.parse_args()
    signals = [] if options.ablate is None else options.ablate or list(SIGNALS)
    names = options.sets or sorted({path.name.rpartition("-")[0] for path in options.folder.glob("*-*.json")})
    if not names:
        parser.error(f"{options.folder} holds no SET-N.json")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            folder = (options.keep or Path(scratch)).resolve() / name
            runs = evaluate(read_set(options.folder, name), folder, options.semantic, signals)
            whole = runs.pop("")
            print(json.dumps({"set": name} | {key: round(value, 3) for key, value in whole.items()}), flush=True)
            for signal, without in runs.items():
                earned = {key: round(whole[key] - without[key], 3) for key in whole}
                print(json.dumps({"set": name, "earned by": signal} | earned), flush=True)


if __name__ == "__main__":
    main()
