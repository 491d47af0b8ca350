// The one place where markup enters the page. The daemon renders it, and the content policy allows no other way in.

import * as api from "./api.js";
import { h } from "./dom.js";
import { decoded, fileLink } from "./routes.js";

const BATCH_CHARACTERS = 500_000;

const asItIs = { createHTML: (html) => html };
const policy = globalThis.trustedTypes?.createPolicy("markdown", asItIs) ?? asItIs;

/** An element for each text. Relative links start from the workspace file `base`. */
export async function render(texts, base = "") {
  const size = texts.reduce((sum, text) => sum + text.length, 0);
  if (size > BATCH_CHARACTERS) {
    if (texts.length === 1) return [h("pre", texts[0])];
    return (await Promise.all(texts.map((text) => render([text], base)))).flat();
  }
  const { html } = await api.post("markdown", { texts });
  return html.map((markup) => {
    const element = h("div.markdown", { innerHTML: policy.createHTML(markup) });
    for (const anchor of element.querySelectorAll("a")) retarget(anchor, base);
    return element;
  });
}

/** An element that shows text as it arrives, with one request under way at a time. */
export function growing() {
  const element = h("div");
  let [text, busy] = ["", false];
  async function add(piece) {
    text += piece;
    if (busy) return;
    busy = true;
    for (let shown = ""; shown !== text; ) {
      shown = text;
      element.replaceChildren(...(await render([shown]).catch(() => [h("pre", shown)])));
      await new Promise((resolve) => setTimeout(resolve, 60 + shown.length / 200));
    }
    busy = false;
  }
  return { element, add };
}

function retarget(anchor, base) {
  const address = anchor.getAttribute("href");
  if (/^(https?|mailto):/i.test(address)) {
    Object.assign(anchor, { target: "_blank", rel: "noopener noreferrer", title: address });
  } else {
    const path = decoded(new URL(address, `file:///${encodeURI(base)}`).pathname);
    anchor.href = fileLink(address.startsWith("/") ? path : path.slice(1));
  }
}
