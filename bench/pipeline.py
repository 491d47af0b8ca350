"""One whole turn against a local scripted server, beside one turn of `llm`."""

from harness import compare, fresh_home, report
from peer import llm_command, llm_version
from support.model_server import ModelServer

MESSAGE = "'what did I decide about the roof?'"

with fresh_home() as home, ModelServer() as server:
    provider = server.provider("openai")
    home.configure(model="lab/test", providers={"lab": provider})
    fresh = home.sh(f"wolf-context {MESSAGE}").record
    body = home.run("wolf-turn", "--dry-run", stdin=fresh).out
    report("a fresh request, tokens by estimate", fresh["tokens"]["total"])
    report("its body, bytes / 4", len(body.encode()) // 4)

    timings = compare(
        {
            "llm": (home, llm_command(home, provider["base_url"])),
            "wolf-context | wolf-turn": (home, f"wolf-context {MESSAGE} | wolf-turn"),
            "wolf": (home, f"wolf {MESSAGE}"),
        }
    )
    peer = timings.pop("llm")
    report(f"llm {llm_version(home)}", peer)
    for name, timing in timings.items():
        report(name, timing)
        report("  times as fast as llm", peer.milliseconds / timing.milliseconds)
