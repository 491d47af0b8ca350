"""Files, as raw bytes with an ETag."""

from datetime import datetime
from itertools import islice
from urllib.parse import quote

from msgspec import Struct
from starlette.responses import Response

from wolftools.base import limits
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.records.pipe import new_record
from wolftools.serve.browsing import Files, Removed, search_files
from wolftools.serve.exchange import ApiRequest, json_response
from wolftools.serve.safe_html import to_html


class Renaming(Struct):
    name: str
    to: str
    etag: str | None = None


def read(call: ApiRequest) -> Response | list[Json]:
    files = Files(call.workspace)
    if files.is_folder(call.name):
        return files.listing(call.name, call.limit() if call.query("limit") else None)
    content = files.read(call.name)
    headers = {"ETag": content.etag, "Allow": "GET, PUT" if content.writable else "GET"}
    headers["Modified-At"] = f"{content.modified:.6f}"  # Last-Modified knows only seconds.
    if title := files.title(files.root / call.name):
        headers["Note-Title"] = quote(title)
    return Response(content.data, headers=headers, media_type=content.media_type)


def write(call: ApiRequest) -> Response:
    headers = call.request.headers
    content, is_new = Files(call.workspace).write(
        call.name,
        call.body,
        if_match=headers.get("if-match"),
        only_new=headers.get("if-none-match") == "*",
        as_text=call.request.method == "PATCH",
    )
    record = _file(call, call.name) | {"size": len(call.body)}
    return json_response(record, 201 if is_new else 200, {"ETag": content.etag})


def rename(call: ApiRequest) -> Json:
    asked = call.body_as(Renaming)
    files = Files(call.workspace)
    files.rename(asked.name, asked.to, asked.etag)
    return _file(call, asked.to) | {"left_memory": files.is_recalled(asked.name) and not files.is_recalled(asked.to)}


def remove(call: ApiRequest) -> Json:
    files = Files(call.workspace)
    return _removed(files, files.remove(call.name, call.request.headers.get("if-match")))


def removed(call: ApiRequest) -> list[Json]:
    files = Files(call.workspace)
    return [_removed(files, kept) for kept in islice(files.removed(), call.limit())]


def restore(call: ApiRequest) -> Json:
    return _file(call, Files(call.workspace).restore(call.name))


def search(call: ApiRequest) -> list[Json]:
    files, query = Files(call.workspace), call.query("q")
    if query is None:
        return files.listing("")
    with call.workspace.settings_held():  # Each file is masked.
        return list(islice(search_files(files, query, call.query("file")), call.limit(100)))


def markdown(call: ApiRequest) -> Json:
    texts = call.fields().get("texts")
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise InputError('send a list of strings, as in {"texts": ["# Title"]}')
    limits.check_size("the markdown", sum(map(len, texts)), 2 * limits.MESSAGE_BYTES, "read it as plain text")
    return new_record("html", html=[to_html(text) for text in texts])


def _file(call: ApiRequest, name: str) -> Json:
    return new_record("file", name=name, path=str(call.workspace.root / name))


def _removed(files: Files, kept: Removed) -> Json:
    time = datetime.fromtimestamp(kept.time).astimezone(files.workspace.timezone).isoformat(timespec="seconds")
    return new_record("removed_file", id=kept.id, name=kept.name, title=files.removed_title(kept), time=time)
