"""What a first user of a hosted provider meets: its limits, its words for failures, and the presets."""

import json
import shutil
import ssl
import subprocess

import pytest
from support.lab import IMAGE, TOOL, prompt
from support.model_server import Failure, ModelServer, Raw, Reply, call, sse

from wolftools.base.control import Control, Stopped
from wolftools.base.errors import LimitError, WolfError
from wolftools.models.calls import PromptTooLong, from_response
from wolftools.models.choice import with_a_key
from wolftools.models.health import check_model
from wolftools.models.providers import resolve, url_of
from wolftools.models.transcription import ask_endpoint, usual_model
from wolftools.records.messages import calls_of, result_message, text_of


def use(lab, server, name, api="openai", **entry):
    provider = name.partition("/")[0]
    lab.configure(model=name, providers={provider: server.provider(api, **entry)})


@pytest.mark.parametrize("kind", ["rate_limit_exceeded", "overloaded_error"])
def test_a_limit_inside_a_stream_is_waited_out_and_costs_nothing(lab, server, api, kind):
    error = {"type": kind, "message": "Please try again in 20ms."}
    server.script(*[Raw([sse({"type": "error", "error": error})])] * 3)
    assert text_of(lab.ask().message) == "ok"
    assert [retry["wait"] for retry in lab.heard("llm.retry")] == [0.02] * 3
    assert len(lab.ledger) == 1


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("try again in 11s.", 11),
        ("Try again in 1m2.5s", 62.5),
        ("retry after 7 seconds", 7),
        ("try again in a", None),
        ("Please wait 23 seconds before retrying", 23),
    ],
)
def test_a_wait_is_read_from_the_providers_words(words, seconds):
    assert from_response(429, {}, words).retry_after == seconds


def test_geminis_endings_are_not_taken_for_a_reply(lab, server):
    lab.use(server)
    server.script(Reply("It was the", finish="content_filter: RECITATION"))
    with pytest.raises(WolfError, match="RECITATION"):
        lab.ask()
    server.script(Reply("I will look.", finish="function_call_filter: MALFORMED_FUNCTION_CALL"), "whole")
    assert text_of(lab.ask().message) == "whole"


def test_other_words_for_an_ending_are_understood(lab, server):
    lab.use(server, retries=0)
    for finish in ("refusal", "guardrail_intervened", "IMAGE_SAFETY", "UNEXPECTED_TOOL_CALL", "abort"):
        server.script(Reply("It was the", finish=finish))
        with pytest.raises(WolfError, match=finish):
            lab.ask()
    for finish in ("MAX_TOKENS", "model_context_window_exceeded"):
        server.script(Reply("It was the", finish=finish))
        assert lab.ask().cut_off


@pytest.mark.parametrize(
    "event",
    [
        {"choices": [{"finish_reason": "error", "error": {"code": 429, "message": "Retry in 20ms"}}]},
        {"choices": [{"delta": {}, "finish_reason": "stop"}], "x_groq": {"error": "over_capacity, retry in 20ms"}},
        {"error": {"code": "Throttling.RateQuota", "message": "Retry in 20ms"}},
    ],
)
def test_a_limit_is_found_wherever_a_stream_puts_it(lab, server, event):
    lab.use(server)
    server.script(*[Raw([sse(event)])] * 3)
    assert text_of(lab.ask().message) == "ok"
    assert len(lab.ledger) == 1


@pytest.mark.parametrize(
    ("status", "words", "kind"),
    [
        (400, "Please pass a valid API key", "key"),
        (403, "Your newly created team doesn't have any credits", "quota"),
        (429, "It has used all available credits or reached its monthly spending limit", "quota"),
        (429, "exceeded_current_quota_error", "quota"),
        (400, "Arrearage", "quota"),
        (400, "You have reached your specified API usage limits", "quota"),
        (400, "Invalid model: mistral-medum", "missing"),
        (400, "model_decommissioned", "missing"),
        (400, "a/b is not a valid model ID", "missing"),
        (407, "", "refused"),
    ],
)
def test_the_cause_goes_by_the_words_where_the_status_misleads(status, words, kind):
    assert from_response(status, {}, words).kind == kind


def test_the_doctor_tries_openrouters_key_though_its_list_is_open(lab, server):
    use(lab, server, "openrouter")
    assert check_model(lab.workspace).ok
    server.key_failure = Failure(401, {"error": {"message": "User not found."}})
    assert "OPENROUTER_API_KEY" in check_model(lab.workspace).fix


def test_one_empty_reply_does_not_spoil_claudes_later_turns(lab, server):
    use(lab, server, "anthropic", "anthropic")
    server.script(Reply("one", reasoning="first"), "", Reply("two", reasoning="second"))
    history = ["a", lab.ask("a").message, "b"]
    lab.ask(*history, lab.ask(*history).message, "c")
    assert len(server.requests) == 4
    assert b'"first"' in server.raw_requests[-1]


@pytest.mark.parametrize("name", ["openrouter", "openrouter/~anthropic/claude-sonnet-latest"])
def test_openrouter_is_asked_to_cache_and_its_cause_is_shown(lab, server, name):
    use(lab, server, name)
    lab.ask("a")
    raw = json.dumps({"error": {"message": "the region is closed"}})
    server.script(Failure(400, {"error": {"message": "Provider returned error", "metadata": {"raw": raw}}}))
    with pytest.raises(WolfError, match="Provider returned error: the region is closed"):
        lab.ask("b")
    first, second = server.requests
    assert first["cache_control"] == {"type": "ephemeral"}
    assert first["session_id"] == second["session_id"] != "main"


def test_groqs_free_plan_answers_and_a_prompt_beyond_it_is_handed_back(lab, server):
    use(lab, server, "groq")
    server.tokens_per_minute = 8000
    assert text_of(lab.ask().message) == "ok"
    with pytest.raises(PromptTooLong):
        lab.ask("word " * 8000)


def test_mistral_takes_a_tool_loop_at_the_first_try(lab, server):
    use(lab, server, "mistral")
    server.script(Reply(calls=[call("look", path="a")]))
    calling = lab.ask(tools=[TOOL]).message
    lab.ask("hello", calling, result_message(calls_of(calling)[0], "success", "a roof"), "and?", tools=[TOOL])
    assert len(server.requests) == 2


def test_mistral_gets_its_thinking_back_and_is_asked_to_cache(lab, server):
    def thinking(text, **more):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **more}

    use(lab, server, "mistral")
    parts = [thinking("Let me "), thinking("see.", signature="s"), {"type": "text", "text": "Six"}]
    server.script(Raw([sse({"choices": [{"delta": {"content": [part]}, "finish_reason": "stop"}]}) for part in parts]))
    lab.ask("hello", lab.ask().message, "and?")
    first, second = server.requests
    assert second["messages"][2]["content"] == [thinking("Let me see.", signature="s"), parts[2]]
    assert first["prompt_cache_key"] == second["prompt_cache_key"]


def test_groqs_default_model_goes_on_without_an_image_and_with_little_thinking(lab, server, capsys):
    use(lab, server, "groq", reasoning="none")
    assert text_of(lab.ask([IMAGE]).message) == "ok"
    assert "cannot see images" in capsys.readouterr().err
    assert server.requests[-1]["reasoning_effort"] == "low"


def test_an_ollama_model_that_cannot_see_is_told_of_the_image(lab, server, capsys):
    lab.use(server, "ollama")
    server.ollama_models = {"test": ["completion"]}
    lab.ask([IMAGE])
    (sent,) = server.raw_requests
    assert b"cannot see images" in sent and b'"images"' not in sent
    assert "cannot see images" in capsys.readouterr().err


def test_azures_older_address_gets_its_key_in_its_own_header(lab, server, monkeypatch):
    address = f"{server.url}/openai/deployments/mine/chat/completions?api-version=2025-01-01-preview"
    lab.configure(model="azure/mine", providers={"azure": {"base_url": address}})
    with pytest.raises(WolfError, match="AZURE_OPENAI_API_KEY is not set"):
        lab.ask()
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key-123")
    lab.ask()
    assert url_of(resolve(lab.workspace, "azure/mine")) == address
    assert (server.headers[0]["api-key"], server.headers[0].get("authorization")) == ("azure-key-123", None)


def test_azure_needs_an_endpoint_and_a_deployment(lab, server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key-123")
    assert with_a_key(lab.workspace) is None
    lab.configure(model="azure/mine")
    assert "AZURE_OPENAI_ENDPOINT" in check_model(lab.workspace).fix
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.url}/")
    server.listed_models = ["gpt-4o", "o3"]
    assert check_model(lab.workspace).ok
    assert url_of(resolve(lab.workspace, "azure/mine")) == f"{server.url}/openai/v1/chat/completions"
    lab.ask()
    assert server.headers[0]["authorization"] == "Bearer azure-key-123"


def test_only_servers_that_still_have_whisper_1_are_asked_for_it():
    urls = ("https://api.openai.com/v1", "http://localhost:8000/v1")
    assert list(map(usual_model, urls)) == ["gpt-transcribe", "whisper-1"]


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (Failure(400, {"error": "Incorrect API key provided: xa***ey."}), "check XAI_API_KEY"),
        (Failure(308, "", {"Location": "/v2/chat?key=hidden"}), "redirects to /v2/chat.*base_url"),
    ],
)
def test_a_turn_and_the_doctor_name_the_cause(lab, server, failure, cause):
    use(lab, server, "xai")
    server.default = server.listing_failure = failure
    with pytest.raises(WolfError, match=cause) as raised:
        lab.ask()
    health = check_model(lab.workspace)
    assert not health.ok
    assert raised.match(health.fix) and "hidden" not in str(raised.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_an_unknown_authority_is_named_as_the_cause(lab, tmp_path):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout - -out -"
    pem.write_bytes(subprocess.run(make.split(), capture_output=True, check=True).stdout)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ModelServer()
    context.load_cert_chain(pem)
    server._listener.socket = context.wrap_socket(server._listener.socket, server_side=True)
    with server:
        lab.use(server, base_url=server.url.replace("http:", "https:"))
        with pytest.raises(WolfError, match=r"not trusted.*SSL_CERT_FILE"):
            lab.ask()
        assert "SSL_CERT_FILE" in check_model(lab.workspace).fix
        lab.configure(transcribe={"url": server.url.replace("http:", "https:")})
        with pytest.raises(WolfError, match=r"not trusted.*SSL_CERT_FILE"):
            ask_endpoint(lab.workspace, "GET", "models")


@pytest.mark.parametrize(("name", "api"), [("anthropic", "anthropic"), ("openai", "openai-responses")])
def test_a_temperature_that_is_refused_is_left_out_with_a_warning(lab, server, name, api, capsys):
    use(lab, server, name, api, extra_body={"temperature": 0})
    assert text_of(lab.ask().message) == "ok"
    assert "does not take temperature" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "thinking", "effort"),
    [("claude-sonnet-5-5", "between_tools", None), ("claude-opus-5-5", "adaptive", "low")],
)
def test_no_reasoning_becomes_the_least_that_the_model_takes(lab, server, name, thinking, effort):
    use(lab, server, f"anthropic/{name}", "anthropic", reasoning="none")
    lab.ask()
    sent = server.requests[-1]
    assert (sent["thinking"]["type"], sent.get("output_config", {}).get("effort")) == (thinking, effort)


@pytest.mark.parametrize(("name", "api"), [("anthropic", "anthropic"), ("openai", "openai-responses")])
def test_a_schema_is_sent_in_the_form_that_is_enforced(lab, server, name, api):
    use(lab, server, name, api)
    schema = {"type": "object", "properties": {"all": {"type": "array", "items": TOOL["parameters"]}}}
    lab.ask(schema=schema | {"required": ["all"]})
    lab.ask(schema=schema)
    whole, optional = server.raw_requests
    assert whole.count(b'"additionalProperties":false') == 2
    assert (b'"strict":true' in whole, b'"strict":true' in optional) == (name == "openai", False)
    assert "additionalProperties" not in TOOL["parameters"]


def test_claude_enforces_what_it_can_of_a_schema_with_limits(lab, server):
    use(lab, server, "anthropic", "anthropic")
    score = {"oneOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]}
    lab.ask(schema={"type": "object", "properties": {"score": score}})
    (sent,) = server.requests
    assert sent["output_config"]["format"]["schema"]["properties"]["score"] == {
        "anyOf": [{"type": "integer", "description": "(minimum: 1)"}, {"type": "null"}]
    }


@pytest.mark.parametrize("name", ["max_completion_tokens", "max_output_tokens", "num_predict"])
def test_each_providers_name_for_the_output_limit_sets_ours(lab, name):
    settings = resolve(lab.workspace, "groq", {name: 50}).settings
    assert (settings.max_output, settings.extra_body) == (50, {})


def test_our_own_output_limit_is_named(lab, server):
    lab.use(server, max_output=300)
    server.script(Reply("half", finish="length"))
    assert '"max_output" allows 300 tokens' in lab.client().complete(prompt()).cut_off_reason


def test_one_calls_rate_limit_holds_back_the_others(lab, server):
    lab.use(server)
    server.script(Failure(429, "slow down", {"Retry-After": "50"}))
    with pytest.raises(Stopped):
        lab.client(Control(None, lambda: bool(lab.heard("llm.retry")))).complete(prompt())
    with pytest.raises(LimitError, match="time limit"):
        lab.client(Control(0.3)).complete(prompt())
    assert len(server.requests) == 1
