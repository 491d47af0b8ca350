"""wolf-chat on a pseudo-terminal."""

from support.terminal import Terminal

CTRL_C, CTRL_D, ALT_ENTER, UP = "\x03", "\x04", "\x1b\r", "\x1b[A"


class ChatTerminal(Terminal):
    """Without colour unless asked, so that a phrase is not split by escapes."""

    def __init__(self, home, *arguments, env=None, columns=120):
        super().__init__(home, "wolf-chat", *arguments, env={"NO_COLOR": "1"} | (env or {}), columns=columns)
        self.expect("wolf-chat")

    def enter(self, line, *expected):
        self.send(line + "\r")
        for text in expected:
            self.expect(text)

    def turn(self, line, *expected):
        """Send a message, and wait for the line that ends its turn."""
        self.enter(line, *expected, "tokens in")

    def leave(self):
        self.send(CTRL_D)
        assert self.finish() == 0


def last_said(request):
    """The end of the newest message that the model was sent."""
    content = request["messages"][-1]["content"]
    return content if isinstance(content, str) else content[-1]["text"]
