"""wolf-doctor --live, against the scripted server."""

import json

import pytest
from support.lab import Lab
from support.model_server import APIS, Failure, Reply, call
from support.terminal import Terminal

KEY = "sk-live-0123456789abcdef"
PRICE = {"input": 3, "output": 15}
LOOKS_UP = Reply(calls=[call("locker_code", locker=77)], reasoning="It is 77.")
ALL_WELL = (
    "Paris",
    LOOKS_UP,
    "It is 4721.",
    "Green",
    '{"city": "Paris"}',
    "A kiln",
    Reply("It", usage=(5100, 1, 5000)),
)


def live(wolf, *options, status=0):
    done = wolf.run("wolf-doctor", "--live", *options, status=status)
    assert KEY[:12] not in done.out + done.err
    assert all(record["fix"] for record in done.records if record["status"] != "ok")
    return {record["name"]: f"{record['status']} {record['message']}; {record['fix']}" for record in done.records}


def use(wolf, server, api="openai", **entry):
    wolf.configure(model="lab/test", providers={"lab": server.provider(api, api_key=KEY, price=PRICE, **entry)})


def at_full_length(step):
    def reply(body):
        most = body.get("max_tokens") or body.get("max_output_tokens") or body["options"]["num_predict"]
        made = Reply(step) if isinstance(step, str) else step
        return Reply(**vars(made) | {"usage": made.usage or (len(json.dumps(body)) // 3, most, 0)})

    return reply


@pytest.mark.parametrize("api", APIS)
def test_a_good_model_passes_within_the_cost_that_was_said(wolf, server, api):
    use(wolf, server, api)
    server.script(*map(at_full_length, ALL_WELL))
    report = live(wolf)
    assert list(report) == ["cost", "reply", "tools", "image", "schema", "cache", "spent"]
    assert all(line.startswith("ok") and "skipped" not in line for line in report.values())
    assert "thinking was taken back" in report["tools"] and b"It is 77." in server.raw_requests[2]
    assert b'"high"' in server.raw_requests[1] and b"iVBOR" in server.raw_requests[3]
    assert "7 calls" in report["cost"] and len(server.requests) == 7
    said, spent = (float(report[name].partition("$")[2].partition(";")[0]) for name in ("cost", "spent"))
    assert said > spent == round(sum(entry["cost"] for entry in Lab(wolf.workspace).ledger), 4) > 0


@pytest.mark.parametrize("api", APIS)
def test_a_bad_key_ends_it_with_no_fallback_and_is_not_shown(wolf, server, api):
    use(wolf, server, api)
    wolf.configure(fallback=["lab/other"])
    server.script(Failure(401, f"Bad key {KEY}. {'x ' * 285}{KEY}"))
    report = live(wolf, status=1)
    assert list(report) == ["cost", "reply", "spent"] and len(server.requests) == 1
    assert "fail lab/test: HTTP 401: Bad key" in report["reply"] and '; check "api_key_env"' in report["reply"]


def test_each_fault_gets_its_own_cause_and_fix(wolf, server):
    use(wolf, server)
    server.script("Paris", f"I guess {KEY}", "Red", "It is Paris.", "A kiln", "A kiln")
    report = live(wolf, status=1)
    assert report["tools"].startswith("fail it called no tool") and "tools_in_prompt" in report["tools"]
    assert report["image"].startswith('warn of a green square it said "Red"')
    assert report["schema"].startswith("warn the schema was not enforced")
    assert report["cache"].startswith("warn none of")

    moved, bad_image = Failure(400, "Invalid signature in thinking block"), Failure(400, "Could not process image")
    no_credit, small = Failure(402, "Insufficient balance"), Failure(400, "exceeds the available context size")
    server.script("Paris", LOOKS_UP, moved, "4721", bad_image, "Green", no_credit, small)
    report = live(wolf, status=1)
    assert report["tools"].startswith("warn the model loses its thinking") and "Invalid signature" in report["tools"]
    assert report["image"].startswith("fail the image was refused") and "Could not process" in report["image"]
    assert "add credit" in report["schema"] and "context_window" in report["cache"]


def test_what_the_model_does_not_offer_is_skipped(wolf, server):
    use(wolf, server, "ollama", models={"small": {"quirks": ["no_images", "no_schema"]}})
    server.script("Paris", Failure(400, "small does not support tools"))
    report = live(wolf, "-m", "lab/small")
    assert all(report[name].startswith("ok skipped") for name in ("tools", "image", "schema", "cache"))
    assert "5 calls to lab/small" in report["cost"]
    assert not any(b"iVBOR" in sent or b'"format"' in sent for sent in server.raw_requests)


def test_a_cap_a_missing_key_or_no_model_stops_it(wolf, server):
    assert live(wolf, status=1)["model"].startswith("fail embedded/") and "model" not in wolf.config
    assert "wolf-config key ANTHROPIC_API_KEY" in live(wolf, "-m", "anthropic", status=1)["model"]
    use(wolf, server)
    wolf.configure(limits={"daily_tokens": 1000})
    server.script(Reply("Paris", usage=(20, 970, 0)))
    report = live(wolf, status=1)
    assert "limits.daily_tokens" in report["tools"] and "image" not in report and len(server.requests) == 1


def test_a_terminal_is_told_the_cost_and_asked_first(wolf, server):
    use(wolf, server)
    server.script(*ALL_WELL)
    for keys, status, calls in (("\n", 1, 0), ("y\n", 0, 7)):
        terminal = Terminal(wolf, "sh", "-c", "wolf-doctor --live >report")
        terminal.expect("or $0.")
        terminal.expect("Make these calls?")
        terminal.send(keys)
        assert (terminal.finish(), len(server.requests)) == (status, calls)
