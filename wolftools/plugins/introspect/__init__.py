"""The agent's tools for its own memory and state. Each one runs a `wolf-*` command."""

from wolftools.plugins.introspect.history import conversation_list, conversation_read
from wolftools.plugins.introspect.memory import (
    memory_forget,
    memory_get,
    memory_save,
    memory_search,
    memory_update,
    wolffish_memory,
    wolffish_recall,
)
from wolftools.plugins.introspect.status import (
    channel_status,
    usage_report,
    wolffish_list_files,
    wolffish_performance,
    wolffish_status,
)

__all__ = [
    "channel_status",
    "conversation_list",
    "conversation_read",
    "memory_forget",
    "memory_get",
    "memory_save",
    "memory_search",
    "memory_update",
    "usage_report",
    "wolffish_list_files",
    "wolffish_memory",
    "wolffish_performance",
    "wolffish_recall",
    "wolffish_status",
]
