// A list that goes on for as long as there is more.

import { button, h, reconcile } from "./dom.js";
import { count } from "./format.js";

export const MOST_LISTED = 10_000;

/**
 * `load(limit)` gives the first records, `key` tells them apart and `make` draws one. A row whose record changes
 * is made anew, unless `make` gave it as { element, update }. `nothing` is shown while the list is empty.
 */
export async function pagedList(first, load, key, make, nothing) {
  const list = h("div.rows");
  const more = button("button.quiet.more", "Show more", showMore);
  const end = h("p.empty", `These are the first ${count(MOST_LISTED - 1)}. The commands list the rest.`);
  const isEmpty = () => !list.children.length;
  let [limit, rows, asked] = [first, new Map(), 0];

  function rowOf(record) {
    const [old, version] = [rows.get(key(record)), JSON.stringify(record)];
    if (old?.version === version) return old;
    if (old?.update) {
      old.update(record);
      return { ...old, version };
    }
    const made = make(record);
    return { element: made.element ?? made, update: made.update, version };
  }

  async function refresh() {
    const number = ++asked;
    const records = await load(limit + 1);
    if (number !== asked) return; // A later answer may have come already.
    rows = new Map(records.slice(0, limit).map((record) => [key(record), rowOf(record)]));
    reconcile(list, [...rows].map(([name, { element }]) => [name, element, () => element]));
    end.hidden = records.length < MOST_LISTED;
    more.hidden = records.length <= limit || !end.hidden;
    if (nothing) nothing.hidden = !isEmpty();
  }

  async function showMore() {
    const [shown, hadFocus] = [list.children.length, document.activeElement === more];
    limit = Math.min(limit * 3, MOST_LISTED - 1);
    await refresh();
    const added = list.children[shown];
    if (hadFocus) (added?.querySelector("summary") ?? added)?.focus({ preventScroll: true });
  }

  await refresh();
  return { element: h("div", list, more, end, nothing), refresh, isEmpty };
}

/** One that is not refreshed. Null if there is no record. */
export async function paged(...how) {
  const { element, isEmpty } = await pagedList(...how);
  return isEmpty() ? null : element;
}
