"""What a turn tells the model in the owner's place, when a reply must be given again."""

CUT_OFF = "(Your reply was cut off. Give it again, whole.)"
_OFF_SCHEMA = "That does not match the schema: "
_SEND_JSON = ". Send the JSON alone."


def off_schema(mismatch: str) -> str:
    return f"{_OFF_SCHEMA}{mismatch}{_SEND_JSON}"


def is_correction(text: str) -> bool:
    """In a session's log, nothing but its words tells one from a steer."""
    return text == CUT_OFF or (text.startswith(_OFF_SCHEMA) and text.endswith(_SEND_JSON))
