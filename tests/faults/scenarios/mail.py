"""Looking for new mail, filing it and drafting; adding and changing an event; and undoing those."""

import json
from hashlib import sha256

from faults.scenarios import scenario, succeeded
from support.mail_servers import Maildir, calendar, event, letter

ONE_COPY = (  # A second undo takes the first back, so two may not race.
    "killed_at_a_random_instant",
    "killed_between_two_writes",
    "out_of_space_from_some_write_on",
    "out_of_space_in_the_middle_of_a_write",
)


@scenario(writes=10)
def new_mail(world, rng):
    home, token, check = world.home, world.token(), "wolf-integration call mailbox check"
    settings, inbox = home.config, Maildir(home.path / "Maildir")
    home.configure(mail={"maildir": "~/Maildir"}, integrations=settings["integrations"] | {"mailbox": {}})
    if world.kept.setdefault("first mail", token) == token:
        inbox.deliver(letter("Old"))
        home.sh(check)
    subjects = [f"{token} {n}" for n in range(3)]
    for subject in subjects:
        inbox.deliver(letter(subject))
    yield check
    home.sh(check)
    queued = {path: json.loads(path.read_text()) for path in home.files("store/queue/key-*.json")}
    arrived = {path: event["data"]["subject"] for path, event in queued.items() if event["event"] == "mailbox.received"}
    assert sorted(arrived.values()) == subjects, "an event is lost or doubled"
    for path in arrived:  # With its key gone too, a repeat would show the next time.
        path.unlink()
    home.write("brain/config.json", json.dumps(settings))


def _two_mails(home, token):
    """The inbox, their files, and a script that archives them."""
    inbox = Maildir(home.path / f"Filing-{token}")
    home.configure(mail={"maildir": str(inbox.path), "address": "me@example.org"})
    files = sorted(inbox.deliver(letter(f"{token} {n}")) for n in range(2))
    ids = [f"INBOX:{sha256(file.name.encode()).hexdigest()[:12]}" for file in files]
    return inbox, files, f"wolf-tool run mail_update '{json.dumps({'ids': ids, 'action': 'archive'})}'"


@scenario(writes=10, once=True)
def filed_mail(world, rng):
    home, settings = world.home, world.home.config
    inbox, files, archiving = _two_mails(home, world.token())
    yield archiving
    assert len(list(inbox.path.rglob("*.test"))) == 2, "a message is lost or doubled"
    if not all(file.exists() for file in files):
        home.sh("wolf-project undo")
    assert sorted(inbox.path.rglob("*.test")) == files, "a move was made that undo does not know"
    home.write("brain/config.json", json.dumps(settings))


@scenario(writes=10, once=True)
def added_event(world, rng):
    home, token = world.home, world.token()
    settings, file = home.config, home.path / f"{token}.ics"
    file.write_bytes(original := calendar(event("Old", "DTSTART:20260310T080000Z")).encode())
    home.configure(calendars=[str(file)])
    runs = yield f"wolf-tool run calendar_add '{json.dumps({'title': token, 'start': '2026-03-10'})}'"
    assert file.read_text().count(f"SUMMARY:{token}") >= len(succeeded(runs)), "an event is lost"
    _undo_all(home, token)
    assert file.read_bytes() == original, "a change was made that undo does not know"
    home.write("brain/config.json", json.dumps(settings))


def _turns(home, token):
    """Those whose actions name the token, and still stand."""
    turns = home.run("wolf-project", "checkpoints").records
    return [turn["turn_id"] for turn in turns if not turn["undone"] and token in str(turn["actions"])]


def _undo_all(home, token):
    for turn in _turns(home, token):
        home.run("wolf-project", "undo", turn)


@scenario(writes=10, once=True, only=ONE_COPY)
def unfiled_mail(world, rng):
    home, token, settings = world.home, world.token(), world.home.config
    inbox, files, archiving = _two_mails(home, token)
    home.sh(archiving)
    (turn,) = _turns(home, token)
    yield f"wolf-project undo {turn}"
    assert len(list(inbox.path.rglob("*.test"))) == 2, "a message is lost or doubled"
    if not all(file.exists() for file in files):
        home.run("wolf-project", "undo", turn)
    assert sorted(inbox.path.rglob("*.test")) == files, "an undo that was cut short cannot be finished"
    home.write("brain/config.json", json.dumps(settings))


@scenario(writes=12)
def drafted_mail(world, rng):
    home, token, settings = world.home, world.token(), world.home.config
    inbox, _, _ = _two_mails(home, token)
    runs = yield f"wolf-tool run mail_draft '{json.dumps({'to': 'ann@example.com', 'subject': token, 'body': 'End.'})}'"
    drafts = [path.read_text() for path in inbox.path.glob(".Drafts/[cn]*/*")]
    assert len(drafts) >= len(succeeded(runs)) and all("End." in draft for draft in drafts), "a draft is lost or torn"
    _undo_all(home, token)
    assert not list(inbox.path.glob(".Drafts/[cn]*/*")), "a draft was made that undo does not know"
    home.write("brain/config.json", json.dumps(settings))


def _one_event(home, token, rng):
    """In a file of its own or in a vdir. Returns the file, and a script that moves or cancels the event."""
    file = home.path / f"calendar-{token}/event.ics"
    file.parent.mkdir()
    file.write_bytes(calendar(event(token, "DTSTART:20260310T080000Z")).encode())
    home.configure(calendars=[str(rng.choice([file, file.parent]))])
    change = {"event": token, "on": "2026-03-10"} | rng.choice([{"start": "2026-03-10T11:00"}, {"cancel": True}])
    return file, f"wolf-tool run calendar_change '{json.dumps(change)}'"


@scenario(writes=10, once=True)
def changed_event(world, rng):
    home, token, settings = world.home, world.token(), world.home.config
    file, changing = _one_event(home, token, rng)
    original = file.read_bytes()
    runs = yield changing
    assert not (succeeded(runs) and file.exists() and file.read_bytes() == original), "a change is lost"
    _undo_all(home, token)
    assert file.read_bytes() == original, "a change was made that undo does not know"
    home.write("brain/config.json", json.dumps(settings))


@scenario(writes=10, once=True, only=ONE_COPY)
def unchanged_event(world, rng):
    home, token, settings = world.home, world.token(), world.home.config
    file, changing = _one_event(home, token, rng)
    original = file.read_bytes()
    home.sh(changing)
    (turn,) = _turns(home, token)
    yield f"wolf-project undo {turn}"
    if not file.exists() or file.read_bytes() != original:
        home.run("wolf-project", "undo", turn)
    assert file.read_bytes() == original, "an undo that was cut short cannot be finished"
    home.write("brain/config.json", json.dumps(settings))
