"""Schedules, to-dos, tasks and watchers, and which machine runs them."""

import json

from faults.scenarios import scenario, succeeded
from support.home import wait_for
from support.model_server import call
from support.scheduling import HEARTBEAT, listed

TODO = "brain/hippocampus/todo.md"
LATER = "2031-01-01T08:00"


@scenario(writes=4, once=True)
def unschedule(world, rng):
    home, token = world.home, world.token()
    entries = (f"## {name} {token} | Cron (0 3 29 2 *)\n\nWords of {name} {token}.\n" for name in ("Gone", "Kept"))
    home.write(HEARTBEAT, "\n".join(entries))
    yield (script := f"wolf-cron remove gone-{token}")
    home.sh(script, status=None)
    assert [name for name in listed(home) if token in name] == [f"kept-{token}"], "the wrong entries are left"
    assert home.read(HEARTBEAT).count(f"Words of Gone {token}") == 1, "the removed entry cannot be brought back"


@scenario(writes=4, once=True)
def add_todo(world, rng):
    home, token = world.home, world.token()
    home.write(TODO, f"- [ ] Kept {token}\n")
    yield (script := f"wolf-todo add Added {token}")
    home.sh(script)
    texts = [item["text"] for item in home.run("wolf-todo", "list").records]
    assert texts == [f"Kept {token}", f"Added {token}"], "an item is lost or doubled"


@scenario(writes=8, once=True, edited=(TODO,))
def close_todo(world, rng):
    home, token = world.home, world.token()
    home.write(TODO, f"- [ ] Kept {token}\n- [ ] Closed {token}\n")
    yield (script := f"wolf-todo done 'Closed {token}'")
    home.sh(script, status=None)
    items = [(item["text"], item["done"]) for item in home.run("wolf-todo", "list", "--all").records]
    assert items == [(f"Kept {token}", False), (f"Closed {token}", True)], "an item is lost, doubled or still open"


def _clear(home):
    """So that nothing else is due."""
    home.write(HEARTBEAT, "")
    for path in home.files("store/reminders/*.json"):
        path.unlink()


def _check_sent_once(world, start):
    def times():
        world.home.run("wolf-send", "--flush")
        return world.counts()[f"sent-{start}"]

    assert wait_for(times) <= 2, "a message was repeated with no crash to blame"


@scenario(writes=15)
def due_todo(world, rng):
    home, token = world.home, world.token()
    _clear(home)
    home.write(TODO, f"- [ ] {token}..... (due 2020-01-01)\n")
    yield f"wolf-cron tick --wait --now {LATER}"
    home.sh(f"wolf-cron tick --wait --now {LATER}")
    _check_sent_once(world, f"ue{token[:7]}")  # The channel keeps the small letters and digits of 12 bytes.
    home.write(TODO, "")


@scenario(writes=110, calls_model=True)
def task(world, rng):
    """It ends in its reply, or else in its own words, and makes its call at most once."""
    home, token = world.home, world.token()
    _clear(home)
    world.calls[token] = [call("file_write", path=f"{token}.txt", content="x", mode="append")]
    answer = rng.choice([f"Answer {token}", "NO_REPLY"])
    world.replies[:] = [answer] * 9
    flags = rng.choice([(), ("--apart",)])
    name = home.run("wolf-cron", "remind", "--task", *flags, "-s", token, LATER, f"see to {token}").record["id"]
    yield f"wolf-cron tick --wait --now {LATER}"

    def has_ended():
        """A worker may have outlived its tick."""
        home.sh(f"wolf-cron tick --wait --now {LATER}")
        return listed(home).get(name, {}).get("status") in (None, "failed")

    wait_for(has_ended, 60)
    world.replies.clear()
    world.calls.pop(token, None)
    runs = home.run("wolf-job", "list", "--name", name).records
    assert len(runs) <= 1 and home.read(f"scratch/{token}.txt") in ("", "x"), "the task ran twice"
    assert all(run["status"] in ("succeeded", "failed") for run in runs), f"its run is left unfinished: {runs}"
    assert name not in listed(home), "the task was dropped, and stays listed"
    home.run("wolf-turn", "-s", token, "hello")  # What was sent to the conversation joins its log.
    log = home.read(f"brain/conversations/{token}.jsonl")
    assert answer == "NO_REPLY" or answer in log or "could not carry this out" in log, "nothing came of the task"


@scenario(writes=12)
def set_watcher(world, rng):
    home, token = world.home, world.token()
    _clear(home)
    (home.cwd / token).write_text("as it was")
    runs = yield _watching(token)
    watchers = listed(home, "--reminders")
    assert len(watchers) >= len(succeeded(runs)), "an acknowledged watcher is lost"
    for name in watchers:
        assert home.run("wolf-cron", "run", name, status=None).record["status"] == "skipped", "its first look is lost"
    _clear(home)


def _watching(token):
    """In a session of its own, since what it finds would taint the turns of other scenarios."""
    arguments = {"when": "Every (1m)", "text": "Tell me the news", "watch": f"./{token}"}
    return f"wolf-tool run --session watching -y schedule_add '{json.dumps(arguments)}'"


@scenario(writes=100, calls_model=True)
def watcher(world, rng):
    home, token = world.home, world.token()
    _clear(home)
    (watched := home.cwd / token).write_text("as it was")
    home.sh(_watching(token))
    (name,) = listed(home, "--reminders")
    watched.write_text("changed")
    world.replies[:] = [token] * 9
    yield f"wolf-cron tick --wait --now {LATER}"
    minutes = iter(range(1, 60))

    def is_quiet_again():
        home.sh(f"wolf-cron tick --wait --now {LATER[:-2]}{next(minutes):02}")
        return listed(home)[name]["status"] == "skipped"

    wait_for(is_quiet_again, 60)
    world.replies.clear()
    statuses = [run["status"] for run in home.run("wolf-job", "list", "--name", name).records]
    assert statuses.count("succeeded") == 1, f"the change is lost, or was reported twice: {statuses}"
    _check_sent_once(world, token)
    _clear(home)


@scenario(writes=4)
def taking_the_timers(world, rng):
    home = world.home
    home.write(HEARTBEAT, "## Rare | Cron (0 3 29 2 *)\nrun: true\n")
    for claim in home.files("brain/brainstem/timers/*"):
        claim.unlink()
    home.write(f"brain/brainstem/timers/{rng.choice('0f') * 16}.json", '{"version": 1, "host": "other"}')
    runs = yield (script := "wolf-service install --cron")
    assert home.files("brain/brainstem/timers/*.json"), "no machine has the timers"
    if not succeeded(runs):
        home.sh(script)
    assert listed(home)["rare"]["next"], "this machine did not take over"
