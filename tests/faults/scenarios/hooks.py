"""A hook that was saved on Windows, of which a clean copy is written for each call."""

import json

from faults.scenarios import scenario


@scenario(writes=8)
def hook(world, rng):
    home, guarded = world.home, f"guarded-{world.token()}"
    # The refusal comes last, so a copy that was cut short would let the call through.
    lines = ["#!/bin/sh", *["# A guard."] * 200, f"! grep -q {guarded}", ""]
    program = home.write("hooks/before-tool", "\r\n".join(lines))
    program.chmod(0o755)
    arguments = json.dumps({"path": guarded, "content": "x"})
    script = f"wolf-tool run --yes file_write '{arguments}'; test $? = 3"
    runs = yield script
    assert not any("#! line" in done.out + done.err for done in runs), "a full disk is blamed on the hook"
    assert not (home.cwd / guarded).exists(), "a call got past the hook"
    home.sh(script)
    home.run("wolf-tool", "run", "file_read", '{"path": "."}')
    assert list(program.parent.iterdir()) == [program], "a copy is left among the owner's hooks"
    program.unlink()
