// Editing a file. What is typed is kept as a draft until it is saved or discarded, whatever becomes of the file.

import * as api from "../lib/api.js";
import { confirm, prompt } from "../lib/dialogs.js";
import { button, fill, h } from "../lib/dom.js";
import { follow } from "../lib/follow.js";
import { kept } from "../lib/kept.js";
import { go, link } from "../lib/routes.js";
import { decoded, encoded } from "./form.js";
import { nameMeant } from "./moving.js";

export const drafts = kept("file"); // The text, and the ETag and form of the version that it began from, by file.

let saving = Promise.resolve(); // A save may outlast its editor,
const onSaved = new Map(); // so it is the file's newest editor that hears of it.

/** A response's text as a text box would hold it, with its ETag and form; null if it is not a text file. */
export async function textVersion(response) {
  const [type, charset = "utf-8"] = response.headers?.get("content-type").split("; charset=") ?? [];
  if (!response.ok || !response.headers.has("etag") || !["text/plain", "application/json"].includes(type)) return null;
  const bytes = await response.arrayBuffer();
  return { ...decoded(bytes, charset), bytes, etag: response.headers.get("etag") };
}

/** Undefined if the file is gone. */
export const etagNow = (name) =>
  api.send("HEAD", api.filePath(name)).then(
    ({ headers }) => headers.get("etag"),
    (error) => (error.status ? undefined : Promise.reject(error)),
  );

/** The controls and the body. `saved` is the file as it is now, or null. The cursor starts at `line`. */
export function editor(name, saved, { title, doneLink, line, signal }) {
  const draft = drafts.get(name);
  const input = h("textarea", { spellcheck: false, ariaLabel: `Text of ${name}`, dataset: { focus: "" } });
  const [state, conflict, theirs] = [
    h("small.state", { role: "status" }),
    h("div.conflict", { role: "alert" }),
    h("div.theirs"),
  ];
  const isStale = draft && draft.etag !== saved?.etag && draft.text !== saved?.text;
  let base = isStale ? { etag: draft.etag, form: draft.form } : saved;
  let onDisk = saved?.etag; // The version that the owner has been told of.
  const isDirty = () => input.value !== base.text;

  function keep() {
    drafts.set(name, isDirty() ? { text: input.value, etag: base.etag, form: base.form, title } : null);
    state.textContent = isDirty() ? "Unsaved" : "Saved";
    leave.textContent = isDirty() ? "Discard" : "Close";
  }

  async function close() {
    await saving.catch(() => {});
    const detail = `Your unsaved changes to ${name} will be lost.`;
    if (isDirty() && !(await confirm("Discard your changes?", detail, "Discard"))) return;
    drafts.set(name, null);
    go(saved || "text" in base ? doneLink : link("files"));
  }

  /** Over the version with this ETag, or with null where there is no file. */
  async function write(etag) {
    const [text, { form }] = [input.value, base];
    const headers = etag ? { "if-match": etag } : { "if-none-match": "*" };
    // PATCH keeps the form of the file on disk, which after a conflict is not the one that was opened.
    const asOnDisk = etag && (etag === base.etag || !form || form.isMixed);
    const [method, body] = asOnDisk ? ["PATCH", text] : ["PUT", encoded(text, form)];
    try {
      const response = await api.send(method, api.filePath(name), { headers, body });
      onSaved.get(name)({ text, form, etag: response.headers.get("etag") });
    } catch (error) {
      if (error.status !== 412) throw error;
      showConflict(await textVersion(await api.readFile(name)));
    }
  }

  /** Takes this version for the one that is being edited. */
  function startFrom(version) {
    [base, onDisk] = [version, version.etag];
    if (conflict.contains(document.activeElement)) input.focus();
    fill(conflict);
    fill(theirs);
    keep();
  }

  /** An untouched text follows its file. One with changes is set beside it. */
  async function catchUp() {
    if (onDisk === (await etagNow(name))) return;
    const now = await textVersion(await api.readFile(name));
    if (signal.aborted) return;
    if (!now || (isDirty() && now.text !== input.value && now.etag !== base.etag)) return showConflict(now);
    if (!isDirty()) {
      const { selectionStart, selectionEnd } = input;
      input.value = now.text;
      input.setSelectionRange(selectionStart, selectionEnd);
    }
    startFrom(now);
  }

  const inTurn = (work) => (saving = saving.catch(() => {}).then(work));
  const save = () => inTurn(() => write(base.etag));

  const saveAs = () =>
    prompt("Save as", name, "Save", async (other) => {
      const [to, body] = [nameMeant(other, name), encoded(input.value, base.form)];
      await api.send("PUT", api.filePath(to), { headers: { "if-none-match": "*" }, body });
      drafts.set(name, null);
      go(link("files", to, { edit: 1 }));
    });

  function showConflict(now) {
    onDisk = now?.etag;
    if (!now) base = { etag: base.etag, form: base.form }; // This may be its last copy, so it is a draft.
    if (!signal.aborted) keep();
    const mine = new Set(input.value.split("\n"));
    const marked = (text) => h(mine.has(text) ? "div" : "div.differs", text);
    fill(
      theirs,
      now && [
        h("small", "On disk now. The marked lines are not in yours."),
        h("div.text", { tabIndex: 0 }, now.text.split("\n").map(marked)),
      ],
    );
    fill(
      conflict,
      h(
        "span",
        `This file has ${now ? "changed" : "been moved or deleted"} since you opened it, so your text is not saved yet.`,
      ),
      now && button("button", "Load theirs", close),
      button("button", "Save as…", saveAs),
      button(...(now ? ["button.danger", "Overwrite with mine"] : ["button", "Save it here again"]), () =>
        inTurn(() => write(now?.etag)),
      ),
    );
  }

  const leave = button("button.quiet.leave", "", close);
  input.value = (draft ?? saved).text;
  placeCursor(input, line);
  input.oninput = keep;
  const body = h("div.editor", conflict, h("div.versions", input, theirs));
  const controls = [state, leave, button("button.primary", "Save", save)];
  for (const element of [body, ...controls]) {
    element.onkeydown = (event) => {
      if (event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      save();
    };
  }
  keep();
  if (isStale) showConflict(saved);
  onSaved.set(name, startFrom);
  follow(signal, () => inTurn(catchUp));
  return [controls, body];
}

function placeCursor(input, line) {
  const lines = input.value.split("\n");
  const above = lines.slice(0, Math.max(line - 1, 0)).join("\n");
  input.selectionStart = input.selectionEnd = line > 1 ? above.length + 1 : 0;
  if (line <= 1) return;
  // Lines wrap, so the height of those above is known only once the box is on the page.
  const observer = new ResizeObserver(() => {
    if (!input.isConnected) return;
    observer.disconnect();
    const { value, selectionStart } = input;
    input.value = above;
    const height = input.scrollHeight;
    input.value = value;
    input.setSelectionRange(selectionStart, selectionStart);
    input.scrollTop = height > input.clientHeight ? height - input.clientHeight / 2 : 0;
  });
  observer.observe(input);
}
