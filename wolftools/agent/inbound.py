"""What the agent does with a message from any channel.

A message is first looked at quickly. Whatever has to wait comes back as CHANNEL.turn in the lane of its session, so one
chat stays in order and holds up neither other chats nor /stop.
"""

import os
from pathlib import Path

from wolftools.agent.commands import Invocation, Misuse, Send, Speaker
from wolftools.agent.local import LocalAgent
from wolftools.agent.reports import as_text
from wolftools.agent.workflow import Context
from wolftools.base.documents.reading import audio_suffix
from wolftools.base.errors import WolfError
from wolftools.base.files import read_bytes
from wolftools.base.jsontext import Json
from wolftools.context.attachments import read_attachment
from wolftools.models.transcription import transcribe
from wolftools.records.scope import UNATTENDED
from wolftools.records.stages import Event
from wolftools.sessions.session import Session


def handle_chat(event: Event, context: Context, *, steer: bool = False) -> None:
    """Take CHANNEL.message, CHANNEL.turn or CHANNEL.button. With `steer`, a message joins a running turn."""
    channel, _, kind = event.name.rpartition(".")
    chat, guest = _Chat(channel, event, context), event.data.get("guest")
    os.environ.pop(UNATTENDED, None)  # Unlike other events, this one is someone speaking.
    try:
        if kind == "message":
            chat.receive(steer)
        elif kind == "turn":
            chat.take_turn()
        else:
            chat.settle()
    except Misuse as error:
        chat.say(f"That failed: {error}")
    except WolfError as error:  # An error may name files and limits, which are the owner's business.
        chat.say("Sorry, I could not answer that." if guest else f"That failed: {error}")
        if guest:
            raise


class _Chat:
    def __init__(self, channel: str, event: Event, context: Context) -> None:
        self._channel, self._context, self._message, self._outside = channel, context, event.data, event.outside
        self._address, self._tag = event.data["address"], f"{channel}:chat"
        self._model_key = f"model {channel}:{self._address}"
        if event.data.get("guest") is False:  # In a group even the owner is a guest, and a button does not say.
            context._owners_chat = f"{channel}:{self._address}"

    def say(self, text: str) -> None:
        """For the sender alone: the model is not shown it."""
        if text:
            chat = f"{self._channel}:{self._address}"
            self._context._send(text, chat, None, (), known_to=[chat])

    def receive(self, steer: bool) -> None:
        message, speaker = self._message, self._speaker()
        call = self._call(speaker)
        if call and not call.command.waits and not self._run(speaker, call):
            return
        if kind := message.get("unreadable"):
            self.say(f"I cannot read this kind of message ({kind}). Send it as text, a photo or a file.")
            return
        joins = steer and not message["command"] and not message["files"]
        if not (joins and self._context.steer(speaker.session, self._spoken(message["text"]))):
            self._context.emit(
                f"{self._channel}.turn", self._message | {"session": speaker.session}, lane=speaker.session
            )

    def take_turn(self) -> None:
        context, speaker = self._context, self._speaker()  # An earlier message may have opened another session.
        call = self._call(speaker)
        # A command that does not wait has run on arrival, and only its message for the model has come this far.
        if call and call.command.waits and not self._run(speaker, call):
            return
        message = self._message
        with context.integration(self._channel).typing(self._address):
            text, attachments = self._text_and_files()
            if message["files"] and not (text or attachments):
                return
            if message["quoted"]:
                attachments.append({"name": "the message being answered", "text": message["quoted"]})
            context.ask(
                self._spoken(text),
                model=speaker.model,
                session=speaker.session,
                scope=self._scope(),
                guest=message["guest"],
                literal=not (message["command"] and self._is_typed),
                attachments=attachments + message.get("resent", []),
                outside=message.get("resent_outside", False),
            )

    def settle(self) -> None:
        context, press = self._context, self._message
        if press["choice"] in ("approve", "deny"):
            with context.integration(self._channel).typing(self._address):
                model = context.store.get(self._model_key)
                context.send_reply(context.settle(press["approval"], approve=press["choice"] == "approve", model=model))

    def _text_and_files(self) -> tuple[str, list[Json]]:
        """A voice note becomes the sender's words. A file that fails is reported, and holds back nothing else."""
        context, message, text = self._context, self._message, self._message["text"]
        attachments: list[Json] = []
        for place, file in enumerate(message["files"]):
            is_voice = place == 0 and message.get("voice")
            try:
                path = context.call(self._channel, "download", **file)
                if is_voice:
                    text = f"{text}\n{context.step('transcribe', self._transcribe, Path(path))}".strip()
                else:
                    attachments.append(context.step("read the file", self._read, path))
                    self.say("" if message["guest"] else attachments[-1].get("problem", ""))
            except WolfError as error:
                verb = "listen to" if is_voice else "fetch"
                hint = 'my owner has not set "transcribe"' if error.code == "not_set_up" else "please try again"
                self.say(f"I could not {verb} {file['name']}: {hint if message['guest'] else error}")
                if text or len(message["files"]) > 1:
                    attachments.append({"name": file["name"], "text": f"[not read: I could not {verb} it]"})
        return text, attachments

    def _transcribe(self, path: Path) -> str:
        workspace = self._context._workspace
        return workspace.secrets.redact(transcribe(workspace, path.name, read_bytes(path)))

    def _read(self, path: str) -> Json:
        """Only a transcript, which is dear to make again, is kept in the run's log."""
        workspace = self._context._workspace
        found = workspace.secrets.redact(read_attachment(path, workspace))
        if audio_suffix(path, read_bytes(Path(path))):
            return found
        return {"path": path} | ({"problem": found["problem"]} if "problem" in found else {})

    @property
    def _is_typed(self) -> bool:
        """The sender's own words are marked as outside text only for being a guest's, or for quoting a stranger's."""
        return bool(not self._outside or self._message["guest"] or self._message.get("forwarded"))

    def _speaker(self) -> Speaker:
        context, guest = self._context, self._message["guest"]
        session = context.session({self._tag: self._address}, guest_scope=self._scope() if guest else None)
        agent, model = LocalAgent(context._workspace, waits=True), context.store.get(self._model_key)
        return Speaker(agent, session, model, guest=guest, outside=self._outside)

    def _call(self, speaker: Speaker) -> Invocation | None:
        name, arguments = self._message["command"], self._message["arguments"]
        if not name or not self._is_typed:
            return None
        if name == "steer" and arguments:
            arguments = self._spoken(arguments)
        if name == "start" and name not in speaker.macros():
            return Invocation("help", speaker.commands["help"], arguments)
        return speaker.find(f"/{name} {arguments}")

    def _run(self, speaker: Speaker, call: Invocation) -> bool:
        """True if the command leaves a message for the model, which then takes its place."""

        def run() -> Json:
            before, result = speaker.session, speaker.run(call)
            if speaker.session != before:
                self._move(before, speaker.session)
            if isinstance(result, Send):
                outside = result.outside or result.piped  # A channel has no other way to say that it was not typed.
                return {"send": result.message, "attachments": result.attachments, "outside": outside}
            return {"text": as_text(result, for_channel=True), "model": speaker.model}

        model, done = speaker.model, self._context.step(f"/{call.name}", run)
        if "send" in done:
            self._message = self._message | {"text": done["send"], "command": None, "spoken": True}
            self._message |= {"resent": done.get("attachments", []), "resent_outside": done.get("outside", False)}
            return True
        if done["model"] != model:
            self._context.store.set(self._model_key, done["model"])
        self.say(done["text"])
        return False

    def _move(self, old: str, new: str) -> None:
        """Replies follow the tag."""
        opened = Session(self._context._workspace, new)
        if opened.tags().get(self._tag, self._address) != self._address:
            raise Misuse(f"the session {new} is another chat's; free it with: wolf-session tag {new} {self._tag}=")
        opened.set_tags({self._tag: self._address})
        Session(self._context._workspace, old).set_tags({self._tag: None})

    def _spoken(self, text: str) -> str:
        """In a group, the model is told who speaks."""
        text, message = text or "(See the attachment.)", self._message
        return f"{message['name']}: {text}" if message["group"] and not message.get("spoken") else text

    def _scope(self) -> Json:
        thread = {"thread": self._message["topic"]} if self._message["topic"] else {}
        return {"channel": self._channel, "recipient": self._message["chat"]} | thread
