"""How a scheduled turn says that it has nothing to say."""

import re

QUIET_HINT = "Your reply is sent as a message. If there is nothing worth saying, reply with only NO_REPLY."


def is_quiet(text: str) -> bool:
    """HEARTBEAT_OK is the word that prompts written for other agents ask for."""
    return re.fullmatch(r"[\s*`\"'.]*+(?:NO_REPLY|HEARTBEAT_OK)?[\s*`\"'.!]*+", text, re.IGNORECASE) is not None
