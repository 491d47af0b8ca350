"""`written/` holds what OpenClaw 2026.9.6, nanobot 0.3.5, Hermes 0.19.0 and llm 0.36 wrote against a scripted model."""

import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import json5
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.exports import chat, zipped

from wolftools.base.errors import InputError
from wolftools.importing import claude_code, exports, hermes, homes, nanobot, openclaw
from wolftools.importing.found import Conversation, Found, Progress
from wolftools.importing.history import turns
from wolftools.importing.run import recognise

EPISODES = "brain/hippocampus/episodes/*"


def written(folder, name):
    root = shutil.copytree(Path(__file__).with_name("written") / name, folder / name)
    for dump in root.rglob("*.sql"):
        with closing(sqlite3.connect(dump.with_suffix(""))) as database:
            database.executescript("PRAGMA synchronous = OFF;" + dump.read_text())
    return root


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["openclaw", "nanobot", "hermes", "llm"])
def test_what_each_wrote_arrives_once_and_is_unchanged(wolf, name):
    root = written(wolf.path, name)
    (root / ".env").write_text("OPENAI_API_KEY=sk-home-0123456789\n")
    source, empty = contents(root), contents(wolf.workspace)
    plan = wolf.run("wolf-import", "--dry-run", root).record
    assert contents(wolf.workspace) == empty
    done = wolf.run("wolf-import", root).record
    assert (done["format"], done["added"]) == (name, plan["added"])
    assert "ferry leaves at nine" in wolf.read(EPISODES) and "sk-home-0123456789" not in wolf.read("**/*")
    assert ("pitchfork" in wolf.read(EPISODES)) == (name in ("openclaw", "llm"))
    after = contents(wolf.workspace)
    assert wolf.run("wolf-import", root).record["added"] == {}
    assert (contents(wolf.workspace), contents(root)) == (after, source)


def test_what_could_act_arrives_off_and_the_owners_files_stay(wolf):
    root = written(wolf.path, "nanobot")
    config = json.loads((root / "config.json").read_text())
    config["tools"] = {"mcpServers": {"clock": {"command": "clock", "env": {"DB_PASS": "clock-0123456789"}}}}
    (root / "config.json").write_text(json.dumps(config))
    (skill := root / "workspace/skills/tides").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tides\ndescription: Tides\n---\nRun it.\n")
    (skill / "run.sh").write_text("echo high\n")
    (root / "workspace/SOUL.md").write_text("You are Pip.\n")
    wolf.write("brain/identity/soul.md", "You are mine.\n")
    wolf.run("wolf-import", "--keys", root)
    assert wolf.read("brain/identity/soul.md") == "You are mine.\n" and "Pip" in wolf.read("brain/identity/*")
    assert "Which bin" in wolf.read("brain/brainstem/heartbeat.md") and "Bins" not in wolf.run("wolf-cron", "list").out
    assert wolf.config["disabled_capabilities"] == ["tides"] and wolf.files("skills/tides/run.sh")
    assert wolf.config["mcpServers"]["clock"]["env"] == {"DB_PASS": "${MCP_CLOCK_DB_PASS}"}
    assert "MCP_CLOCK_DB_PASS=clock-0123456789" in wolf.read("secrets.env")
    assert "names no server" in wolf.run("wolf-tool", "refresh", "clock", status=None).err


def test_history_is_recalled_with_its_date_and_summarised_only_when_asked(wolf, model):
    chats = [chat(0, "My boat is called Tern"), chat(1, "Ferry times?", "At nine.", citations=[{"url": "x"}])]
    wolf.run("wolf-import", zipped(wolf.cwd / "export.zip", chats))
    assert wolf.run("wolf-index", "search", "boat").records[0]["date"] == "2020-09-13"
    assert wolf.read(EPISODES).count('"outside":true,"owner_spoke":true') == 1
    wolf.run("wolf-consolidate")
    assert not model.requests
    wolf.run("wolf-consolidate", "--imported", status=None)
    assert model.requests


def test_an_import_that_stopped_before_its_ledger_doubles_nothing(wolf):
    root = written(wolf.path, "hermes")
    wolf.run("wolf-import", root)
    before = contents(wolf.workspace / "brain")
    (wolf.workspace / "brain/hippocampus/imported.jsonl").unlink()
    wolf.run("wolf-import", root)
    assert contents(wolf.workspace / "brain") == before


def test_a_cut_export_is_named_and_its_whole_conversations_arrive(wolf):
    (wolf.cwd / "conversations.json").write_text(json.dumps([chat(0, "Tern"), chat(1, "Gull")])[:-30])
    assert "cut off" in wolf.run("wolf-import", "conversations.json", status=2).err
    assert "Tern" in wolf.read(EPISODES)


def test_claude_and_claude_code_keep_only_what_the_owner_typed(wolf):
    said = {"uuid": "m", "sender": "human", "created_at": "2026-05-01T12:00:00Z", "text": "My boat is Tern"}
    wolf.run("wolf-import", zipped(wolf.cwd / "claude.zip", [{"uuid": "c", "chat_messages": [said]}]))
    line = {"type": "user", "sessionId": "s", "timestamp": "2026-05-01T12:00:00Z"}
    texts = ["Why does make fail?", "<command-name>/clear</command-name>"]
    lines = [json.dumps(line | {"uuid": text, "message": {"content": text}}) for text in texts]
    (wolf.cwd / "s.jsonl").write_text("\n".join(lines))
    wolf.run("wolf-import", "s.jsonl")
    day = wolf.read("brain/hippocampus/episodes/2026-05-01.md")
    assert "Tern" in day and "make fail" in day and "/clear" not in day


def test_an_export_inside_the_privacy_portals_zip_is_found(wolf):
    inner = zipped(wolf.cwd / "inner.zip", [chat(1, "My boat is Tern")])
    with zipfile.ZipFile(wolf.cwd / "portal.zip", "w", zipfile.ZIP_DEFLATED) as outer:
        outer.write(inner, "User Online Activity/Conversations__a-chatgpt-0001.zip")
        outer.writestr("User Online Activity/Files.zip", "not a zip")
    wolf.run("wolf-import", "portal.zip")
    assert "Tern" in wolf.read(EPISODES)
    shutil.unpack_archive(wolf.cwd / "portal.zip", wolf.cwd / "unpacked")
    assert exports.maker(wolf.cwd / "unpacked") == "chatgpt"


@given(st.permutations(range(6)))
def test_claudes_messages_without_parents_are_sorted_by_time(order):
    said = [
        {"sender": "assistant" if n % 2 else "human", "created_at": f"2026-05-01T12:0{n}:00Z", "text": str(n)}
        for n in order
    ]
    (conversation,) = exports.claude({"chat_messages": said})
    assert [message.text for message in conversation.messages] == list("012345")


def test_a_chat_that_anyone_could_write_in_is_outside_text_with_its_scope(wolf):
    root = written(wolf.path, "nanobot")
    (session,) = root.glob("sessions/*/*.jsonl")
    session.write_text(session.read_text().replace("cli:direct", "telegram:42"))
    assert wolf.run("wolf-import", root).record["unproven"] == {"telegram:42": 2}
    assert wolf.read(EPISODES).count('"scope":"channel=telegram,recipient=42","outside":true}') == 2


WORDS = (
    "type role user assistant message content text parts mapping parent id uuid parentUuid chat_messages sender human "
    "author timestamp create_time tool_calls name schedule everyMs at expr payload argv tool_use current_node"
)
words = st.sampled_from(WORDS.split())
values = st.recursive(
    st.none() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=6,
)
objects = st.dictionaries(words, values, max_size=5)


@given(objects, st.sampled_from(["user", "assistant"]))
def test_each_parser_takes_fields_of_any_type(fields, role):
    lines = [fields, fields | {"role": role, "type": role, "uuid": "u", "message": fields}]
    found = [
        *exports.chatgpt(fields | {"mapping": {"n": {"message": fields | {"author": {"role": role}}}}}),
        *exports.claude(fields | {"chat_messages": lines}),
        claude_code.conversation("c", lines),
        hermes.conversation(fields, lines),
        nanobot.conversation("c", lines),
        openclaw.conversation("c", fields, [{"type": "message", "message": line} for line in lines]),
        openclaw.job(fields),
        homes.job({"schedule": fields}, "prompt"),
    ]
    for conversation in (each for each in found if isinstance(each, Conversation)):
        assert all(turn.outside for turn in turns(conversation, owners=False))


def spoil_a_field(path, rng, value):
    whole = place = (yaml.safe_load if path.suffix == ".yaml" else json5.loads)(path.read_text())
    while True:
        key = rng.choice(list(place) if isinstance(place, dict) else range(len(place)))
        if not (isinstance(place[key], dict | list) and place[key] and rng.random() < 0.8):
            break
        place = place[key]
    place[key] = value
    path.write_text(json.dumps(whole))


def spoil_a_column(path, rng, value):
    with closing(sqlite3.connect(path)) as database, database, suppress(sqlite3.Error):
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        name = rng.choice([name for name in names if database.execute(f"SELECT 1 FROM {name}").fetchone()])
        column = rng.choice([row[1] for row in database.execute(f"PRAGMA table_info({name})")])
        database.execute(f'UPDATE {name} SET "{column}" = ?', [value and json.dumps(value)])


@pytest.mark.parametrize("name", ["openclaw", "nanobot", "hermes", "llm"])
@settings(max_examples=25)
@given(rng=st.randoms(use_true_random=False), value=values, text=st.text("#-§*\r\n a1:"))
def test_a_home_with_any_value_in_any_place_is_read_or_refused(tmp_path_factory, name, rng, value, text):
    root = written(tmp_path_factory.mktemp("home"), name)
    path = rng.choice(sorted(path for path in root.rglob("*.*") if path.suffix not in (".sql", ".jsonl")))
    if path.suffix == ".md":
        path.write_text(text)
    else:
        (spoil_a_column if path.suffix in (".db", ".sqlite") else spoil_a_field)(path, rng, value)
    with suppress(InputError):
        source, read = recognise(root)
        assert source == name and all(isinstance(found, Found | Progress) for found in read(root))


@given(st.lists(st.dictionaries(st.text(), st.text(), max_size=2), max_size=4), st.integers(1, 20))
def test_a_list_reads_the_same_in_pieces_of_any_size(items, chunk):
    assert list(exports.list_items(io.StringIO(json.dumps(items)), chunk)) == items


@pytest.mark.parametrize("command", ["wolf-import x", "wolf -a work import x", "true && env wolf-'import' x"])
def test_no_rule_lets_the_model_import(wolf, command):
    wolf.configure(allow=["shell_exec"])
    checked = wolf.run("wolf-tool", "check", "shell_exec", json.dumps({"command": command}), status=None)
    assert checked.record["verdict"] == "confirm"


def test_another_agents_folder_as_the_workspace_names_the_command(home):
    (home.cwd / "SOUL.md").write_text("You are Pip.")
    assert "wolf-import" in home.run("wolf-session", "list", "-w", ".", status=2).err
    assert "wolf-import" in home.run("wolf-init", "-w", ".").err


@pytest.mark.parametrize("given", ["A2:2 Q2:2 A1:1 Q1:1", "Q1:1 A1:2 Q2:2 A2:3"])
def test_a_reply_with_its_questions_time_stays_under_it(given):
    messages = [
        {"sender": "human" if text[0] == "Q" else "assistant", "text": text, "created_at": f"2025-01-01T10:0{minute}Z"}
        for text, minute in (each.split(":") for each in given.split())
    ]
    (conversation,) = exports.claude({"uuid": "c", "chat_messages": messages})
    assert [said.text for said in conversation.messages] == ["Q1", "A1", "Q2", "A2"]
