"""The forms in which people's editors save a text file."""

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "trailing-blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "no-last-newline": lambda text: text.rstrip("\n").encode(),
}
