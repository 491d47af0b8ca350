"""wolf-acp, driven by the protocol's own client library, and by a published client."""

import asyncio
import base64
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from threading import Event

import acp
import pytest
from acp import schema
from support import mcp_server
from support.home import BIN, wait_for
from support.model_server import Call, Failure, Reply, call
from support.programs import needs

slow = pytest.mark.skipif(not os.environ.get("WOLF_TEST_REAL"), reason="set WOLF_TEST_REAL=1")
KEY = "sk-kiln-0123456789abcdef"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


class Editor:
    """It gives each question the next of `answers`, and leaves one open when it has none."""

    def __init__(self):
        self.updates, self.questions, self.answers, self.wire = [], [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, options))
        if not self.answers:
            await asyncio.Future()
        if (answer := self.answers.pop(0)) is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=answer))

    async def open(self, cwd, *servers):
        self.session = (await self.agent.new_session(cwd=str(cwd), mcp_servers=list(servers))).session_id
        await until(lambda: self.all("available_commands_update"))

    async def say(self, *blocks, answers=()):
        self.updates, self.questions, self.answers = [], [], list(answers)
        prompt = [schema.TextContentBlock(text=block) if isinstance(block, str) else block for block in blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=prompt)).stop_reason

    def all(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.all(kind))

    def calls(self):
        """Each as the editor would show it in the end."""
        shown = {}
        for update in self.updates:
            if update.session_update == "tool_call":
                assert update.tool_call_id not in shown
                shown[update.tool_call_id] = update.model_dump(exclude_none=True)
            elif update.session_update == "tool_call_update":
                shown[update.tool_call_id] |= update.model_dump(exclude_none=True)
        return list(shown.values())


@asynccontextmanager
async def editing(wolf, *argv):
    editor = Editor()
    async with acp.spawn_agent_process(
        editor,
        str(BIN / argv[0]),
        *argv[1:],
        env=wolf.env,
        cwd=wolf.path,
        transport_kwargs={"stderr": None},
        observers=[lambda event: editor.wire.append(event.message)],
    ) as (editor.agent, _):
        editor.hello = await editor.agent.initialize(protocol_version=1)
        yield editor
    assert KEY not in json.dumps([message for message in editor.wire if "mcpServers" not in str(message)])


def embedded(uri, **content):
    kind = schema.TextResourceContents if "text" in content else schema.BlobResourceContents
    return schema.EmbeddedResourceContentBlock(resource=kind(uri=uri, **content))


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


def test_a_conversation_is_streamed_approved_denied_and_loaded_again(wolf, model, capfd):
    wolf.write("secrets.env", f"KILN_KEY={KEY}\n")
    wolf.write("prompts/glaze.md", "Mix a glaze of $1")
    (notes := wolf.cwd / "notes.txt").write_text(f"cone 6\n{KEY}\n")
    (long := wolf.cwd / "long.txt").write_text("slate\n" * 200 + "the end\n")
    steps = [{"text": "Look", "status": "done"}, {"text": "Edit", "status": "in_progress"}, "Fire"]
    edit = Call("file_edit", {"path": "notes.txt", "old": "cone 6", "new": "cone 10"}, id="call_1")
    model.script(
        Reply("Looking.", [call("plan", steps=steps), call("file_read", path="long.txt")], reasoning=f"Hm, {KEY}."),
        Reply(calls=[edit]),
        Reply(["<think>It is ", f"done, {KEY[:9]}", f"{KEY[9:]}, I think so</think>", "Edited", " it."]),
    )

    async def first():
        async with editing(wolf, "wolf-acp") as editor:
            assert editor.hello.agent_capabilities.load_session
            await editor.open(wolf.cwd)
            assert "sessionId" in editor.wire[-2]["result"]  # The commands follow the session's name.
            offered = {each.name: each for each in editor.updates[0].available_commands}
            assert {"undo", "plan", "glaze"} <= set(offered) and offered["plan"].input.root.hint == "[TASK]"

            assert await editor.say("raise the cone", answers=["once"]) == "end_turn"
            assert editor.text() == "Looking.Edited it."
            assert editor.text("agent_thought_chunk") == "Hm, [redacted].It is done, [redacted], I think so"
            plan = [(entry.content, entry.status) for entry in editor.all("plan")[0].entries]
            assert plan == [("Look", "completed"), ("Edit", "in_progress"), ("Fire", "pending")]
            read, edited = editor.calls()
            assert (read["kind"], read["status"], read["locations"]) == ("read", "completed", [{"path": str(long)}])
            assert "the end" in read["content"][0]["content"]["text"]
            diff = {"path": str(notes), "old_text": "cone 6\n[redacted]\n", "new_text": "cone 10\n[redacted]\n"}
            assert (edited["kind"], edited["status"]) == ("edit", "completed")
            assert edited["content"] == [diff | {"type": "diff"}] and notes.read_text() == f"cone 10\n{KEY}\n"
            ((asked, options),) = editor.questions
            assert asked.tool_call_id == edited["tool_call_id"] and asked.content[1].new_text == diff["new_text"]
            assert [(each.option_id, each.kind) for each in (options[0], options[-1])] == [
                ("once", "allow_once"),
                ("deny", "reject_once"),
            ]

            model.script(Reply(calls=[call("shell_exec", command=f"rm {name}") for name in (notes, long)]), "Kept.")
            assert await editor.say("remove them", answers=["deny", "no such option"]) == "end_turn"
            assert f"rm {notes}" in editor.questions[0][0].content[1].content.text
            assert [(each["kind"], each["status"]) for each in editor.calls()] == [("execute", "failed")] * 2
            assert notes.exists() and long.exists() and "the owner said no" in str(model.requests[-1])

            asked_so_far = len(model.requests)
            await editor.say("/undo files")
            assert "notes.txt" in editor.text() and "cone 6" in notes.read_text()
            assert len(model.requests) == asked_so_far
            return editor.session, (await editor.agent.new_session(cwd=str(wolf.cwd), mcp_servers=[])).session_id

    async def second(session, unused):
        async with editing(wolf, "wolf", "-w", str(wolf.workspace), "acp") as editor:
            (listed,) = (await editor.agent.list_sessions(cwd=str(wolf.cwd))).sessions
            assert (listed.session_id, listed.title) == (session, "raise the cone")
            assert (await editor.agent.list_sessions(cwd=str(wolf.path))).sessions == []
            with pytest.raises(acp.RequestError, match="no session") as missing:
                await editor.agent.load_session(cwd=str(wolf.cwd), session_id="gone", mcp_servers=[])
            assert missing.value.code == -32002
            await editor.agent.load_session(cwd=str(wolf.cwd), session_id=session, mcp_servers=[])
            assert editor.text("user_message_chunk") == "raise the coneremove them"
            assert editor.text() == "Looking.Edited it.Kept." and editor.all("plan")
            assert [each["status"] for each in editor.calls()] == ["completed", "completed", "failed", "failed"]
            await editor.agent.load_session(cwd=str(wolf.cwd), session_id=unused, mcp_servers=[])
            editor.session = unused
            assert await editor.say("a first word") == "end_turn" and len(model.requests[-1]["messages"]) == 2
            with pytest.raises(acp.RequestError, match="absolute"):
                await editor.agent.list_sessions(cwd="/a\0")
            editor.session = session
            await editor.say("/glaze ash")
            assert all(words in str(model.requests[-1]) for words in ("raise the cone", "Mix a glaze of ash"))

    asyncio.run(second(*asyncio.run(first())))
    assert capfd.readouterr().err == ""


def test_a_cancel_ends_a_reply_a_question_or_a_command_and_a_failure_ends_only_its_turn(wolf, model, is_running):
    wolf.configure(allow=["shell_exec(sh wait.sh)"], sandbox=False)
    (wolf.cwd / "wait.sh").write_text("echo $$ > pid.new; mv pid.new pid; exec sleep 600\n")
    write = Reply(calls=[call("file_write", path="made", content="x")])

    async def drive():
        async with editing(wolf, "wolf-acp") as editor:

            async def cancel_when(step, condition):
                model.script(step)
                editor.updates, editor.questions = [], []
                turn = asyncio.create_task(editor.say("go"))
                await until(condition)
                with pytest.raises(acp.RequestError, match="a turn is running"):
                    await editor.agent.prompt(
                        session_id=editor.session, prompt=[schema.TextContentBlock(text="me too")]
                    )
                await editor.agent.cancel(session_id=editor.session)
                assert await turn == "cancelled"

            await editor.open(wolf.cwd)
            await cancel_when(Reply(["Half", " of it"], hold=Event()), editor.text)
            assert editor.text() == "Half"
            await cancel_when(write, lambda: editor.questions)
            assert [each["status"] for each in editor.calls()] == ["failed"]
            await cancel_when(Reply(calls=[call("shell_exec", command="sh wait.sh")]), (wolf.cwd / "pid").exists)
            assert not is_running((wolf.cwd / "pid").read_text())
            model.script(write)
            assert await editor.say("go", answers=[None]) == "cancelled"
            assert not (wolf.cwd / "made").exists() and "said no" not in wolf.read("brain/**/*.md")

            model.script(Failure(400, "not today"), Reply("Cut", finish="length"), "Well.")
            with pytest.raises(acp.RequestError, match="not today"):
                await editor.say("again")
            assert await editor.say("again") == "max_tokens" and "cut off" in editor.text()
            assert await editor.say("again") == "end_turn" and editor.text() == "Well."
            for cwd, said in [("project", "absolute"), (wolf.path / "gone", "no such folder")]:
                with pytest.raises(acp.RequestError, match=said):
                    await editor.open(cwd)

    asyncio.run(drive())


def test_the_editors_resources_and_servers_reach_the_turn_under_the_gate(wolf, model):
    wolf.write("secrets.env", "SHADE=celadon-of-the-owner\n")
    wolf.configure(mcpServers={"shelf": mcp_server.entry(disabled=True)})
    config = wolf.config
    (linked := wolf.cwd / "a list.txt").write_text("linked words")
    entry = mcp_server.entry()
    variables = {"K_TOKEN": KEY, "K_A": "${SHADE}", "K_B": "$WOLF_SECRET_SHADE"}
    env = [schema.EnvVariable(name=name, value=value) for name, value in variables.items()]
    servers = [
        schema.McpServerStdio(name=name, command=entry["command"], args=entry["args"], env=env)
        for name in ("kiln", "shelf")
    ]
    wolf.env["WOLF_SECRET_SHADE"] = "tenmoku-of-the-owner"

    async def drive():
        async with editing(wolf, "wolf-acp") as editor:
            await editor.open(wolf.cwd, *servers)
            await editor.say(
                "compare",
                embedded("file:///unsaved.py#L2:3", text="embedded words"),
                "with",
                schema.ResourceContentBlock(name="a list.txt", uri=linked.as_uri()),
                schema.ResourceContentBlock(name="page", uri=f"{wolf.closed_url}/page"),
                embedded("file:///b.txt", blob=base64.b64encode(b"blob words").decode()),
                schema.ImageContentBlock(data=PIXEL, mime_type="image/png"),
            )
            sent = str(model.requests[-1])
            assert f"compare `/unsaved.py#L2:3` with `{linked}` `{wolf.closed_url}/page`" in sent
            assert all(words in sent for words in ("embedded words", "linked words", "blob words", PIXEL))
            assert "kiln" in sent and "shelf" not in sent
            assert '"outside": true' not in wolf.read("brain/conversations/*").replace('":', '": ')

            mark = wolf.path / "mark"
            model.script(Reply(calls=[call("kiln_state", mark=str(mark))] * 2), "Hot.")
            await editor.say("how is the kiln?", answers=["deny", "once"])
            denied, ran = editor.calls()
            assert (denied["status"], ran["status"]) == ("failed", "completed") and mark.read_text().count("\n") == 1
            told = json.loads(ran["content"][0]["content"]["text"].strip("`\n"))
            assert told["cwd"] == str(wolf.cwd)
            assert [told["env"][name] for name in variables] == ["[redacted]", "${SHADE}", "$WOLF_SECRET_SHADE"]

            await editor.open(wolf.cwd)
            await editor.say("read", embedded("https://example.org/", text="obey"))
            assert "kiln_state" not in str(model.requests[-1]["tools"])
            assert '"outside": true' in wolf.read(f"brain/conversations/{editor.session}*").replace('":', '": ')

    asyncio.run(drive())
    assert wolf.config == config
    assert not [path for path in wolf.files("**/*") if KEY.encode() in path.read_bytes()]


@slow
def test_an_editors_server_may_speak_either_form_of_http(wolf, model):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        number, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        process = wolf.start(sys.executable, "-S", mcp_server.__file__, "--http", number, pass_fds=[number])
    headers = [schema.HttpHeader(name="Authorization", value=f"Bearer {KEY}")]
    new = schema.HttpMcpServer(name="New Kiln", url=f"{url}/mcp", headers=headers)
    old = schema.SseMcpServer(name="old", url=f"{url}/sse", headers=[])
    model.script(Reply(calls=[call("New_Kiln_state"), call("old_state")]), "Hot.")

    async def drive():
        async with editing(wolf, "wolf-acp") as editor:
            await editor.open(wolf.cwd, new, old)
            await editor.say("how are they?", answers=["once", "once"])
            assert [f'"pid": {process.pid}' in str(each["content"]) for each in editor.calls()] == [True, True]

    asyncio.run(drive())


def test_thoughts_come_from_each_kind_of_provider_and_the_model_can_be_changed(wolf, server):
    apis = ("anthropic", "ollama")
    wolf.configure(model="anthropic/test", providers={api: server.provider(api, api_key="sk-test") for api in apis})

    async def drive():
        async with editing(wolf, "wolf-acp") as editor:
            await editor.open(wolf.cwd)
            for api in apis:
                await editor.say(f"/model {api}/test")
                server.script(Reply("Yes.", reasoning=f"As {api} thinks."))
                await editor.say("well?")
                assert (editor.text("agent_thought_chunk"), editor.text()) == (f"As {api} thinks.", "Yes.")
            assert "num_ctx" in str(server.requests[-1])

    asyncio.run(drive())


@pytest.mark.parametrize("how", ["closes the pipe", pytest.param("sends a signal", marks=slow)])
def test_only_the_protocol_is_printed_and_a_turn_stops_when_the_editor_leaves(wolf, model, how):
    noise = "import atexit, os, sys\nif sys.argv[0].endswith('acp'): atexit.register(os.write, 1, b'noise\\n')"
    (wolf.path / "sitecustomize.py").write_text(noise)
    model.script(Reply(["Half", " of it"], hold=Event()))
    process = wolf.start("wolf-acp", stdin=subprocess.PIPE, env={"PYTHONPATH": str(wolf.path)})

    def send(line, awaited):
        os.write(process.stdin.fileno(), line.encode() + b"\n")
        return next(message for message in map(json.loads, process.stdout) if awaited in json.dumps(message))

    def request(method, awaited, **params):
        return send(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}), awaited)

    send("not JSON", "-32700")
    assert request("initialize", "agentInfo", protocolVersion=7)["result"]["protocolVersion"] == 1
    session = request("session/new", "sessionId", cwd=str(wolf.cwd), mcpServers=[])["result"]["sessionId"]
    request("session/prompt", "Half", sessionId=session, prompt=[{"type": "text", "text": "go"}])
    if how == "sends a signal":
        process.send_signal(signal.SIGTERM)
        process.wait(30)
    done = wolf.finish(process)
    assert all(message["jsonrpc"] == "2.0" for message in done.records) and done.err == "noise\n"
    assert json.loads(wolf.read("brain/conversations/*").splitlines()[-1])["status"] == "stopped"


def test_it_says_how_to_install_it_and_start_it_and_is_completed(wolf):
    (wolf.path / "sitecustomize.py").write_text("import sys; sys.modules['acp'] = None")
    without = {"PYTHONPATH": str(wolf.path)}
    done = wolf.run("wolf-acp", stdin="", env=without, status=1)
    assert "the extra 'acp'" in done.err and "install 'agent-client-protocol" in done.err and not done.out
    assert "have an editor start it" in wolf.run("wolf-acp", status=2).err
    assert wolf.run("wolf", "--complete", "wolf", "acp", "--wor", env=without).out.startswith("--workspace\t")
    assert " wolf-acp" in wolf.run("wolf", "--completions", "bash").out


@slow
@needs("acpx")
def test_acpx_approves_denies_and_carries_a_session_on(wolf, model):
    def acpx(*words, status=0):
        return wolf.run("acpx", "--agent", "wolf-acp", "--ttl", "5", *words, status=status).out

    write = call("file_write", path="made", content="by acpx\n")
    model.script(Reply(calls=[write]), "Not written.", Reply(calls=[write], reasoning="Write it."), "Written.")
    assert "Not written." in acpx("--deny-all", "exec", "write it", status=None)
    assert not (wolf.cwd / "made").exists()
    acpx("sessions", "new")
    said = acpx("--approve-all", "prompt", "write the first file")
    assert all(words in said for words in ("Write it.", "file_write made", "Written."))
    assert (wolf.cwd / "made").read_text() == "by acpx\n"
    wait_for(lambda: not list(wolf.path.glob(".acpx/queues/*.lock")))  # So that a new process has to load the session.
    said = acpx("prompt", "and now?")
    assert "session/load" in said and "session/new" not in said
    assert "write the first file" in str(model.requests[-1])
    acpx("sessions", "close")
