"""Valid JSON of the wrong shape."""

import copy

GONE = object()


def places(value, path=()):
    """The path to every value inside `value`, taking the first item to stand for each list."""
    children = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def replaced(value, path, new):
    whole = holder = copy.deepcopy(value)
    for key in path[:-1]:
        holder = holder[key]
    if new is GONE:
        del holder[path[-1]]
    else:
        holder[path[-1]] = new
    return whole
