"""The agent in an editor, through the Agent Client Protocol."""

from wolftools.api import Addon

ADDON = Addon("acp", commands={"acp": "wolftools.addons.acp.command:main"})
