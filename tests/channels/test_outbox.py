import time

from support.telegram_server import TOKEN, Refusal, utf16_length


def use_command(wolf, line):
    wolf.configure(integrations=wolf.config.get("integrations", {}) | {"command": {"run": line}})


def test_with_no_channel_a_message_waits_until_there_is_one(wolf):
    done = wolf.sh("false || wolf-send 'backup failed'")
    assert done.record["status"] == "waiting" and "wolf-send --pending" in done.err
    assert "backup failed" in wolf.run("wolf-send", "--pending", "--text").out
    assert not wolf.files("store/queue/*")
    use_command(wolf, "cat >> got")
    wolf.sh("wolf-flow dispatch; wolf-flow dispatch")
    assert (wolf.cwd / "got").read_text() == "backup failed\n"
    assert not wolf.run("wolf-send", "--pending").out


def test_a_message_whose_file_is_gone_is_refused_and_blocks_nothing(wolf):
    wolf.run("wolf-send", "--file", wolf.write("scratch/df.txt", "99%"), "Disk full.")
    wolf.run("wolf-send", "next")
    (copy,) = wolf.files("store/outbox-files/*/df.txt")
    copy.unlink()
    use_command(wolf, "cat >> got")
    wolf.run("wolf-flow", "dispatch")
    refused = wolf.run("wolf-send", "--pending").record
    assert refused["status"] == "refused" and "has been deleted" in refused["error"]
    assert (wolf.cwd / "got").read_text() == "next\n"


def test_clearing_prints_what_it_takes_out(wolf):
    wolf.run("wolf-send", stdin="from\r\na pipe\n".encode("utf-16"))
    assert wolf.run("wolf-send", "--clear").record["text"] == "from\na pipe"
    assert not wolf.run("wolf-send", "--pending").out


def test_a_command_gets_the_text_as_text(wolf):
    use_command(wolf, 'printf "%s|%s" "$1" "$2" > got')
    text = "-n $(touch x); `touch x` é"
    assert wolf.run("wolf-send", "--to", "command:root", "--", text).record["status"] == "sent"
    assert (wolf.cwd / "got").read_text() == f"{text}|root" and not (wolf.cwd / "x").exists()


def test_senders_at_once_deliver_each_key_once(wolf, telegram):
    wolf.sh("for i in 1 2 1 2; do wolf-send --id $i m$i & done; wolf-flow dispatch; wait; wolf-send --id 1 again")
    assert sorted(telegram.texts()) == ["m1", "m2"]


def test_messages_wait_in_order_while_the_channel_is_down(wolf, telegram):
    telegram.down = True
    done = wolf.sh("wolf-send one; wolf-send two; wolf-flow dispatch")
    assert "502" in done.err and not wolf.files("store/queue/*")
    wolf.run("wolf-send", "--flush", status=1)
    telegram.down = False
    wolf.run("wolf-flow", "dispatch")
    assert telegram.texts() == ["one", "two"]


def test_a_failed_request_shows_no_token(wolf, telegram):
    telegram.down = True
    said = wolf.run("wolf-send", "one").err
    telegram.connect(wolf, base_url=wolf.closed_url)
    unreachable = wolf.sh("wolf-send two; wolf-send --pending; wolf-integration pair telegram", status=1)
    assert "[redacted]" in said and "cannot reach Telegram" in unreachable.err
    stored = [path.read_bytes() for path in wolf.files("**/*") if path.name != "secrets.env"]
    assert TOKEN.partition(":")[2] not in f"{said}{unreachable}{stored}"


def test_a_long_message_arrives_whole_even_if_a_piece_fails(wolf, telegram):
    code = "\n".join(f"if a_{n} < b_{n} && x: print('🐺')" for n in range(200))
    prose = "Use snake_case_names & 1 < 2 😀. " * 80
    telegram.script("sendMessage", None, Refusal(500, "Internal Server Error"))
    wolf.run("wolf-send", stdin=f"**Look**\n```python\n{code}\n```\n{prose}")
    assert len(telegram.sent) == 1
    wolf.run("wolf-flow", "dispatch")
    assert "".join(telegram.texts()) == f"Look\n{code}\n{prose}"
    assert len(telegram.sent) == 3 and all(utf16_length(text) <= 4096 for text in telegram.texts())
    assert telegram.sent[1]["text"].startswith('<pre><code class="language-python">')


def test_refused_markup_goes_again_as_plain_text(wolf, telegram):
    telegram.script("sendMessage", Refusal(400, "Bad Request: can't parse entities"))
    wolf.run("wolf-send", "**a** < b")
    assert telegram.texts() == ["a < b"] and "parse_mode" not in telegram.sent[0]


def test_a_request_to_slow_down_is_honoured(wolf, telegram):
    telegram.script("sendMessage", Refusal(429, "Too Many Requests", retry_after=1))
    started = time.monotonic()
    wolf.run("wolf-send", "soon")
    assert telegram.texts() == ["soon"] and time.monotonic() - started >= 1
    telegram.script("sendMessage", Refusal(429, "Too Many Requests", retry_after=600))
    wolf.sh("wolf-send later; wolf-flow dispatch; wolf-send --to telegram:5 elsewhere")
    assert telegram.texts() == ["soon"] and telegram.texts(5) == ["elsewhere"]


def test_a_refused_message_is_kept_and_blocks_nothing(wolf, telegram):
    telegram.script("sendMessage", Refusal(403, "Forbidden: bot was blocked by the user"))
    assert "blocked" in wolf.run("wolf-send", "first", status=1).err
    wolf.run("wolf-send", "second")
    assert wolf.run("wolf-send", "--pending").record["status"] == "refused"
    wolf.run("wolf-send", "--flush")
    assert telegram.texts() == ["second", "first"]


def test_messages_follow_a_sessions_tags_and_a_groups_new_id(wolf, telegram, model):
    telegram.moved[-5] = -1005
    wolf.sh("wolf -n --session club hi; wolf-session tag club telegram:chat=-5/7")
    wolf.sh("wolf-send --to session:club one; wolf -n --session club again; wolf-flow dispatch")
    assert telegram.texts(-1005) == ["one", "ok"]
    assert {message["message_thread_id"] for message in telegram.sent} == {7}


def test_files_are_copied_when_queued_and_sent_by_their_kind(wolf, telegram):
    telegram.down = True
    wolf.sh("echo a > a.png; echo b > b.csv; wolf-send --file a.png --file b.csv; rm a.png b.csv")
    telegram.down = False
    wolf.run("wolf-flow", "dispatch")
    assert (telegram.sent[0]["photo"], telegram.sent[1]["document"]) == (("a.png", b"a\n"), ("b.csv", b"b\n"))
    assert not wolf.files("store/outbox-files/**/*")


def test_the_owners_channel_is_a_chat_unless_the_config_names_another(wolf, telegram):
    use_command(wolf, "cat >> got")
    wolf.run("wolf-send", "one")
    wolf.configure(channel="command")
    wolf.run("wolf-send", "two")
    assert telegram.texts() == ["one"] and (wolf.cwd / "got").read_text() == "two\n"


def test_bad_messages_are_refused_at_once(wolf):
    assert "telegram[:ADDRESS]" in wolf.run("wolf-send", "--to", "telegarm", "x", status=2).err
    assert "no session" in wolf.run("wolf-send", "--to", "session:typo", "x", status=2).err
    assert "empty" in wolf.run("wolf-send", " ", status=2).err
    assert "1 MB" in wolf.sh("head -c 2000000 /dev/zero | wolf-send", status=2).err
    assert not wolf.files("store/outbox/*")
