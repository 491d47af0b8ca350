// The one place where markup enters the page. The daemon renders it, and the content policy allows no other way in.

import * as api from "./api.js";
import { button, h } from "./dom.js";
import { decoded, fileLink } from "./routes.js";

const BATCH_CHARACTERS = 500_000;
const COPIED_MILLISECONDS = 1500;

const asItIs = { createHTML: (html) => html };
const policy = globalThis.trustedTypes?.createPolicy("markdown", asItIs) ?? asItIs;

/** An element for each text. Relative links start from the workspace file `base`. */
export async function render(texts, base = "") {
  const size = texts.reduce((sum, text) => sum + text.length, 0);
  if (size > BATCH_CHARACTERS) {
    if (texts.length === 1) return [h("pre", texts[0])];
    const half = Math.ceil(texts.length / 2);
    return (await Promise.all([render(texts.slice(0, half), base), render(texts.slice(half), base)])).flat();
  }
  const { html } = await api.post("markdown", { texts });
  return html.map((markup) => {
    const element = h("div.markdown", { innerHTML: policy.createHTML(markup) });
    for (const anchor of element.querySelectorAll("a")) retarget(anchor, base);
    for (const code of element.querySelectorAll("pre")) offerCopy(code);
    return element;
  });
}

let batch = null;

/** The texts that are asked for in one go share a request. */
export async function renderWithOthers(text) {
  if (!batch) {
    const texts = [];
    const elements = Promise.resolve().then(() => {
      batch = null;
      return render(texts);
    });
    batch = { texts, elements };
  }
  const index = batch.texts.push(text) - 1;
  return (await batch.elements)[index];
}

function offerCopy(code) {
  const holder = h("div.code");
  const copy = button("button.copy", [], async () => {
    await navigator.clipboard.writeText(code.textContent.replace(/\n$/, ""));
    copy.ariaLabel = "Copied";
    setTimeout(() => (copy.ariaLabel = "Copy"), COPIED_MILLISECONDS);
  });
  copy.ariaLabel = "Copy"; // The style sheet shows it, so that it is no part of a selection.
  code.replaceWith(holder);
  holder.append(code, copy);
}

/** An element that shows text as it arrives, with one request under way at a time, until `stop`. */
export function growing() {
  const element = h("div.markdown");
  let [text, busy, stopped] = ["", false, false];
  async function add(piece) {
    text += piece;
    if (busy) return;
    busy = true;
    for (let shown = ""; shown !== text && !stopped; ) {
      shown = text;
      const [rendered] = await render([shown]).catch(() => [h("pre", shown)]);
      if (!stopped) morph(element, rendered);
      await new Promise((resolve) => setTimeout(resolve, 60 + shown.length / 200));
    }
    busy = false;
  }
  return { element, add, stop: () => (stopped = true) };
}

/** Gives `element` the content of what `render` made. What is the same stays, and so stays selected. */
export const morph = (element, rendered) => update(element, rendered.matches("pre") ? h("div", rendered) : rendered);

function update(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (wanted.data.startsWith(node.data)) node.appendData(wanted.data.slice(node.length));
    else node.data = wanted.data;
    return;
  }
  const [present, children] = [[...node.childNodes], [...wanted.childNodes]];
  children.forEach((child, index) => {
    const old = present[index];
    if (!old) node.append(child);
    else if (isAlike(old, child)) update(old, child);
    else old.replaceWith(child);
  });
  for (const extra of present.slice(children.length)) extra.remove();
}

const isAlike = (one, other) =>
  one.nodeName === other.nodeName && (one.nodeType === Node.TEXT_NODE || one.cloneNode().isEqualNode(other.cloneNode()));

function retarget(anchor, base) {
  const address = anchor.getAttribute("href");
  if (/^(https?|mailto):/i.test(address)) {
    Object.assign(anchor, { target: "_blank", rel: "noopener noreferrer", title: address });
  } else {
    const path = decoded(new URL(address, `file:///${encodeURI(base)}`).pathname);
    anchor.href = fileLink(address.startsWith("/") ? path : path.slice(1));
  }
}
