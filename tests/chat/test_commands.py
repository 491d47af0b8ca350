import json

from support.chat import ChatTerminal, last_said
from support.model_server import Reply, call
from support.screen import screen_of

LISTED = "new sessions branch model context memory undo usage job-workspace reload help"


def history_of(request):
    return json.dumps(request["messages"][1:-1])


def test_undo_new_and_branch_move_through_the_conversation(either_chat, model):
    either_chat.turn("alpha")
    either_chat.turn("beta")
    either_chat.enter("/undo", "undone")
    either_chat.turn("gamma")
    assert "alpha" in history_of(model.requests[-1])
    assert "beta" not in history_of(model.requests[-1])

    either_chat.enter("/new", "A new conversation")
    either_chat.enter("/undo", "no turn to undo")
    either_chat.turn("delta")
    assert history_of(model.requests[-1]) == "[]"

    either_chat.enter("/branch", "2  beta → ok", "●  4  delta")
    either_chat.enter("/branch 9", "there is no turn 9")
    either_chat.enter("/branch 2", "Carrying on", "beta")
    either_chat.turn("epsilon")
    assert "beta" in history_of(model.requests[-1])
    assert "gamma" not in history_of(model.requests[-1])


def test_sessions_are_made_listed_and_opened(either_chat, met, model):
    either_chat.turn("about bees")
    either_chat.enter("/new ../roof plans", "in the session ../roof plans")
    either_chat.turn("about slate")
    either_chat.enter("/sessions", "../roof plans", "about slate", "main", "about bees")
    either_chat.enter("/new main", "exists")
    either_chat.enter("/sessions mian", "there is no session mian")
    either_chat.enter("/sessions main", "Now in the session main", "about bees")
    either_chat.turn("more")
    assert "about slate" not in history_of(model.requests[-1])
    assert {record["session"] for record in met.run("wolf-session", "list").records} == {"main", "../roof plans"}


def test_the_model_changes_for_this_chat_alone(either_chat, met, model):
    either_chat.enter("/model lab/other", "Model: lab/other")
    either_chat.turn("one")
    either_chat.enter("/model default", "Model: lab/test")
    either_chat.turn("two")
    assert [request["model"] for request in model.requests] == ["other", "test"]
    assert met.config["model"] == "lab/test"


def test_the_reports_show_the_prompt_memory_usage_and_jobs(either_chat, met, model):
    met.write("brain/hippocampus/episodes/2026-03-10.md", "## 09:14 — Kiln\n- **User:** The kiln fires on Fridays\n")
    either_chat.enter("/context", "No prompt has been sent")
    either_chat.enter("/job-workspace", "there is no run yet")
    either_chat.turn("when does the kiln fire?")
    either_chat.enter("/context", "tokens", "identity", "Recalled", "2026-03-10.md:1", "shell_exec", "context-")
    either_chat.enter("/memory", "The owner keeps bees.", "MEMORY.md")
    either_chat.enter("/memory fridays", "2026-03-10.md:1", "The kiln fires on Fridays")
    either_chat.enter("/usage model", "lab/test", "unknown")
    either_chat.enter("/usage colour", "groups by day")
    run = met.run("wolf-job", "run", "--name", "tidy", "tidy up").record
    either_chat.enter("/job-workspace tidy", f"{run['run_id']} of tidy", "nothing to commit", "Commits")


def test_a_narrow_window_breaks_no_word_and_hides_no_title(met, model):
    model.script(Reply(calls=[call("shell_exec", command="touch made")]))
    chat = ChatTerminal(met, columns=40)

    def shows(*phrases):
        rows = screen_of(chat, columns=40).display
        return all(any(phrase in row for row in rows) for phrase in phrases)

    chat.enter("mend the kiln on Friday", "Waiting for your answer")
    assert shows("[s] this session", "[a] always", "[n] no:")
    chat.turn("n")
    chat.enter("/sessions", "opens one")
    assert shows("    mend the kiln on Friday")
    chat.enter("/usage", "last 30 days", "─")
    assert shows(met.run("wolf-usage").record["day"], "calls 2", "cost unknown")


def test_macros_are_listed_completed_and_expanded(either_chat, met, model):
    met.write("prompts/greet.md", "---\ndescription: Say hello\nargument-hint: NAME\n---\nGreet $1 ${2:-warmly}.")
    either_chat.enter("/reload", "Reloaded")
    either_chat.send("/gre")
    either_chat.expect("hello")
    either_chat.send("\t")
    either_chat.turn(" 'the neighbour'")
    assert last_said(model.requests[0]).endswith("Greet the neighbour warmly.")
    either_chat.enter("/help", "/greet NAME", "Say hello", "/review")
    assert all(f"/{name}" in either_chat.text for name in LISTED.split())


def test_a_mistyped_command_is_not_sent_but_a_path_is(chat, model):
    chat.enter("/sesions", "did you mean /sessions?")
    chat.enter("/undo that change", "takes no argument")
    chat.enter("/model nobody/x", "names no provider")
    chat.turn("/etc/hosts is odd")
    chat.turn(" /review")
    assert [last_said(request).split("\n")[-1] for request in model.requests] == ["/etc/hosts is odd", "/review"]


def test_tab_completes_a_path_and_an_argument(chat, met, model):
    (met.cwd / "quarterly-report.txt").touch()
    chat.send("read quar\t")
    chat.expect("report.txt")
    chat.turn("")
    assert last_said(model.requests[0]).endswith("read quarterly-report.txt")
    chat.send("/theme li\t")
    chat.expect("ght")
    chat.enter("", "Theme: light")


def test_the_flags_choose_the_session_and_the_model(met, model):
    met.run("wolf", "-s", "roof", "earlier")
    ChatTerminal(met, "--session", "roof", "--new", "--model", "lab/other").turn("later")
    assert (model.requests[-1]["model"], history_of(model.requests[-1])) == ("other", "[]")
    assert "later" in met.read("brain/conversations/roof.jsonl")
