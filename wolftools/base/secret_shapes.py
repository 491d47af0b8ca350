"""Finding secrets by their shape: private keys, passwords in URLs, and a password manager's export.

Each finder gives the places of the secret characters, and takes time in proportion to the text.
"""

import re
from collections.abc import Iterator

from wolftools.base.text import lazy_regex

Span = tuple[int, int]

MAX_GAP = 300  # Between two lines of a key may stand quotes, indentation, or the path that grep prints.
SHORTEST_LINE = 40  # Of a key's body, but for its last.
MAX_HEADER = 400

# How the body of a key starts: PKCS #1 and #8, elliptic curves, OpenSSH, and a PEM file that was encoded once more.
_BODY_START = lazy_regex(
    r"MII[\w+/]{3}IBA(?:AK|DANBg)|MC4CAQAwBQYDK2V|MHcCAQEEI|MIGHAgEAMBMG|b3BlbnNzaC1rZXktdjE"
    r"|LS0tLS1CRUdJTiB(?:SU0EgUFJJVkFUR|QUklWQVRF|FQyBQUklWQVRF|PUEVOU1NIIFBSSVZBVEU)"
)
_KEY_PART = lazy_regex(
    r"(?P<begin>---[- ]BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY|Private-Lines: \d+)"
    r"|(?P<end>---[- ]END [A-Z0-9 ]{0,30}PRIVATE KEY|Private-MAC: )"
    r"|(?P<other>---[- ](?:BEGIN|END) )"
    r"|(?P<header>(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,200})"
    r"|\\[nrt]"
    r"|(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?=[A-Za-z0-9+/\\]{40})"
    r"(?P<body>[A-Za-z0-9/][A-Za-z0-9+/]*(?:\\/[A-Za-z0-9+/]*)*={0,2})"
)
_SHORT_LINE = lazy_regex(
    r"\\[nrt]|([A-Za-z0-9/](?:[A-Za-z0-9+/]|\\/)*={0,2})"
    r"""(?=\\+[nr]|["',; +$]{0,4}[\r\n]| \Z)|[A-Za-z0-9/][A-Za-z0-9+/]*"""
)
_AGE_KEY = lazy_regex(r"AGE-SECRET-KEY-(?:PQ-)?1([0-9A-Z]{40,})")

_LOGIN = lazy_regex(
    r""":(?://|\\/\\/)(?!\(\?|\[[:^])(?P<user>[^/:\s"'<>`\\]*+)"""
    r"""(?::(?:(?P<password>[^/\s"<>`]+)|(?P<with_slash>[^/@\s"'<>`][^@\s"'<>`:]{1,100}))@(?!sha256:))?"""
)
_PASSWORD_PARAMETER = lazy_regex(r"""[?&](?:password|passwd|pwd)=([^&#\s"'<>`\\]+)""")
_TOKEN_AS_USER = lazy_regex(r"(?=[A-Za-z_-]*\d)[\w-]{24,}(?=@|\Z)")
# A port with more text after it, or the place that a program fills in.
_NO_PASSWORD = lazy_regex(r"\d{1,5}[,;?#|/')\]\\].*|\$[A-Za-z_]+|\$[A-Z_\d]+|[$#]?\{.*|\$\(.*|%s|%\(\w+\)s|%\w+%|\*+")

_PASSWORD_COLUMN = lazy_regex(r'(?:assword|ASSWORD)"?(?=[,;\t\r\n]|\Z)')
_SECRET_COLUMNS = {"password", "login_password", "totp", "login_totp", "otpauth", "otpsecret"}
_USER_COLUMNS = {"username", "login_username", "login name", "user name", "login"}
_SITE_COLUMNS = {"url", "login_uri", "web site", "website", "urls", "title"}


def looks_random(word: str) -> bool:
    return all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", "[0-9+]"))


def private_keys(text: str) -> Iterator[Span]:
    """Each line of a key's body. One of its two armour lines is enough to know it, or the way that it starts."""
    yield from (key.span(1) for key in _AGE_KEY.finditer(text))
    if not ("PRIVATE KEY" in text or "Private-" in text or _BODY_START.search(text)):
        return
    lines: list[Span] = []  # Of base64, one after the other.
    opened, last = False, 0
    for part in _KEY_PART.finditer(text):
        kind = part.lastgroup
        if not kind or (kind == "body" and len(part[0]) < SHORTEST_LINE):
            continue
        near = part.start() - last <= MAX_GAP and text.count("\n", last, part.start()) <= 2
        if kind in ("begin", "other") or not near:
            yield from _body(text, lines, armoured=opened)
            lines, opened = [], kind == "begin"
        if kind == "body":
            lines.append(part.span())
        elif kind == "end":
            body = _body(text, lines, armoured=True)
            yield from body
            yield from _short_lines(text, max(last, part.start() - MAX_GAP), part.start(), after_body=bool(body))
            lines, opened = [], False
        last = part.end()
    yield from _body(text, lines, armoured=opened)


def _body(text: str, lines: list[Span], *, armoured: bool) -> list[Span]:
    if armoured:
        return lines if len(lines) > 1 or any(looks_random(text[start:end]) for start, end in lines) else []
    return next((lines[index:] for index, (start, _) in enumerate(lines) if _BODY_START.match(text, start)), [])


def _short_lines(text: str, start: int, end: int, *, after_body: bool) -> list[Span]:
    """The last line of a body may have any length."""
    end = start + len(text[start:end].rstrip("-"))
    found = [line for line in _SHORT_LINE.finditer(text, start, end) if line[1]]
    if after_body:
        return [line.span(1) for line in found]
    last = [line for line in found[-1:] if text.count("\n", line.end(), end) <= 1]
    return [line.span(1) for line in last if len(line[1]) >= 12 and looks_random(line[1])]


def url_passwords(text: str) -> Iterator[Span]:
    for login in _LOGIN.finditer(text):
        group = "password" if login["password"] else "with_slash"
        if login[group] and not _NO_PASSWORD.fullmatch(login[group]):
            yield login.span(group)
        token = _TOKEN_AS_USER.match(login["user"])
        if token and (login[group] or "@" in login["user"]):
            yield login.start("user"), login.start("user") + token.end()
    for parameter in _PASSWORD_PARAMETER.finditer(text):
        if not _NO_PASSWORD.fullmatch(parameter[1]):
            yield parameter.span(1)


def is_password_export(text: str) -> bool:
    return _columns(text.lstrip()[:MAX_HEADER].partition("\n")[0]) is not None


def exported_passwords(text: str) -> Iterator[Span]:
    """The secret cells of the rows that follow an export's header, wherever in the text that stands."""
    headers = {}
    for word in _PASSWORD_COLUMN.finditer(text):
        before = text[max(word.start() - MAX_HEADER, 0) : word.end()].rpartition("\n")[2]
        after = text[word.end() : word.end() + MAX_HEADER].partition("\n")[0]
        if len(before) < MAX_HEADER and len(after) < MAX_HEADER and (columns := _columns(before + after)):
            headers[word.end() - len(before)] = (word.end() + len(after) + 1, *columns)
    ends = [*headers, len(text)][1:]
    for (start, separator, names), end in zip(headers.values(), ends, strict=True):
        secret = [index for index, name in enumerate(names) if name in _SECRET_COLUMNS]
        for row in _rows(text, start, end, separator):
            yield from (row[index] for index in secret if index < len(row))


def _columns(line: str) -> tuple[str, list[str]] | None:
    """The separator and the names, if the line is the header of an export. grep or a diff may have prefixed it."""
    separator = max(",;\t", key=line.count)
    names = [cell.strip('"') for cell in line.lower().rstrip().split(separator)]
    names[0] = re.split(r'[:\t"+\ufeff-]', names[0])[-1]
    if all(known.intersection(names) for known in (_SECRET_COLUMNS, _USER_COLUMNS, _SITE_COLUMNS)):
        return (separator, names) if all(re.fullmatch(r"(?:\w[\w ./-]*)?", name) for name in names) else None
    return None


def _rows(text: str, start: int, end: int, separator: str) -> Iterator[list[Span]]:
    """The csv module does not say where a cell stands."""
    cells = re.compile(rf'(?:"([^"]*(?:""[^"]*)*)"|([^{separator}\r\n]*))({separator}|[\r\n]+|\Z)')
    row = []
    for cell in cells.finditer(text, start, end):
        row.append(cell.span(2 if cell[1] is None else 1))
        if cell[3] != separator:
            yield row
            row = []
