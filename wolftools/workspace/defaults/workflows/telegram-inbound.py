# on: telegram.message, telegram.turn, telegram.button
"""What the agent does with a Telegram message. Replies go out through telegram-reply.py.

A message is first looked at here, quickly. Whatever has to wait its turn comes back as telegram.turn in the lane
of its session, so one chat stays in order and holds up neither other chats nor /stop.
"""

from wolftools.api import Context, Event, WolfError

STEER = False  # True: a message to a busy session joins the running turn. False: it follows up, unless it is /steer.
HELP = "Just write to me. /stop ends what I am doing, /steer TEXT redirects it, and /new starts afresh."


def run(event: Event, context: Context) -> None:
    data = event.data
    chat = f"telegram:{data['address']}"
    try:
        handle = {"telegram.message": receive, "telegram.turn": take_turn, "telegram.button": settle}[event.name]
        if answer := handle(data, context):
            context.send(answer, to=chat)
    except WolfError as error:  # An error may name files and limits, which are the owner's business.
        context.send("Sorry, I could not answer that." if data.get("guest") else f"That failed: {error}", to=chat)
        if data.get("guest"):
            raise


def receive(message: dict, context: Context) -> str | None:
    command, guest = message["command"], message["guest"]
    if command in ("start", "help"):
        return HELP
    if command in ("reload", "job-workspace") and guest:
        return "Only my owner can do that, in our private chat."
    if command == "reload":
        return context.command("wolf-integration", "reload", "--text") + "Reloaded."
    if command == "job-workspace":
        report = context.command("wolf-job", "workspace", "--text", "--", *message["arguments"].split()[:1])
        return f"````\n{report}````"

    session = context.session({"telegram:chat": message["address"]}, guest_scope=scope(message) if guest else None)
    if command == "stop":
        return None if context.stop(session) else "Nothing is running."
    if command == "steer":
        message = message | {"text": message["arguments"]}
        if not message["text"]:
            return HELP
    steers = command == "steer" or (STEER and not command and not message["files"])
    if not (steers and context.steer(session, spoken(message))):
        context.emit("telegram.turn", message | {"session": session}, lane=session)
    return None


def take_turn(message: dict, context: Context) -> str | None:
    if message["command"] == "new":
        context.start_afresh(message["session"])
        return "Started afresh."
    with context.integration("telegram").typing(message["address"]):
        attachments = [{"path": context.call("telegram", "download", **file)} for file in message["files"]]
        if message["quoted"]:
            attachments.append({"name": "the message being answered", "text": message["quoted"]})
        context.ask(
            spoken(message),
            session=message["session"],
            scope=scope(message),
            guest=message["guest"],
            literal=not message["command"],
            attachments=attachments,
        )
    return None


def settle(press: dict, context: Context) -> None:
    if press["choice"] in ("approve", "deny"):
        with context.integration("telegram").typing(press["address"]):
            context.send_reply(context.settle(press["approval"], approve=press["choice"] == "approve"))


def spoken(message: dict) -> str:
    text = message["text"] or "(See the attachment.)"
    return f"{message['name']}: {text}" if message["group"] else text


def scope(message: dict) -> dict:
    thread = {"thread": message["topic"]} if message["topic"] else {}
    return {"channel": "telegram", "recipient": message["chat"]} | thread
