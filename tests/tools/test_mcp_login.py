"""wolf-tool login, against the SDK's own OAuth server."""

import json
import os
import re
import socket
import subprocess

import httpx
import pytest
from support.model_server import Reply, call
from support.records import everything
from support.scheduling import schedule

pytest.importorskip("mcp")
from mcp.shared.auth import OAuthClientInformationFull
from support.oauth_server import OauthServer

HOW = "the MCP server kiln needs a login; run: wolf-tool login kiln"
slow = pytest.mark.skipif(not os.environ.get("WOLF_TEST_REAL"), reason="set WOLF_TEST_REAL=1")


def start_login(wolf, **options):
    """Returns the command, and the address at which a browser ends."""
    process = wolf.start("wolf-tool", "login", "kiln", stdin=subprocess.PIPE, **options)
    said = ""
    while not (page := re.search(r"http\S+/authorize\S+", said)):
        line = process.stderr.readline()
        assert line, said
        said += line.decode()
    return process, httpx.get(page[0], trust_env=False).headers["Location"]


def test_a_login_is_asked_for_kept_secret_and_renewed(wolf, model):
    with OauthServer() as kiln:
        wolf.configure(mcpServers={"kiln": {"url": kiln.url}}, allow=["kiln_*"])
        model.script(Reply(calls=[call("load_capability", name="kiln")]))
        wolf.run("wolf", "Look at the kiln.")
        assert HOW in everything(model.requests[-1]) and not kiln.clients

        process, callback = start_login(wolf)
        pasted = f"not an address\n{callback.replace('state=', 'state=x')}\n {callback}\r\n"
        done = wolf.finish(process, pasted.encode())
        assert done.record["tools"] == ["kiln_whoami"] and done.err.count("That is not the address") == 2
        (file,) = wolf.files("store/mcp-logins/*")
        assert file.stat().st_mode & 0o077 == 0
        read = wolf.run("wolf-tool", "run", "shell_exec", json.dumps({"command": f"rev {file}"}), status=None)
        assert read.record["outcome"] != "success" and kiln.issued[0][::-1] not in read.out

        # Two hosts, as their environments differ. A refresh token that is used twice would end the login.
        kiln.expire()
        kiln.renewal_seconds = 1
        both = [wolf.start("wolf-tool", "run", "kiln_whoami", env={"COPY": copy}) for copy in "ab"]
        assert all("you are [redacted]" in wolf.finish(process).record["output"] for process in both)
        assert (kiln.renewals, kiln.refused_renewals) == (1, 0)

        kiln.expire()
        kiln.renewal_seconds = 0
        schedule(wolf, "## Kiln | Every (5m)\nAsk the kiln who I am.\n")
        model.script(Reply(calls=[call("kiln_whoami")]))
        wolf.run("wolf-cron", "run", "kiln")
        assert "you are [redacted]" in everything(model.requests[-1]) and kiln.renewals == 2

        elsewhere = b"".join(path.read_bytes() for path in wolf.files("**/*") if path != file)
        assert not [token for token in kiln.issued if token.encode() in elsewhere or token in str(model.requests)]

        kiln.expire()
        kiln.refresh.clear()
        findings = wolf.run("wolf-doctor", status=None).records
        assert [finding["status"] for finding in findings if HOW in finding["message"]] == ["warn"]

        wolf.configure(mcpServers={})
        assert "not asked to revoke" in wolf.run("wolf-tool", "logout", "kiln").err and not file.exists()


@slow
def test_a_login_ends_with_its_command(wolf):
    with OauthServer() as kiln:
        wolf.configure(mcpServers={"kiln": {"url": kiln.url}})
        process, callback = start_login(wolf)
        process.kill()
        wolf.finish(process, status=None, timeout=30)  # Its pipes close only once the listener has ended too.
        with pytest.raises(httpx.ConnectError):
            httpx.get(callback, trust_env=False)


@slow
def test_a_browser_a_registered_client_a_refusal_and_logging_out(wolf):
    with OauthServer(registers=False) as kiln, socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        free.close()
        wolf.configure(mcpServers={"kiln": {"url": kiln.url, "oauth": False}})
        assert "oauth.clientId" in wolf.run("wolf-tool", "login", "kiln", status=1).err

        kiln.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            client_secret="hush-4f9a8b77",
            scope="pots",
            token_endpoint_auth_method="client_secret_post",
            redirect_uris=[f"http://localhost:{port}/callback"],
        )
        wolf.write("secrets.env", "KILN_SECRET=hush-4f9a8b77\n")
        client = {"clientId": "mine", "clientSecret": "${KILN_SECRET}", "callbackPort": port}
        wolf.configure(mcpServers={"kiln": {"url": kiln.url, "oauth": client}})
        browser = wolf.path / "browser"
        browser.write_text("#!/bin/sh\npython -c \"import httpx; httpx.get('$1', follow_redirects=True)\"\n")
        browser.chmod(0o755)
        kiln.declines = True
        assert "denied" in wolf.run("wolf-tool", "login", "kiln", env={"BROWSER": str(browser)}, status=1).err

        kiln.declines, kiln.lifetime = False, 1  # So that the clock, not a refusal, calls for a renewal.
        wolf.write("store/mcp-logins/kiln.json", "{damaged")
        assert "mcp-logins/kiln.json" in wolf.run("wolf-tool", "refresh", status=1).err
        wolf.run("wolf-tool", "login", "kiln", env={"BROWSER": str(browser)})
        wolf.run("wolf-tool", "run", "-y", "kiln_whoami")
        assert kiln.renewals and not kiln.refused_renewals

        wolf.run("wolf-tool", "logout", "kiln")
        assert not kiln.refresh and not wolf.files("store/mcp-logins/*")
        assert HOW in wolf.run("wolf-tool", "run", "-y", "kiln_whoami", status=1).record["output"]

        wolf.configure(mcpServers={"kiln": {"url": kiln.url, "headers": {"authorization": "Bearer wrong"}}})
        assert 'refused the key in "headers"' in wolf.run("wolf-tool", "refresh", status=1).err
        assert 'has a key in "headers"' in wolf.run("wolf-tool", "login", "kiln", status=1).err
