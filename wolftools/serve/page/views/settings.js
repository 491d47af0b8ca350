// Settings: the model, the time zone and the caps. A field shows what is saved, or says that it does not.

import { advised, CAPS } from "../lib/advice.js";
import * as api from "../lib/api.js";
import { toast } from "../lib/dialogs.js";
import { button, fill, h } from "../lib/dom.js";
import { follow } from "../lib/follow.js";
import { kept } from "../lib/kept.js";
import { fileLink } from "../lib/routes.js";
import { signOut } from "./sign-in.js";

const drafts = kept("setting"); // The text typed, and the saved text that it was typed over, by key.

export async function settingsView(route, signal) {
  const [settings, used] = await Promise.all(["settings", "usage?by=model"].map(api.get));
  const [problem, state] = [h("p.problem", { role: "alert" }), h("small", { role: "status" })];
  const fields = [
    field("model", "Model", "PROVIDER/NAME", used.map(({ model }) => model).filter(Boolean)),
    field("timezone", "Time zone", "the machine's", Intl.supportedValuesOf("timeZone")),
    ...Object.entries(CAPS).map(([key, label]) => field(key, label, "no cap")),
  ];
  const unsaved = () => fields.filter(({ key }) => drafts.get(key));
  const save = h("button.primary", "Save");
  const discard = button("button.quiet", "Discard", () => {
    for (const { key } of fields) drafts.set(key, null);
    showProblem("");
    show(shown);
  });
  let [shown, asking] = [settings, Promise.resolve()];
  let confirmation; // It must not stand beside a later change, which is not saved.
  const inTurn = (work) => (asking = asking.catch(() => {}).then(work)); // So no answer overtakes a later one.
  const refresh = async () => show(await api.get("settings"));

  function show(now) {
    shown = now;
    for (const one of fields) one.show(now.find(({ key }) => key === one.key));
    showState();
  }

  function showState() {
    state.textContent = unsaved().length ? "Not saved yet" : "";
    discard.hidden = !unsaved().length;
    if (unsaved().length) confirmation?.remove();
  }

  function showProblem(message) {
    const named = fields.find(({ key }) => message.includes(`"${key}"`));
    fill(problem, advised(named ? message.replace(`"${named.key}"`, named.label) : message));
    for (const one of fields) one.input.ariaInvalid = one === named ? "true" : null;
    named?.input.focus();
  }

  async function send(seen) {
    const typed = Object.fromEntries(unsaved().map(({ key, input }) => [key, input.value]));
    if (!Object.keys(typed).length) {
      await refresh();
      return toast("There is nothing to save.");
    }
    try {
      const now = await api.post("settings", { ...typed, shown: seen });
      for (const [key, text] of Object.entries(typed)) {
        const draft = drafts.get(key); // It may have been typed on meanwhile.
        drafts.set(key, draft && draft.text !== text ? { text: draft.text } : null);
      }
      showProblem("");
      show(now);
      confirmation = toast("Saved. It counts from the next turn.");
    } catch (error) {
      confirmation?.remove();
      showProblem(error.message);
      if (error.status === 412) await refresh();
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    const seen = Object.fromEntries(shown.map(({ key, value }) => [key, value]));
    inTurn(() => send(seen));
  }

  /** Enter would otherwise press Save, which rests for a moment when it comes to lie under the pointer. */
  function onkeydown(event) {
    if (event.key === "Enter" && !event.isComposing && event.target.matches("input")) onsubmit(event);
  }

  show(settings);
  follow(signal, () => inTurn(refresh));
  const [model, zone, ...caps] = fields.map(({ element }) => element);
  return h(
    "div.scroller",
    h(
      "form.column.settings",
      { onsubmit, onkeydown, oninput: showState },
      h("h1", "Settings"),
      h("div.card.fields", model, zone),
      h("div.card.fields", h("h2", "Caps on spending"), caps),
      h(
        "small",
        "A blank field means the default. Keys and the rest of ",
        h("a", { href: fileLink("brain/config.json") }, "the config"),
        " are changed with ",
        h("code", "wolf-config"),
        ".",
      ),
      h("footer", problem, h("div.actions", save, discard, state)),
      button("button.phone-only", "Sign out", signOut),
    ),
  );
}

/** A field with no `choices` takes a number. */
function field(key, label, blank, choices) {
  const input = h("input", { id: key, spellcheck: false, autocapitalize: "off", inputMode: choices ? "" : "decimal" });
  const note = h("small");
  const offered = choices && h("datalist", { id: `${key}-choices` }, choices.map((value) => h("option", { value })));
  const element = h("div", h("label", { htmlFor: key }, label), input, offered, note);
  let saved;

  function mark() {
    const draft = drafts.get(key);
    const isOvertaken = draft?.over !== undefined && draft.over !== saved;
    const standing = isOvertaken ? "Meanwhile it was set to" : "In force:";
    note.textContent = draft ? `Unsaved. ${standing} ${saved || input.placeholder}.` : "";
    element.classList.toggle("unsaved", Boolean(draft));
  }

  function show({ value, set }) {
    const text = key.endsWith("tokens") && value !== null ? value.toLocaleString("en") : String(value ?? "");
    saved = set ? text : "";
    input.placeholder = (!set && text) || blank;
    if (drafts.get(key)?.text.trim() === saved) drafts.set(key, null);
    const wanted = drafts.get(key)?.text ?? saved;
    if (input.value !== wanted) input.value = wanted;
    mark();
  }

  input.oninput = () => {
    drafts.set(key, input.value.trim() === saved ? null : { text: input.value, over: drafts.get(key)?.over ?? saved });
    mark();
  };
  if (choices) input.setAttribute("list", offered.id);
  return { key, label, input, element, show };
}
