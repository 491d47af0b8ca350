"""Storing an MCP server's tokens. A whole renewal would not do here: after a kill, the SDK's lock lasts a minute."""

import json

from faults.scenarios import scenario, succeeded

STORE = """\
import asyncio, sys
from pathlib import Path
from mcp.client.oauth import StoreKey
from wolftools.base.errors import WolfError
from wolftools.tools.mcp.oauth import LoginFile

file = LoginFile(Path.home() / ".wolffish/workspace/store/mcp-logins/kiln.json")
try:
    is_first = asyncio.run(file.compare_and_set(StoreKey(kind="test", id=sys.argv[1]), None, sys.argv[1], None))
except (WolfError, OSError):
    sys.exit(1)
sys.exit(0 if is_first else 3)
"""


@scenario(writes=4, once=True, only=("killed_between_two_writes", "out_of_space_from_some_write_on", "raced"))
def stored_login(world, rng):
    home, token, stored = world.home, world.token(), world.kept.setdefault("logins", set())
    (home.path / "store.py").write_text(STORE)
    runs = yield f"python ~/store.py {token}"
    assert len(succeeded(runs)) <= 1, "two processes both took the right to renew"
    if succeeded(runs):
        stored.add(token)
    values = json.loads(home.read("store/mcp-logins/kiln.json") or '{"values": {}}')["values"]
    assert stored <= {value["text"] for value in values.values()}, "a token is lost"
