"""A tick with nothing due, against `python -c "import click"`. The target is a ratio of at most 1.5."""

import shlex
import sys

from harness import compare, fresh_home, report

JOBS = 50


def main() -> None:
    with fresh_home() as home:
        home.configure(timezone="Europe/Lisbon", consolidation={"schedule": "Cron (0 3 29 2 *)"})
        jobs = (f"## Job {number} | Cron ({number} 4 29 2 *)\n\nCheck the kiln.\n\n" for number in range(JOBS))
        home.write("brain/brainstem/heartbeat.md", "".join(jobs))
        home.run("wolf-cron", "remind", "in 30 days", "Renew the lease")
        python = shlex.quote(sys.executable)
        timings = compare(
            {
                "import click": (home, f"{python} -c 'import click'"),
                "idle tick": (home, "wolf-cron tick"),
            },
            rounds=61,
        )
        timings |= compare({"tick after an edit": (home, f"touch {home.workspace}/brain/config.json; wolf-cron tick")})
    for name, timing in timings.items():
        report(f"{name} ({JOBS} schedules)" if "tick" in name else name, timing)
    report("idle tick / import click", timings["idle tick"].milliseconds / timings["import click"].milliseconds)


if __name__ == "__main__":
    main()
