// Forgetting a fact. The owner is shown what would go, and exactly that goes.

import * as api from "../lib/api.js";
import { confirm, prompt, toast } from "../lib/dialogs.js";
import { button, h } from "../lib/dom.js";
import { clip, count } from "../lib/format.js";
import { relative, showAgain } from "../lib/routes.js";

const HINT = "Give a few telling words of it. You see what would go before anything does.";

export const noteId = (path) => relative(path).match(/^brain\/hippocampus\/notes\/([^/]+)\.md$/)?.[1];

export const forgetButton = (source, text) =>
  button("button.quiet.forget", "Forget", () => (noteId(source) ? forgetFact(noteId(source)) : askWhatToForget(text)));

export async function askWhatToForget(words = "") {
  let text, preview;
  const look = async (typed) => ([text, preview] = [typed, await api.post("forget", { text: typed })]);
  if (await prompt("What should be forgotten?", words, "Find it", look, HINT)) await confirmForgetting(text, preview);
}

/** `text` is a note's id, or words of the fact. `showRest` shows what is left, by default in the same view. */
export const forgetFact = async (text, showRest) =>
  confirmForgetting(text, await api.post("forget", { text }), showRest);

async function confirmForgetting(text, { removed, copies, stamp }, showRest = showAgain) {
  const places = [...new Set(copies.map(({ what }) => what))];
  const detail = [
    h("ul.going", removed.map((one) => h("li", h("p", clip(one.text, 300)), h("small", relative(one.source))))),
    places.length && h("small", `It will no longer be recalled, but a copy stays in: ${places.join("; ")}.`),
  ];
  const question = removed.length === 1 ? "Forget this?" : `Forget these ${count(removed.length)}?`;
  if (!(await confirm(question, detail, "Forget"))) return;
  const { change } = await api.post("forget", { text, stamp });
  const bringBack = () => api.post(api.path`changes/${change}/undo`).then(showAgain);
  toast("Forgotten. You can undo that for a week.", "Undo", bringBack);
  showRest();
}
