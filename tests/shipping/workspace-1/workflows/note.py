# on: door.opened


def run(event, context):
    count = context.store.get("count", 0) + 1
    context.store.set("count", count)
    context.send(f"opened {count}")
