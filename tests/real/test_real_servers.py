"""Against real Ollama and real llama-server, each started here on a port of its own.

Opt in with WOLF_TEST_REAL=1, and `ollama` and `llama-server` on PATH. From conda-forge, give each a prefix of
its own: in a shared one Ollama loads the other's libggml and crashes.
"""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
from support.home import wait_for
from support.lab import Lab
from support.smollm import smollm_folder

from wolftools.models.calls import PromptTooLong
from wolftools.models.health import check_model
from wolftools.records.messages import calls_of, result_message

QUESTION = "What is the capital of France?"
WEATHER = {
    "name": "weather",
    "description": "The weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"enum": ["Paris", "Lisbon"]}}, "required": ["city"]},
}
OLLAMA_WINDOW = 4096
LONG = ("The kiln is hot today. " * 720, {"role": "assistant", "content": "Noted."}, QUESTION)

pytestmark = [
    pytest.mark.skipif(not os.environ.get("WOLF_TEST_REAL"), reason="set WOLF_TEST_REAL=1 to run real servers"),
    pytest.mark.timeout(1800),
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def serve(home, url, *argv, env=None):
    def is_up():
        assert process.poll() is None, (home.path / "server.log").read_text()
        try:
            return httpx.get(url, trust_env=False).is_success
        except httpx.TransportError:
            return False

    with open(home.path / "server.log", "wb") as log:
        process = home.start(*argv, env=env, stdout=log, stderr=subprocess.STDOUT)
    wait_for(is_up, 120)


def serve_ollama(home, weights, more=""):
    url = f"http://127.0.0.1:{free_port()}"
    env = {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    serve(home, url, "ollama", "serve", env=env)
    (home.cwd / "Modelfile").write_text(f"FROM {weights}\nPARAMETER temperature 0\nPARAMETER num_thread 1\n" + more)
    home.run("ollama", "create", "smol", env=env, timeout=600)
    return url, env


def test_ollama_is_chosen_and_chats_without_tools(home):
    url, env = serve_ollama(home, shutil.copytree(smollm_folder(), home.cwd / "smol"))
    home.run("wolf-init")
    home.configure(providers={"ollama": {"max_output": 40}})

    done = home.run("wolf", "--json", QUESTION, env=env, timeout=600, status=None)
    assert done.record["model"] == "ollama/smol:latest"
    assert "Paris" in done.record["text"]
    assert "cannot call tools" in done.err

    lab = Lab(home.workspace)
    assert check_model(lab.workspace).ok
    (loaded,) = httpx.get(f"{url}/api/ps", trust_env=False).json()["models"]
    assert loaded["context_length"] == 8192  # All that the model was trained for, not Ollama's default of 4,096.
    with pytest.raises(PromptTooLong):
        lab.ask("1" * 9000)  # A token for each digit: far more than estimated, so only the server can tell.


def test_ollama_makes_a_tool_call_and_reads_a_prompt_longer_than_its_default_window(home, gguf_file):
    template = Path(__file__).with_name("tools.gotmpl").read_text()
    url, _ = serve_ollama(home, gguf_file, f'PARAMETER repeat_penalty 1\nTEMPLATE """{template}"""\n')
    lab = Lab(home.workspace)
    lab.configure(model="ollama/smol", providers={"ollama": {"base_url": url, "max_output": 40, "timeout": 1500}})

    calling = lab.ask("What is the weather in Paris?", tools=[WEATHER])
    made = calls_of(calling.message)[0]
    assert (made["name"], made["arguments"]) == ("weather", {"city": "Paris"})
    results = [result_message(each, "success", "Sunny") for each in calls_of(calling.message)]
    answer = lab.ask("What is the weather in Paris?", calling.message, *results, tools=[WEATHER])
    assert answer.usage.input > calling.usage.input
    assert lab.ask(*LONG).usage.input > OLLAMA_WINDOW  # By its own count: it would drop the oldest message.
    assert lab.heard("llm.retry") == []


@pytest.fixture(scope="module")
def gguf_file(tmp_path_factory):
    from wolftools.models.embedded.convert import convert

    path = tmp_path_factory.mktemp("gguf") / "smol.gguf"
    convert(smollm_folder(), path)
    return path


@pytest.mark.parametrize(("api", "must_call"), [("openai", "required"), ("anthropic", {"type": "any"})])
def test_llama_server_streams_a_tool_call_and_takes_its_result(home, gguf_file, api, must_call):
    port, template = free_port(), Path(__file__).with_name("tools.jinja")
    options = ["--port", port, "--jinja", "--chat-template-file", template, "--temp", 0, "-t", 1, "-c", 2048, "-np", 1]
    serve(home, f"http://127.0.0.1:{port}/health", "llama-server", "-m", gguf_file, *options)
    lab, entry = Lab(home.workspace), {"api": api, "base_url": f"http://127.0.0.1:{port}/v1", "max_output": 200}
    lab.configure(model="real/smol", providers={"real": entry | {"extra_body": {"tool_choice": must_call}}})

    calling = lab.ask("What is the weather in Paris?", tools=[WEATHER])
    made = calls_of(calling.message)[0]
    assert (made["name"], made["arguments"]) == ("weather", {"city": "Paris"})

    lab.configure(providers={"real": entry | {"max_output": 30}})
    results = [result_message(each, "success", "Sunny") for each in calls_of(calling.message)]
    answer = lab.ask("What is the weather in Paris?", calling.message, *results, tools=[WEATHER])
    assert answer.message["content"]
    assert answer.usage.input > calling.usage.input
    assert answer.usage.cached > 0
    assert lab.heard("llm.retry") == []

    with pytest.raises(PromptTooLong):
        lab.ask("word " * 3000)
    assert "Paris" in home.run("wolf", "--bare", QUESTION, status=None).out  # It may run into max_output.


def live_report(home):
    done = home.run("wolf-doctor", "--live", status=None, timeout=1500)
    print(done.out, done.err)
    return {record["name"]: f"{record['status']} {record['message']}" for record in done.records}


def test_the_live_doctor_skips_what_ollama_does_not_offer(home, gguf_file):
    url, _ = serve_ollama(home, gguf_file)
    entry = {"base_url": url, "max_output": 30, "context_window": 2048}
    Lab(home.workspace).configure(model="ollama/smol", providers={"ollama": entry})
    report = live_report(home)
    assert report["reply"].startswith("ok") and "Paris" in report["reply"]
    assert report["tools"].startswith("ok skipped") and "does not support tools" in report["tools"]
    assert report["image"].startswith("ok skipped")
    assert report["schema"] == "ok the reply kept to the schema"
    assert report["cache"].startswith("ok")


@pytest.mark.parametrize("api", ["openai", "openai-responses", "anthropic"])
def test_the_live_doctor_finds_llama_servers_cache(home, gguf_file, api):
    port, template = free_port(), Path(__file__).with_name("tools.jinja")
    options = ["--port", port, "--jinja", "--chat-template-file", template, "--temp", 0, "-t", 1, "-c", 1024, "-np", 1]
    serve(home, f"http://127.0.0.1:{port}/health", "llama-server", "-m", gguf_file, *options)
    entry = {"api": api, "base_url": f"http://127.0.0.1:{port}/v1", "max_output": 30, "context_window": 1024}
    Lab(home.workspace).configure(model="real/smol", providers={"real": entry})
    report = live_report(home)
    assert report["reply"].startswith("ok") and "Paris" in report["reply"]
    assert report["image"].startswith("ok skipped")
    assert report["cache"].startswith("ok") and "came from the cache" in report["cache"]


def test_llama_server_reads_a_long_prompt_whole(home, gguf_file):
    port = free_port()
    options = ["--port", port, "-t", 1, "-c", 8192, "-np", 1]
    serve(home, f"http://127.0.0.1:{port}/health", "llama-server", "-m", gguf_file, *options)
    entry = {"base_url": f"http://127.0.0.1:{port}/v1", "max_output": 10, "timeout": 1500}
    (lab := Lab(home.workspace)).configure(model="real/smol", providers={"real": entry})
    assert lab.ask(*LONG).usage.input > OLLAMA_WINDOW
