"""What the owner does in the guest of real/test_systemd.py, over two boots. Each check prints whether it held."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

HOME = Path.home()
WORK = HOME / "my agent"
MOVED = HOME / "moved"
UNITS = HOME / ".config/systemd/user"
MODEL_URL, MODEL_HEADERS = Path("/run/model-url"), Path("/run/model-headers")
MODEL_PORT = 8080  # The same after the reboot.
AFTER_REBOOT = "I have thought it through."
PROBE = """\
## Probe | Startup
run: echo "$FROM_DROP_IN" > probe; cat /proc/self/cgroup >> probe; nohup sleep 7001 >/dev/null 2>&1 & echo $! > sleeper
"""
THINK = """
## Think | Once ({soon})
allow: shell_exec

Start the server, then think.
"""
SLOW_WORKFLOW = """\
#!/bin/sh
# on: slow
echo "$$" >> "$HOME/attempts"
test -e "$HOME/hurry" || exec sleep 7003
touch "$HOME/finished"
"""


def sh(line, status=0):
    done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
    assert status is None or done.returncode == status, f"{line}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr * bool(status)


def until(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.5)
    return value


def text(path):
    return path.read_text() if path.exists() else ""


def runs(command):
    return bool(sh(f"pgrep -fx '{command}'", None))


def unit(pattern):
    return next(UNITS.glob(pattern)).name


def state(name):
    return sh(f"systemctl --user is-active {name}", None).strip()


def the_timer_runs_a_job_with_the_drop_in():
    sh("wolf-init")
    command = {"run": 'echo try >> "$HOME/tries"; test ! -e "$HOME/down" && cat >> "$HOME/heard"'}
    config = {"model": "anthropic/test", "consolidation": {"enabled": False}, "integrations": {"command": command}}
    (WORK / "brain/config.json").write_text(json.dumps(config))
    (WORK / "brain/brainstem/heartbeat.md").write_text(PROBE)
    for name, script in (
        ("slow", SLOW_WORKFLOW),
        ("quick", '#!/bin/sh\n# on: quick\nsleep 7004 &\ntouch "$HOME/quick"\n'),
    ):
        (WORK / f"workflows/{name}.sh").write_text(script)
        (WORK / f"workflows/{name}.sh").chmod(0o755)
    (UNITS / "wolf-cron@.service.d").mkdir(parents=True)
    (UNITS / "wolf-cron@.service.d/own.conf").write_text('[Service]\nEnvironment="FROM_DROP_IN=two $words"\n')
    url = until(lambda: text(MODEL_URL))
    assert '"systemd"' in sh(f"ANTHROPIC_API_KEY=gateway-key ANTHROPIC_BASE_URL={url} wolf-service install")
    assert not (said := sh("wolf-cron list 2>&1 >/dev/null")), said
    until(lambda: "wolf-cron-work-probe" in text(WORK / "probe"))
    assert text(WORK / "probe").startswith("two $words\n")
    with open(WORK / "brain/brainstem/heartbeat.md", "a") as file:
        soon = time.strftime("%Y-%m-%d %H:%M", time.localtime(time.time() + 65))
        file.write(THINK.format(soon=soon))


def the_path_unit_runs_a_workflow():
    sh(f"systemctl --user stop {unit('*.timer')}")
    try:
        sh("wolf-flow emit quick")
        until((HOME / "quick").exists)
    finally:
        sh(f"systemctl --user start {unit('*.timer')}")


def background_commands_outlive_their_units():
    until(lambda: not sh("systemctl --user list-units --no-legend --state=active,activating 'wolf-cron-work-probe*'"))
    until(lambda: state(unit("wolf-flow@*.service")) == "inactive")
    assert runs("sleep 7001") and runs("sleep 7004")


def a_stop_is_prompt_and_the_run_resumes():
    name = unit("wolf-flow@*.service")
    sh(f"systemctl --user stop {unit('*.timer')}")
    try:
        until(lambda: not sh("pgrep -f 'wolf-flow [d]ispatch'", None))
        sh("wolf-flow emit slow")
        until(lambda: runs("sleep 7003"))
        started = time.monotonic()
        sh(f"systemctl --user stop {name}")
        print(f"stop took {time.monotonic() - started:.1f} s")
        assert time.monotonic() - started < 20 and state(name) == "inactive"
        until(lambda: not runs("sleep 7003"), 20)
        (HOME / "hurry").touch()
    finally:
        sh(f"systemctl --user start {unit('*.timer')}")
    until((HOME / "finished").exists)


def a_scheduled_turn_reaches_the_gateway_with_its_key():
    assert "gateway-key" in until(lambda: text(MODEL_HEADERS), 240)
    until(lambda: runs("sleep 7002"))


def the_job_is_carried_on_after_a_reboot_and_the_owner_hears_once():
    def status():
        return {record["id"]: record["status"] for record in map(json.loads, sh("wolf-cron list").splitlines())}[
            "think"
        ]

    until(lambda: AFTER_REBOOT in text(HOME / "heard"), 240)
    until(lambda: status() == "succeeded")
    heard = text(HOME / "heard")
    assert heard.count(AFTER_REBOOT) == 1 and "interrupted" not in heard, heard
    assert not runs("sleep 7002")


def a_channel_that_is_down_is_not_hammered():
    sh(f"systemctl --user stop {unit('*.timer')}")
    until(lambda: not sh("pgrep -f 'bin/wolf-[a-z]'", None))
    sh("touch ~/down; wolf-send hello")
    until(lambda: not sh("pgrep -f 'bin/wolf-[a-z]'", None))
    (HOME / "tries").write_text("")
    time.sleep(30)
    sh(f"systemctl --user start {unit('wolf-cron@?*.service')}")  # One tick is one try, and nothing else tries.
    until(lambda: text(HOME / "tries") and not sh("pgrep -f 'bin/wolf-[a-z]'", None))
    assert text(HOME / "tries") == "try\n", text(HOME / "tries")
    sh("rm ~/down; wolf-send --flush")


def a_crashing_daemon_is_reported_with_its_cause():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = json.loads(text(WORK / "brain/config.json")) | {"serve": {"port": taken.getsockname()[1]}}
        (WORK / "brain/config.json").write_text(json.dumps(config))
        sh("wolf-service install --serve")
        until(lambda: state(unit("wolf-serve@*")) == "activating")
        said = sh("wolf-service status --text", 1)
        assert "keeps crashing" in said and "is in use" in said, said


def uninstall_stops_a_workflow_and_leaves_nothing_after_a_move():
    (HOME / "hurry").unlink(missing_ok=True)
    sh("wolf-flow emit slow")
    until(lambda: runs("sleep 7003"))
    sh(f"kill {text(WORK / 'sleeper')}")  # A job's unit is listed for as long as its background command lives.
    # A daemon that starts during the move would write its address to the old place.
    until(lambda: '"listening"' in sh("journalctl --user -o cat"))
    WORK.rename(MOVED)
    sh(f"systemctl --user start {unit('wolf-cron@?*.service')}", None)  # It fails, and stays listed as failed.
    started = time.monotonic()
    assert "removed wolf-cron@" in sh(f"wolf-service uninstall --text -w {MOVED}")
    print(f"uninstall took {time.monotonic() - started:.1f} s")
    until(lambda: not runs("sleep 7003"), 20)
    # The watchdog that ended it stays for two seconds more, and keeps its unit listed.
    until(lambda: not sh("systemctl --user list-units --all --no-legend 'wolf-*.*'"), 20)
    left = sh("find ~/.config/systemd ~/.local/share/systemd -name '*wolf-*' ! -name 'wolf-cron@.service.d'")
    assert not left and not WORK.exists(), left
    sh(f"touch ~/hurry; rm -f ~/finished; wolf-flow dispatch -w {MOVED}")
    assert (HOME / "finished").exists()


BOOTS = (
    (
        the_timer_runs_a_job_with_the_drop_in,
        the_path_unit_runs_a_workflow,
        background_commands_outlive_their_units,
        a_stop_is_prompt_and_the_run_resumes,
        a_scheduled_turn_reaches_the_gateway_with_its_key,
    ),
    (
        the_job_is_carried_on_after_a_reboot_and_the_owner_hears_once,
        a_channel_that_is_down_is_not_hammered,
        a_crashing_daemon_is_reported_with_its_cause,
        uninstall_stops_a_workflow_and_leaves_nothing_after_a_move,
    ),
)


def attempt(checks):
    for check in checks:
        try:
            check()
            print("ok", check.__name__)
        except Exception:
            print("FAILED", check.__name__, traceback.format_exc(), sh("journalctl --user -n 25 -o cat", None))


def play_the_model():
    """As a system service that outlasts the user's, or the job would fail before the reboot reached it."""
    from support.model_server import ModelServer, Reply, call

    with ModelServer(MODEL_PORT) as model:
        if Path("/home/owner", WORK.name).exists():  # The second boot. This service has root's home.
            model.default = AFTER_REBOOT
            threading.Event().wait()
        model.script(
            Reply(calls=[call("shell_exec", command="sleep 7002", background=True)]),
            Reply("Thinking", hold=threading.Event()),
        )
        MODEL_URL.write_text(model.url)
        until(lambda: len(model.requests) == 2, 3600)
        MODEL_HEADERS.write_text(str(model.headers[0]))
        threading.Event().wait()


if __name__ == "__main__":
    os.environ["WOLF_WORKSPACE"] = str(WORK)
    if sys.argv[1:] == ["model"]:
        play_the_model()
    elif WORK.exists():
        attempt(BOOTS[1])
    else:
        print(sh("systemctl --version").partition("\n")[0])
        attempt(BOOTS[0])
        (HOME / "reboot").touch()
