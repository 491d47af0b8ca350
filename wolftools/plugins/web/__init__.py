"""The `web` capability."""

from wolftools.plugins.web.fetch import web_fetch
from wolftools.plugins.web.search import web_search

__all__ = ["web_fetch", "web_search"]
