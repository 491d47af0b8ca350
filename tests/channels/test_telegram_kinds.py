"""Each kind of message that Telegram hands over."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.home import wait_for
from support.telegram_server import settle_down

from wolftools.addons.telegram.updates import content_of, group_parts, read_message, units

MEGABYTE = 1024 * 1024
PLACE = {"latitude": 38.71, "longitude": -9.14}


def newest(request):
    return json.dumps(request["messages"][-1], ensure_ascii=False)


def photo(telegram):
    return [{"file_id": telegram.file(b"\xff\xd8\xffpicture"), "width": 90}]


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


def test_an_album_and_a_split_paste_are_one_turn_each(wolf, telegram, model, listen):
    listen()
    telegram.say(photo=photo(telegram), media_group_id="9", caption="which is best?")
    wait_for(lambda: telegram.all_fetched)  # Fetched alone.
    for _ in range(2):
        telegram.say(photo=photo(telegram), media_group_id="9")
    telegram.say(first := "word " * 819 + "h")
    telegram.say("alves")
    telegram.say("another matter")
    settle_down(wolf, telegram)
    album, paste, _ = map(newest, model.requests)
    assert album.count("data:image/jpeg") == 3 and "which is best?" in album
    assert first + "alves" in paste and "another matter" not in paste


def test_only_what_one_sender_sent_at_once_is_joined():
    def update(text, sender=1, date=0):
        return {"message": {"text": text, "from": {"id": sender}, "chat": {"id": -5}, "date": date}}

    long = "x" * 3000
    batch = [update(long), update("hi", 2), update(long), update("/stop"), update(long), update("later", date=9)]
    assert group_parts(batch) == [[batch[0], batch[2]], *([batch[n]] for n in (1, 3, 4, 5))]


def test_replies_edits_and_unreadable_kinds(wolf, telegram, model, listen):
    listen()
    first = telegram.say("who is this?", reply_to_message={"photo": photo(telegram), "caption": "Porto"})["message"]
    telegram.deliver({"edited_message": first})  # Nothing that a bot can see has changed.
    telegram.deliver({"edited_message": first | {"text": "/new where is this?", "edit_date": 1}})
    telegram.deliver({"edited_message": first | {"text": None, "location": PLACE | {"live_period": 900}}})
    telegram.say(story={"id": 1})
    telegram.say(pinned_message=first)
    settle_down(wolf, telegram)
    reply, edit = map(newest, model.requests)
    assert "data:image/jpeg" in reply and "Porto" in reply
    assert "edited an earlier message" in edit and "/new where is this?" in edit
    assert [text for text in telegram.texts() if text != "ok"] == [
        "I cannot read this kind of message (story). Send it as text, a photo or a file."
    ]
    assert "holds nothing to answer" in wolf.read("listen.log")
    assert "edited_message" in telegram.called("getUpdates")[0]["allowed_updates"]


def test_files_past_every_limit_fail_no_turn(wolf, telegram, model, listen):
    listen()
    files = {
        "big.log": b"first line\n" + b"all is well\n" * MEGABYTE + b"last line",
        "film.mp4": bytes(12 * MEGABYTE),
        "scan.png": b"\x89PNG\r\n" + bytes(6 * MEGABYTE),
        "huge.zip": bytes(21 * MEGABYTE),
    }
    for name, content in files.items():
        document = {"file_id": telegram.file(content), "file_name": name, "file_size": len(content)}
        preview = {"mime_type": "image/png", "thumbnail": photo(telegram)[0]} if name == "scan.png" else {}
        telegram.say(document=document | preview, media_group_id="1")
    settle_down(wolf, telegram)
    prompt = newest(model.requests[0])
    (log,), (film,) = wolf.files("scratch/telegram/*.log"), wolf.files("scratch/telegram/*.mp4")
    assert "first line" in prompt and "last line" in prompt and f"the whole is in {log}" in prompt
    assert str(film) in prompt and "data:image/jpeg" in prompt
    scan, huge, *last = telegram.texts()
    (cut,), (answer,) = [text for text in last if "Warning" in text], [text for text in last if "Warning" not in text]
    assert "its middle is cut" in cut
    assert "5 MB" in scan and "huge.zip" in huge and "20 MB" in huge and answer == "ok"


RICH = [
    {"type": "heading", "size": 2, "text": "Plan"},
    paragraph("See ", {"type": "url", "text": {"type": "bold", "text": "this"}, "url": "https://a.example"}),
    {"type": "list", "items": [{"label": "1.", "has_checkbox": True, "blocks": [paragraph("tiles")]}]},
    {"type": "table", "cells": [[{"text": "a"}, {}]]},
    {"type": "pre", "text": "ls", "language": "sh"},
    {"type": "not_yet_invented", "summary": "More", "blocks": [paragraph("inside")]},
    {"type": "photo", "photo": [{"file_id": "p"}], "caption": {"text": "roof"}},
]


@pytest.mark.parametrize(
    ("message", "text"),
    [
        (
            {"rich_message": {"blocks": RICH}},
            "## Plan\nSee this (https://a.example)\n1. [ ] tiles\n| a |  |\n```sh\nls\n```\nMore\ninside\nroof",
        ),
        ({"location": PLACE}, "[Location: latitude 38.71, longitude -9.14]"),
        (
            {"location": PLACE, "venue": {"title": "Café", "address": "Rua 1", "location": PLACE}},
            "[Place: Café; Rua 1; Location: latitude 38.71, longitude -9.14]",
        ),
        ({"contact": {"first_name": "Ann", "phone_number": "+351 21"}}, "[Contact: Ann; +351 21]"),
        ({"poll": {"question": "When?", "options": [{"text": "Now"}]}}, "[Poll: When?; Now]"),
        ({"checklist": {"title": "Buy", "tasks": [{"text": "tea"}]}}, "[Checklist: Buy; tea]"),
        ({"sticker": {"emoji": "👍"}}, "[Sticker: 👍]"),
    ],
)
def test_a_message_with_no_text_is_read(message, text):
    content = content_of([message], "bot")
    assert content["text"] == text and len(content["files"]) == ("rich_message" in message)


@given(st.text(), st.text(min_size=1), st.text(), st.sampled_from(["text", "caption"]))
def test_a_hidden_address_follows_its_words(before, label, after, field):
    link = {"type": "text_link", "offset": units(before), "length": units(label), "url": "https://a.example"}
    message = {field: before + label + after, "entities" if field == "text" else "caption_entities": [link]}
    assert read_message(message).text == f"{before}{label} (https://a.example){after}"
