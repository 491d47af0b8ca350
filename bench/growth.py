"""CPU time and memory at ten times a size, over those at that size. Ten is proportional; start-up makes it less."""

import json
from datetime import date, timedelta

from harness import cpu_and_megabytes, fresh_home, report
from support.model_server import ModelServer


def prose(size):
    return "".join(f"The roof of shed {n} needs slate before winter.\n" for n in range(size // 50))


def message(home, size):
    (home.cwd / "given").write_text(prose(size))
    return "wolf-ras <given"


def attachment(home, size):
    (home.cwd / "given").write_text(prose(size))
    return "wolf summarise <given"


def records(home, count):
    (home.cwd / "given").write_text('{"wolf":1,"type":"request","message":"the roof"}\n' * count)
    return "wolf-ras <given"


def session(home, count):
    entries = (
        {"type": "message", "id": f"e{n}.", "parentId": f"e{n - 1}." if n else None, "turn_id": f"t{n // 2}"}
        | {"message": {"role": "assistant" if n % 2 else "user", "content": prose(200)}}
        for n in range(count)
    )
    home.write("brain/conversations/main.jsonl", "".join(json.dumps(entry) + "\n" for entry in entries))
    return "wolf-context -n roof"


def episodes(home, days):
    for day in (date(2016, 1, 1) + timedelta(n) for n in range(days)):
        entries = "".join(f"- {hour:02}:00 — The roof leaked on {day}\n" for hour in range(10))
        home.write(f"brain/hippocampus/episodes/{day}.md", f"# {day}\n\n{entries}")
    return "wolf-ras -n roof"


def notes(home, count):
    for n in range(count):
        home.write(f"brain/hippocampus/notes/n{n}.md", f"---\nkind: fact\n---\nShed {n} has a slate roof\n")
    return "wolf-memory add 'The barn has a tin roof'"


def heartbeat(home, count):
    entries = (f"## Job {n} | Daily (08:{n % 60:02})\nrun: true\n\n" for n in range(count))
    home.write("brain/brainstem/heartbeat.md", "".join(entries))
    return "wolf-cron list"


def skill(home, size):
    home.write("skills/roof/SKILL.md", f"---\nname: roof\ndescription: Roofs\ntriggers: [roof]\n---\n{prose(size)}")
    return "wolf-context -n roof"


def queue(home, count):
    home.run("wolf-flow", "emit", "--lines", "bench.line", stdin='{"n": 1}\n' * count)
    return "wolf-flow dispatch"


SIZES = {
    message: (100_000, "bytes"),
    attachment: (800_000, "bytes"),
    records: (30, "records"),
    session: (2000, "messages"),
    episodes: (365, "days"),
    notes: (200, "notes"),
    heartbeat: (50, "entries"),
    skill: (100_000, "bytes"),
    queue: (100, "events"),
}


def measure(prepare, size):
    """The first run, with nothing cached."""
    with fresh_home() as home, ModelServer() as server:
        server.default = "Done."
        home.configure(model="lab/test", providers={"lab": server.provider("openai")})
        return cpu_and_megabytes(home, prepare(home, size))


if __name__ == "__main__":
    for prepare, (size, unit) in SIZES.items():
        (cpu, peak), (cpu_tenfold, peak_tenfold) = measure(prepare, size), measure(prepare, 10 * size)
        growth = f"CPU x{cpu_tenfold / cpu:.1f} ({cpu_tenfold:.2f} s), memory x{peak_tenfold / peak:.1f}"
        report(f"{prepare.__name__}: {size:,} to {10 * size:,} {unit}", growth)
