"""Which tests make the quick tier, and the order in which workers take the whole suite."""

from collections import defaultdict
from itertools import islice

# Files whose tests take many seconds each, the longest first.
SLOW_FILES = (
    "shipping/test_install.py",
    "faults/test_faults.py",
    "models/test_embedded.py",
    "serve/test_page.py",
    "serve/test_views.py",
    "tools/test_mcp.py",
    "serve/test_page_chat.py",
    "serve/test_page_walk.py",
)
QUICK_PER_FILE = 2


def quick(items):
    """Every test that needs no home folder, and the first few of each file that do. Markers overrule that."""
    chosen, taken = [], defaultdict(int)
    for item in items:
        if item.get_closest_marker("quick"):
            chosen.append(item)
        elif item.get_closest_marker("slow") or _file(item) in SLOW_FILES:
            continue
        elif not {"tmp_path", "tmp_path_factory"} & set(item.fixturenames):
            chosen.append(item)
        elif taken[item.path] < QUICK_PER_FILE:
            taken[item.path] += 1
            chosen.append(item)
    return chosen


def longest_first(items, workers):
    """Work stealing starts each worker on an equal slice of the list. Put the slow files at the slices' heads."""
    rest = (item for item in items if _file(item) not in SLOW_FILES)
    ordered = []
    for worker in range(workers):
        head = [item for name in SLOW_FILES[worker::workers] for item in items if _file(item) == name]
        share = (len(items) - len(ordered)) // (workers - worker)
        ordered += [*head, *islice(rest, max(0, share - len(head)))]
    return [*ordered, *rest]


def _file(item):
    return f"{item.path.parent.name}/{item.path.name}"
