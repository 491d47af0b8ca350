# setup: put TELEGRAM_BOT_TOKEN=… in secrets.env, then run wolf-integration pair telegram
"""Telegram. What the agent does with a message is in workflows/telegram-inbound.py."""

from wolftools.api import Telegram


class Bot(Telegram):
    MENU = (
        ("stop", "Stop the running turn"),
        ("steer", "Say something to the running turn"),
        ("new", "Start the conversation afresh"),
        ("reload", "Check the workflows and restart the integrations"),
        ("job_workspace", "Show a job's folder and commits"),
    )
