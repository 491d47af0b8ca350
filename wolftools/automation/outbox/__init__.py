"""The outbox: a message is on disk before anyone tries to send it, and stays until it has gone."""

from wolftools.automation.outbox.posting import check_destination, send, send_reply

__all__ = ["check_destination", "send", "send_reply"]
