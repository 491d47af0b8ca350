// Telling the owner what happened, and asking before something is lost.

import { advised } from "./advice.js";
import { button, fill, h } from "./dom.js";
import { keepTyping } from "./kept.js";
import { holding } from "./steady.js";

const TOAST_MILLISECONDS = 8000;

/** One at a time. One with an action stays until that is done; an action that is called off returns false. */
export function toast(message, label, action) {
  const note = h("p", h("span", message));
  const close = () => note.remove();
  if (action) note.append(button("button", label, async () => (await action()) === false || close()));
  else setTimeout(close, TOAST_MILLISECONDS);
  note.append(Object.assign(button("button.quiet", "×", close), { ariaLabel: "Close" }));
  fill(document.querySelector(".toasts"), note);
  return note;
}

/** Resolves to whether the owner agreed. `detail` is a sentence or elements. */
export const confirm = (question, detail, label, selector = "button.danger") =>
  ask(question, h("div.muted", detail), label, selector);

/** Asks for a line of text until `use` takes it without throwing, or the owner gives up. */
export function prompt(question, value, label, use, hint) {
  const input = h("input", { value, required: true, autofocus: true, ariaLabel: question });
  const forget = keepTyping(input, `${question} ${value}`);
  const body = [input, hint && h("small", hint)];
  const answered = ask(question, body, label, "button.primary", () => use(input.value.trim()));
  input.select();
  return answered.finally(forget);
}

function ask(question, body, label, selector, use) {
  const problem = h("p.problem");
  const submit = h(selector, label);
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    try {
      await holding(submit, async () => use?.());
      dialog.close("yes");
    } catch (error) {
      fill(problem, advised(error.message));
    }
  }
  const actions = h(
    "div.actions",
    button("button", "Cancel", () => dialog.close()),
    submit,
  );
  const dialog = h(
    "dialog",
    { ariaLabel: question },
    h("form", { onsubmit }, h("h2", question), body, actions, problem),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
