// A card's list, whose rows open for more and change in place.

import { button, fill, h } from "../lib/dom.js";
import { pagedList } from "../lib/paged.js";
import { rest } from "../lib/steady.js";

const LISTED = 15;

/** `describe(record)` gives a row's `title`, `detail` and `state`, its `body()`, and any `action` of [label, act]. */
export async function rows(load, key, describe, nothing) {
  const list = await pagedList(LISTED, load, key, (record) => row(record, describe, () => list.refresh()), nothing);
  return list;
}

function row(record, describe, refresh) {
  const [summary, body] = [h("summary"), h("div.body")];
  const details = h("details.row", { ontoggle: drawBody }, summary, body);
  const control = button("button", "", () => shown.action[1]().finally(refresh));
  const element = h("div.item", details, control);
  let shown;

  async function drawBody() {
    if (!details.open) return;
    const drawing = shown;
    const parts = await drawing.body();
    if (drawing === shown) fill(body, parts);
  }

  function update(now) {
    shown = describe(now);
    const label = shown.action?.[0] ?? "";
    if (element.isConnected && label !== control.textContent) rest(control); // A press was meant for the old one.
    Object.assign(control, { textContent: label, hidden: !label });
    element.classList.toggle("with-action", Boolean(label));
    element.style.paddingLeft = `${shown.depth ?? 0}rem`;
    fill(summary, h("div", h("span.title", shown.title), h("small", shown.detail)), shown.state);
    drawBody();
  }

  update(record);
  return { element, update };
}
