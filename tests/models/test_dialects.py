"""What is sent to each kind of provider, and how its replies are read. The server refuses what a real one would."""

import json
import threading

import pytest
from support.lab import IMAGE, TOOL, prompt, user
from support.model_server import APIS, Call, Raw, Reply, call, render, sse

from wolftools.models.calls import PromptTooLong
from wolftools.records.messages import calls_of, result_message, text_of
from wolftools.records.stages import Usage


def results(answer):
    return [result_message(made, "success", f"seen {made['arguments']}") for made in calls_of(answer.message)]


def chunk(finish=None, **delta):
    return sse({"choices": [{"delta": delta, "finish_reason": finish}]})


def test_text_streams_and_usage_is_reported(lab, server, api):
    server.script(Reply(["a\u2028", "b 🐺"], usage=(100, 7, 60)))
    answer = lab.ask()
    assert text_of(answer.message) == "a\u2028b 🐺"
    assert [delta["text"] for delta in lab.heard("llm.delta")] == ["a\u2028", "b 🐺"]
    assert answer.usage == Usage(100, 7, 60, None)
    assert (answer.model, answer.cut_off) == ("lab/test", False)


def test_the_dry_body_is_the_body_sent(lab, server, api):
    lab.configure(limits={"daily_tokens": 3000})
    asked = prompt("half a pair: \ud83d, and the text \\ud83d", tools=[TOOL])
    body = lab.client().request_body(asked)
    assert (server.requests, lab.ledger, lab.events) == ([], [], [])
    lab.client().complete(asked)
    assert server.raw_requests == [body.encode()]
    assert "pair: \ufffd, and the text \\\\ud83d" in body


def test_calls_that_share_an_index_and_end_with_stop_are_both_read(lab, server, api):
    server.script(Reply(calls=[call("look", path="a"), call("look")], same_index=True, finish="stop"))
    first = lab.ask(tools=[TOOL])
    assert [(c["name"], c["arguments"], "malformed" in c) for c in calls_of(first.message)] == [
        ("look", {"path": "a"}, False),
        ("look", {}, False),
    ]
    lab.ask("hello", first.message, *results(first), tools=[TOOL])
    assert server.raw_requests[1].count(b"seen ") == 2


@pytest.mark.parametrize("written", ['{"path": "a', "[1]", "ls -l", '{"n": NaN}', ""])
def test_arguments_that_are_no_whole_object_are_marked(lab, server, api, written):
    written = written or ("[" if api == "ollama" else "")  # Ollama never sends a call without its arguments.
    server.script(Reply(calls=[Call("look", written)], finish="length"))
    answer = lab.ask(tools=[TOOL])
    (made,) = calls_of(answer.message)
    assert (made["arguments"], made["malformed"], answer.cut_off) == ({}, written or "(nothing)", True)
    lab.ask("hello", answer.message, result_message(made, "failed", "not JSON"), tools=[TOOL])


def test_calls_without_id_or_index_are_told_apart(lab, server):
    lab.use(server)
    pieces = [{"name": "look", "arguments": '{"path":'}, {"arguments": '"a"}'}, {"name": "look", "arguments": "{}"}]
    server.script(Raw([*(chunk(tool_calls=[{"function": piece}]) for piece in pieces), chunk("stop")]))
    assert [made["arguments"] for made in calls_of(lab.ask(tools=[TOOL]).message)] == [{"path": "a"}, {}]


def test_an_id_that_is_repeated_or_not_valid_is_replaced(lab, server):
    lab.use(server)
    server.script(Reply(calls=[Call("look", {}, "0")]), Reply(calls=[Call("look", {}, "0"), Call("look", {}, "f.x:1")]))
    first = lab.ask(tools=[TOOL])
    second = lab.ask("hello", first.message, *results(first), tools=[TOOL])
    ids = [made["id"] for made in calls_of(first.message) + calls_of(second.message)]
    assert ids[0] == "0"
    assert len(set(ids)) == 3
    assert "f.x:1" not in ids


@pytest.mark.parametrize("other_api", APIS)
def test_reasoning_goes_back_to_its_maker_and_to_no_other(lab, server, api, other_api):
    lab.configure(providers={"lab": server.provider(api), "other": server.provider(other_api)})
    server.script(Reply("Looking.", [call("look", path="a")], reasoning="private thought"))
    first = lab.ask(tools=[TOOL])
    follow_up = prompt("hello", first.message, *results(first), tools=[TOOL])
    lab.client().complete(follow_up)
    lab.client(model="other/second").complete(follow_up)
    assert [b"private thought" in raw for raw in server.raw_requests] == [False, True, False]


def test_an_edited_reply_is_sent_as_edited(lab, server, api):
    server.script(Reply("original words", reasoning="thought"))
    message = lab.ask().message
    next(block for block in message["content"] if block["type"] == "text")["text"] = "edited words"
    lab.ask("hello", message, "again")
    assert b"edited words" in server.raw_requests[1]
    assert b"original words" not in server.raw_requests[1]


def test_gemini_gets_its_signatures_back_and_a_stand_in_for_foreign_calls(lab, server):
    lab.configure(model="gemini/test", providers={"gemini": server.provider("openai")})
    signed = {"google": {"thought_signature": "sig"}}
    opening = {"id": "own", "function": {"name": "look", "arguments": "{}"}}
    server.script(Raw([chunk(tool_calls=[opening]), chunk(tool_calls=[{"extra_content": signed}]), chunk("stop")]))
    own = lab.ask(tools=[TOOL])
    foreign = {"role": "assistant", "content": [{"type": "tool_call", "id": "x", "name": "look", "arguments": {}}]}
    lab.ask("hello", foreign, own.message, *results(own), tools=[TOOL])
    sent = [made["extra_content"] for m in server.requests[1]["messages"] for made in m.get("tool_calls", [])]
    assert sent == [{"google": {"thought_signature": "skip_thought_signature_validator"}}, signed]


def test_deepseek_gets_reasoning_content_even_where_there_was_none(lab, server):
    lab.configure(model="deepseek/test", providers={"deepseek": server.provider("openai")})
    lab.ask("hello", {"role": "assistant", "content": "hi"}, "again", tools=[TOOL])
    assert server.requests[0]["messages"][2] == {"role": "assistant", "content": "hi", "reasoning_content": ""}


def test_openrouter_reasoning_details_are_joined_and_echoed(lab, server):
    lab.use(server)
    pieces = [
        {"type": "reasoning.text", "index": 0} | more for more in ({"text": "a"}, {"text": "b", "signature": "s"})
    ]
    server.script(Raw([*(chunk(reasoning_details=[piece]) for piece in pieces), chunk("stop", content="hi")]))
    lab.ask("hello", lab.ask().message, "again")
    echoed = server.requests[1]["messages"][2]["reasoning_details"]
    assert echoed == [{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"}]


def test_images_from_the_user_and_from_tools_arrive(lab, server, api):
    server.script(Reply(calls=[call("look", path="a"), call("look", path="b")]))
    first = lab.ask([{"type": "text", "text": "see"}, IMAGE], tools=[TOOL])
    shown = [result_message(made, "success", "", [IMAGE]) for made in calls_of(first.message)]
    lab.ask("see", first.message, *shown, tools=[TOOL])
    assert [raw.count(IMAGE["data"].encode()) for raw in server.raw_requests] == [1, 2]


@pytest.mark.parametrize("tools", [[], [TOOL]])
def test_a_mangled_history_is_still_a_valid_request(lab, server, api, tools):
    made = {"type": "tool_call", "id": "same", "name": "no such.tool", "arguments": {}}
    calling = {"role": "assistant", "content": [made]}
    stray = result_message(made | {"id": "gone"}, "failed", "stray output")
    lab.ask(calling, user(" "), calling, stray, {"role": "assistant", "content": []}, "one", "two", tools=tools)
    assert server.raw_requests[0].count(b"interrupted, outcome unknown") == 2
    assert b"stray output" in server.raw_requests[0]


def test_a_schema_is_passed_on(lab, server, api):
    lab.ask(schema={"type": "object", "title": "verdict"})
    assert b'{"type":"object","title":"verdict"}' in server.raw_requests[0]


def test_anthropic_is_asked_to_cache_the_system_text_and_the_conversation(lab, server):
    lab.use(server, "anthropic", api_key="sk-lab-12345")
    lab.ask("one", {"role": "assistant", "content": "two"}, "three")
    body = server.requests[0]
    marked = [b["text"] for b in body["system"] + [m["content"][0] for m in body["messages"]] if "cache_control" in b]
    assert marked == ["Be brief.", "three"]
    assert server.headers[0]["x-api-key"] == "sk-lab-12345"


def test_ollama_is_given_a_window_that_holds_a_long_prompt(lab, server):
    lab.use(server, "ollama")
    lab.ask()
    lab.ask("word " * 8000)
    short, long = server.requests
    assert short["options"]["num_ctx"] == long["options"]["num_ctx"] > 10_000  # A change would reload the model.
    assert (long["truncate"], long["shift"]) == (False, False)


def test_a_prompt_beyond_what_an_ollama_model_was_trained_for_is_not_sent(lab, server):
    lab.use(server, "ollama")
    server.ollama_context_length = 4096
    with pytest.raises(PromptTooLong, match="4,096"):
        lab.ask("word " * 8000)
    assert server.requests == []


def test_a_server_that_does_not_stream_is_understood(lab, server):
    lab.use(server, extra_body={"stream": False, "stream_options": None, "temperature": 0})
    server.script(Reply("whole", [call("look", path="a")]))
    answer = lab.ask(tools=[TOOL])
    assert (text_of(answer.message), calls_of(answer.message)[0]["arguments"]) == ("whole", {"path": "a"})
    assert "stream_options" not in server.requests[0]


def test_a_finished_reply_does_not_wait_for_the_stream_to_close(lab, server, api):
    server.script(Raw([*render(api, Reply("done", usage=(1, 1, 0))), threading.Event()]))
    assert text_of(lab.ask().message) == "done"


def test_threads_share_connections_and_get_their_own_replies(lab, server):
    lab.use(server)
    server.default = lambda body: json.dumps(body["messages"][-1]["content"])
    replies = {}

    def talk(name):
        replies[name] = {text_of(lab.ask(name).message) for _ in range(10)}

    threads = [threading.Thread(target=talk, args=(name,)) for name in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert replies == {name: {f'"{name}"'} for name in "abcd"}
    assert len(lab.ledger) == 40
    assert len(server.connections) < 20
