"""Driving wolf-cron with a moved clock."""

import json

HEARTBEAT = "brain/brainstem/heartbeat.md"


def schedule(wolf, text, zone="UTC"):
    """Make `text` the only thing scheduled."""
    wolf.configure(timezone=zone, consolidation={"enabled": False})
    wolf.write(HEARTBEAT, text)


def tick(wolf, *times):
    """Tick at each time, waiting for the jobs. Returns (id, status) for all that ran."""
    records = [record for time in times for record in wolf.run("wolf-cron", "tick", "--now", time, "--wait").records]
    return [(record["id"], record["status"]) for record in records]


def listed(wolf, *flags, status=0):
    records = wolf.run("wolf-cron", "list", *flags, status=status).records
    return {record["id"]: record for record in records if record["type"] == "schedule"}


def outbox(wolf):
    """The messages that wait for a channel, oldest first."""
    messages = [json.loads(path.read_text()) for path in wolf.files("store/outbox/*.json")]
    return sorted(messages, key=lambda message: message["serial"])


def sent(wolf):
    return [message["text"] for message in outbox(wolf)]
