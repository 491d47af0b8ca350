"""The flags and words of `wolf` that are for one-liners."""

import json
import re
import socket
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model_server import Reply
from support.terminal import Terminal

from wolftools.base.errors import InputError, WolfError
from wolftools.base.spelling import is_one_edit
from wolftools.base.text import fenced
from wolftools.cli import COMMANDS
from wolftools.cli.completion import refuse_typo
from wolftools.cli.message import first_code, shell_command
from wolftools.context.attachments import fetch_attachment
from wolftools.tools import pages
from wolftools.tools.schema import SHORT_TYPES, parse_short_schema


def test_x_prints_the_first_block_and_o_reaches_the_model(wolf, model):
    model.script("Here:\n\n```python\nprint(1)\n```\n\n```\nsecond\n```")
    assert wolf.run("wolf", "-x", "-o", "temperature=0.2", "code").out == "print(1)\n"
    assert model.requests[-1]["temperature"] == 0.2


@given(st.text(alphabet="`~ \na", max_size=30))
def test_any_code_comes_out_of_its_fence_whole(code):
    assert first_code(f"Look:\n{fenced(code, 'sh')}\nDone.") == code


@pytest.mark.parametrize(
    "reply", ["ls -S", "`ls -S`", "$ ls -S\n", "1. Run:\n   ```sh\n   ls -S\n   ```", "~~~\nls -S"]
)
def test_a_command_loses_its_wrapping(reply):
    assert shell_command(reply) == "ls -S"


def test_a_command_is_printed_never_run_and_never_half(wolf, model):
    model.script("```sh\ntouch made\n```", Reply("rm -r ./", finish="length"))
    assert wolf.run("wolf", "--command", "make a file", env={"SHELL": "/bin/zsh"}).out == "touch made\n"
    assert not (wolf.cwd / "made").exists() and not model.requests[-1].get("tools")
    assert "for zsh on" in json.dumps(model.requests[-1]) and not wolf.files("brain/conversations/*")
    assert wolf.run("wolf", "--command", "tidy", status=3).out == ""


def test_a_short_schema_is_checked_and_a_file_of_that_name_wins(wolf, model):
    model.script('{"name": "Ada", "age": "old"}', '{"name": "Ada", "age": 36}', "[1]")
    assert wolf.run("wolf", "--schema", "name, age int", "who?").record == {"name": "Ada", "age": 36}
    (wolf.cwd / "name, age int").write_text('{"type": "array"}')
    assert wolf.run("wolf", "--schema", "name, age int", "who?").out == "[1]\n"
    assert "no such file" in wolf.run("wolf", "--schema", "person.json", "who?", status=2).err


@given(
    st.dictionaries(st.text("abc_", min_size=1), st.sampled_from(sorted(SHORT_TYPES)), min_size=1),
    st.sampled_from(",\n"),
)
def test_a_short_schema_keeps_each_field(fields, separator):
    schema = parse_short_schema(separator.join(f" {name} {kind}: about it" for name, kind in fields.items()))
    assert schema["properties"] == {
        name: {"type": SHORT_TYPES[kind], "description": "about it"} for name, kind in fields.items()
    }


@pytest.mark.parametrize("text", ["age number of years", "age itn", "a, a", " , ", "my schema.json"])
def test_a_bad_short_schema_is_refused(text):
    with pytest.raises(InputError, match="'name, age int'"):
        parse_short_schema(text)


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, target = self.path.partition("?")
        self.server.asked = [*getattr(self.server, "asked", []), path]
        self.send_response({"/old": 302, "/page": 200}.get(path, 404))
        self.send_header("Location", target or "/page")
        self.send_header("Content-Type", "text/html; charset=latin-1")
        self.end_headers()
        self.wfile.write("<script>hidden()</script><p>Café slate</p>".encode("latin-1"))


def test_a_page_is_attached_as_outside_text(wolf, model):
    with HTTPServer(("127.0.0.1", 0), Pages) as site:
        Thread(target=site.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}"
        assert wolf.sh(f"wolf-ras -f {url}/old summarise | wolf-context | wolf-turn").record["outside"]
        assert "HTTP 404" in wolf.run("wolf", "-f", f"{url}/gone", "summarise", status=1).err
        site.shutdown()
    (sent,) = (json.dumps(request, ensure_ascii=False) for request in model.requests)
    assert "Café slate" in sent and "hidden()" not in sent


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_public_page_cannot_redirect_to_a_private_one(monkeypatch, host):
    with HTTPServer(("127.0.0.1", 0), Pages) as site:
        Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}/old?http://{host}:{site.server_port}/page"
        assert "Café" in fetch_attachment(url)["text"]  # The owner named a private address.
        site.asked = []
        monkeypatch.setattr(pages, "is_public_address", lambda _: not site.asked)  # Until it has answered.
        with pytest.raises(WolfError, match="leads to the private address"):
            fetch_attachment(url)
        assert site.asked == ["/old"]
        site.shutdown()


def test_an_attached_page_goes_through_the_proxy_even_if_its_name_is_unknown_here(monkeypatch):
    def only_loopback(host, *rest, look_up=socket.getaddrinfo, **named):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return look_up(host, *rest, **named)

    with HTTPServer(("127.0.0.1", 0), Pages) as proxy:
        Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        with pytest.raises(WolfError, match=r"^http://kiln\.invalid/a: HTTP 404"):
            fetch_attachment("http://ann:pw@kiln.invalid/a")
    assert proxy.asked == ["http://kiln.invalid/a"]


def test_help_status_and_a_typo_cost_no_call(wolf, model):
    overview = wolf.run("wolf", "help").out
    assert "Usage: wolf " in overview and {*COMMANDS, "acp"} <= set(re.findall(r"\w+", overview))
    assert "Usage: wolf-cron " in wolf.run("wolf", "help", "cron").out
    assert wolf.run("wolf", "status").record["model"] == "lab/test"
    terminal = Terminal(wolf, "wolf", "docter")
    assert terminal.finish() == 2 and "wolf doctor" in terminal.text
    assert not model.requests
    for words in (["docter"], ["--", "help"], ["help", "me"]):
        wolf.run("wolf", *words)
    assert len(model.requests) == 3


@pytest.mark.parametrize("word", ["hello", "hell", "what", "cool", "sand", "tools", "Docter", "docters", "cat"])
def test_an_ordinary_word_is_no_typo(word):
    assert refuse_typo(word) is None


@given(st.text("abc", max_size=4), st.text("abc", max_size=4))
def test_one_edit_is_one_of_four_slips(word, other):
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    slips = {a + new + b[drop:] for a, b in cuts for new in ("", "a", "b", "c") for drop in (0, 1)}
    slips |= {a + b[1] + b[0] + b[2:] for a, b in cuts if b[1:]}
    assert is_one_edit(word, other) == (other in slips - {word})


def test_a_piped_turn_imports_nothing_for_drawing(wolf, model):
    done = wolf.run("wolf", "hello", env={"PYTHONPROFILEIMPORTTIME": "1"})
    packages = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "wolftools.cli.printing" in packages
    assert not packages & {"rich", "pygments", "markdown_it", "prompt_toolkit", "wolftools.chat"}
