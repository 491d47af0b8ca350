"""mail_update, mail_draft, attachments and the copy in Sent, in a maildir and on Dovecot."""

import re
from email import message_from_bytes, policy
from pathlib import Path

import pytest
from support.mail_servers import PASSWORD, letter

from wolftools.addons.mail import filing, sending, sending_account
from wolftools.addons.mail.checks import check
from wolftools.addons.mail.filing import risk_of_moving, special_folder
from wolftools.addons.mail.folder import INBOX, Query
from wolftools.addons.mail.imap import ImapFolder
from wolftools.addons.mail.reading import open_folder, search
from wolftools.addons.mail.tools import mail_draft, mail_send, mail_update
from wolftools.api import Call, ToolError, Workspace
from wolftools.tools.checkpoints.history import diff
from wolftools.tools.checkpoints.undo import undo
from wolftools.tools.run.call import serving


@pytest.fixture
def turn(tools, monkeypatch):
    """The tools' functions run in this process, as calls of one turn."""
    monkeypatch.setenv("HOME", str(tools.home.path))
    token = serving.set(Call(tools.workspace.root, tools.home.cwd, turn_id="turn"))
    yield
    serving.reset(token)


def listing(tools, folder=INBOX):
    """Each message's id and marks, by its subject."""
    text = search(Workspace(tools.workspace.root), folder, Query(), 100)
    found = re.findall(r"^id (\S+) \| [^|\n]*(.*)\n.*\nSubject: (.*)", text, re.MULTILINE)
    return {subject: (id, marks.replace("|", "").split()) for id, marks, subject in found}


def test_a_reply_finds_the_message_that_was_filed_meanwhile(tools, inbox, smtp, turn, set_up, dovecot, tmp_path):
    (both := tmp_path / "both.pem").write_text(dovecot.ca_file.read_text() + Path(smtp.settings["ca_file"]).read_text())
    set_up(ca_file=str(both))
    inbox.deliver(letter("Roof", Message_ID="<roof@example.com>"))
    id = listing(tools)["Roof"][0]
    mail_update([id], "archive")
    mail_send("ann@example.com", "Re: Roof", "Yes.", in_reply_to=id)
    assert smtp.messages[0]["In-Reply-To"] == "<roof@example.com>"


def test_filing_is_listed_undone_and_redone(tools, inbox, turn):
    inbox.deliver(letter("News", List_Id="<news.example.com>"))
    inbox.deliver(letter("Offer", List_Unsubscribe="<mailto:x@example.com>"), flags="S")
    inbox.deliver(letter("Bill"))
    before = listing(tools)
    assert [before[name][1] for name in ("News", "Offer", "Bill")] == [["unread", "list"], ["list"], ["unread"]]
    lists = [before["News"][0], before["Offer"][0]]
    with pytest.raises(ToolError, match="nothing was changed"):
        mail_update([*lists, "INBOX:1.99"], "archive")
    assert mail_update(lists, "read") == "Changed 1 message(s)."
    mail_update([before["Bill"][0]], "flag")
    mail_update(lists, "archive")
    assert (listing(tools)["Bill"][1], set(listing(tools, "Archive"))) == (["unread", "flagged"], {"News", "Offer"})
    assert [record["name"].split('"')[1] for record in diff(tools.workspace, None)] == ["News", "Bill", "News", "Offer"]
    assert not any(record["reason"] for record in undo(tools.workspace, None))
    assert {name: marks for name, (_, marks) in listing(tools).items()} == {k: v[1] for k, v in before.items()}
    assert listing(tools, "Archive") == {}
    undo(tools.workspace, None)
    assert [marks for _, marks in listing(tools, "Archive").values()] == [["list"], ["list"]]
    Path(inbox.folder("Archive").listing()[0]).unlink()
    assert [record["reason"] for record in undo(tools.workspace, None)].count("it is no longer in Archive") == 1


def test_a_server_without_move_loses_nothing_that_is_marked_as_deleted(tools, imap, turn, monkeypatch):
    monkeypatch.setattr(ImapFolder, "_capabilities", ["UIDPLUS"])
    marked = imap.deliver(letter("Marked"), flags="T")
    imap.deliver(letter("News"))
    mail_update([listing(tools)["News"][0]], "archive")
    assert (imap.listing(), set(listing(tools, "Archive"))) == ([str(marked)], {"News"})


def test_a_move_drops_the_uid_that_mbsync_put_in_the_name(tools, maildir, turn):
    (maildir.path / "cur/1.a.host,U=7:2,S").write_bytes(letter("News"))
    mail_update([listing(tools)["News"][0]], "archive")
    assert [Path(name).name for name in maildir.folder("Archive").listing()] == ["1.a.host:2,S"]


def test_special_folders_go_by_flag_then_setting_then_name(tools, imap, set_up, turn):
    for name in ("Rubbish", "Rubbish.Old", "Trash", "Sent Items", "Kept", "Archive", "Spam", "Outbox"):
        imap.folder(name)
    set_up(folders={"archive": "kept"})
    workspace = Workspace(tools.workspace.root)
    account = sending_account(workspace)
    with open_folder(workspace, account) as folder:
        found = [special_folder(account, folder, role) for role in ("trash", "archive", "sent", "drafts")]
        risky = {name for name in folder.names() if risk_of_moving(account, folder, name)}
    assert found == ["Rubbish", "Kept", "Sent Items", "Drafts"]
    assert risky == {"Rubbish", "Rubbish.Old", "Trash", "Spam", "Outbox"}
    imap.deliver(letter("Bill"))
    with pytest.raises(ToolError, match="must approve"):
        mail_update([listing(tools)["Bill"][0]], "move", "rubbish")


def test_a_draft_is_taken_back_unless_it_was_edited(tools, inbox, turn):
    (tools.home.cwd / "notes.txt").write_text(f"It is {PASSWORD}.")
    assert "masked" in mail_draft("bo@example.com", "Plan", "First.", attachments=["notes.txt"])
    (file,) = inbox.folder("Drafts").listing()
    (attached,) = message_from_bytes(Path(file).read_bytes(), policy=policy.default).iter_attachments()
    assert (file[-5:], attached.get_content()) == (":2,DS", "It is [redacted].")
    undo(tools.workspace, None)
    assert inbox.folder("Drafts").listing() == []
    undo(tools.workspace, None)
    (file,) = map(Path, inbox.folder("Drafts").listing())
    inbox.folder("Drafts").deliver(file.read_bytes().replace(b"First.", b"Second."), flags="DS")
    file.unlink()
    assert [record["reason"] for record in undo(tools.workspace, None)] == ["it has been edited since"]


def test_sent_mail_is_kept_once(tools, maildir, smtp, turn):
    assert mail_send("bo@example.com", "One", ".") == "Sent."
    workspace = Workspace(tools.workspace.root)
    account = sending_account(workspace)
    message = sending.compose(workspace, account, "bo@example.com", "Two", ".")
    maildir.folder("Sent").deliver(message.as_bytes())  # As a server does that keeps its own copy.
    filing.keep_sent(workspace, account, message)
    assert (len(maildir.folder("Sent").listing()), set(listing(tools, "Sent"))) == (2, {"One", "Two"})


def test_a_token_from_a_command_logs_in_to_both_servers(tools, imap, smtp, set_up, dovecot, tmp_path):
    (both := tmp_path / "both.pem").write_text(dovecot.ca_file.read_text() + Path(smtp.settings["ca_file"]).read_text())
    tools.home.write("secrets.env", "")
    for token, status in ((PASSWORD, "ok"), ("expired", "fail")):
        set_up(oauth_command=f"echo {token}", ca_file=str(both))
        assert [finding.status for finding in check(Workspace(tools.workspace.root))] == [status, status]
    assert smtp.tokens == [PASSWORD, "expired"]
