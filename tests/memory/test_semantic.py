import json
import os
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from zlib import crc32

import pytest
from support.memory import day, recalled, turn

from wolftools.memory.index import sources
from wolftools.memory.index.database import with_index
from wolftools.memory.index.embedder import embedder
from wolftools.memory.index.semantic import compare
from wolftools.workspace.paths import Workspace

pytest.importorskip("numpy")

SYNONYMS = {"puppy": "dog", "automobile": "car"}


def vector(text):
    """A bag of words, in which a synonym is the same word."""
    values = [0.0] * 512
    for word in text.lower().split():
        values[crc32(SYNONYMS.get(word, word).encode()) % 512] += 1
    return values


@pytest.fixture
def embedded(wolf):
    """The texts that a provider's embeddings endpoint was sent."""
    texts = []

    class Endpoint(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            inputs = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            texts.extend(inputs)
            self.send_response(200)
            self.end_headers()
            data = [{"index": number, "embedding": vector(text)} for number, text in enumerate(inputs)]
            self.wfile.write(json.dumps({"data": data}).encode())

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        provider = {"base_url": f"http://127.0.0.1:{server.server_port}/v1"}
        wolf.configure(providers={"lab": provider}, ras={"semantic": True, "embedding_model": "lab/embed"})
        yield texts
        server.shutdown()


def test_meaning_finds_what_words_miss_and_only_new_text_is_embedded(wolf, embedded):
    day(wolf, "2026-03-10", "Adopted puppy", "Sold automobile")
    assert recalled(wolf, "dog") == ["Adopted puppy"]
    embedded.clear()
    path = day(wolf, "2026-03-10", "Adopted puppy", "Sold automobile", "Baked bread")
    path.rename(path.with_name("2026-03-09.md"))
    wolf.run("wolf-index", "--rebuild")
    assert recalled(wolf, "car") == ["Sold automobile"]
    assert embedded == ["Baked bread", "car"]


def test_meaning_shows_a_guest_nothing_private(wolf, embedded):
    turn(wolf, "puppy", "")
    turn(wolf, "puppy show", "", scope={"channel": "x"}, guest=True)
    assert recalled(wolf, "dog", "--threshold", "0", "--guest", "--scope", "channel=x") == ["User: puppy show"]


def test_a_damaged_cache_is_made_again(wolf, embedded):
    day(wolf, "2026-03-10", "Adopted puppy")
    wolf.write("brain/cortex.db-vectors", "garbage" * 100)
    assert recalled(wolf, "dog") == ["Adopted puppy"]


def test_words_still_recall_when_embedding_fails(wolf):
    (wolf.workspace / "empty").mkdir()
    wolf.configure(ras={"semantic": True, "embedding_model": "local/empty"})
    day(wolf, "2026-03-10", "Adopted puppy")
    done = wolf.run("wolf-ras", "-n", "puppy")
    assert done.record["memory"][0]["text"] == "Adopted puppy"
    assert "by words alone" in done.err


def test_it_embeds_unless_that_is_turned_off(wolf, embedded):
    day(wolf, "2026-03-10", "Adopted puppy")
    wolf.configure(ras={"semantic": False, "embedding_model": "lab/embed"})
    assert recalled(wolf, "dog") == embedded == []
    wolf.configure(ras={"embedding_model": "lab/embed"})
    assert recalled(wolf, "dog") == ["Adopted puppy"]


def test_a_new_workspace_recalls_by_words_in_silence_while_the_model_is_out_of_reach(wolf):
    assert "ras" not in wolf.config
    day(wolf, "2026-03-10", "Adopted puppy")
    done = wolf.run("wolf-ras", "-n", "puppy")
    assert (done.record["memory"][0]["text"], done.err) == ("Adopted puppy", "")
    wolf.configure(model="lab/none", providers={"lab": {"base_url": wolf.closed_url}})
    assert "has downloaded the embedding model" in wolf.run("wolf-doctor", status=None).out


def test_a_long_reply_is_not_embedded(wolf, embedded):
    turn(wolf, "Adopted puppy", "Feed it twice a day. " * 100)
    wolf.run("wolf-index")
    assert embedded == ["Adopted puppy"]


def test_vectors_of_the_first_format_are_kept(wolf, embedded):
    day(wolf, "2026-03-10", "Adopted puppy")
    wolf.run("wolf-index")
    with closing(sqlite3.connect(wolf.workspace / "brain/cortex.db-vectors")) as cache:
        cache.executescript(
            "CREATE TABLE vectors_1 AS SELECT source, model, stamp, digests, matrix FROM vectors_2;"
            "DROP TABLE vectors_2;"
        )
    assert recalled(wolf, "dog") == ["Adopted puppy"]
    assert embedded.count("Adopted puppy") == 1


@pytest.mark.skipif(not os.environ.get("WOLF_TEST_REAL"), reason="downloads a model; set WOLF_TEST_REAL=1")
def test_the_default_local_model_matches_by_meaning(wolf):
    del wolf.env["HF_ENDPOINT"]
    wolf.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
    day(wolf, "2026-03-10", "We adopted a puppy", "The tax return is due")
    assert "downloading the embedding model" in wolf.run("wolf-ras", "-n", "a dog").err
    assert recalled(wolf, "do I have a dog?") == ["We adopted a puppy"]


def test_each_part_of_a_long_message_is_found_by_its_meaning(wolf, embedded):
    turn(wolf, "Weeded beds again today. " * 10 + "puppy " * 20, "")
    (text,) = recalled(wolf, "dog")
    assert "Weeded" in text and "puppy" in text
    assert not any("Weeded" in part and "puppy" in part for part in embedded)


@pytest.mark.parametrize("only_just_saved", [False, True])
def test_kept_vectors_follow_the_files_and_the_nearest_few_are_those_of_all(
    wolf, embedded, monkeypatch, only_just_saved
):
    workspace = Workspace(wolf.workspace)
    if only_just_saved:
        monkeypatch.setattr(sources, "stamp_of", lambda status: sources.UNSETTLED)

    def similarity(most):
        return compare(workspace, embedder(workspace), "dog", most)

    day(wolf, "2026-03-09", "Baked bread", "Sold automobile")
    for lines in (["Adopted puppy", "Slept"], ["Slept", "Walked the new puppy", "puppy"], ["puppy", "Old puppy"]):
        day(wolf, "2026-03-10", *lines)
        every, few = similarity(None), similarity(1)
        assert len(every.values) == len(lines) + 2
        assert list(few.values.items()) == list(every.values.items())[:1]
        (best,) = with_index(workspace, lambda index, few=few: index.passages(few.values))
        assert best.text == min((line for line in lines if "puppy" in line), key=len)
