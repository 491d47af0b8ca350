// The changes to memory, each as its undos and redos have left it, and the open items.

import * as api from "../lib/api.js";
import { confirm, toast } from "../lib/dialogs.js";
import { diff, empty, h } from "../lib/dom.js";
import { clip, when } from "../lib/format.js";
import { fileLink, go, relative } from "../lib/routes.js";
import { status } from "../lib/status.js";
import { rows } from "./row.js";

const TODO_FILE = "brain/hippocampus/todo.md";
const NOTE_ID = /^[0-9a-z]{12,16}: /;

export async function memoryChanges() {
  const load = (limit) => api.get(`changes?folded=1&limit=${limit}`);
  const describe = (record) => change(record, () => list.refresh());
  const list = await rows(load, ({ id }) => id, describe, empty("Memory has not changed yet."));
  return list;
}

function change({ summary, time, action, source, undone, edits, latest, left }, refresh) {
  const title = summary.replace(NOTE_ID, "").replace(/^todo \w{8}:/, "To do:"); // Ids say nothing.
  const [label, done, opposite] = undone ? ["Redo", "Redid", "Undo"] : ["Undo", "Undid", "Redo"];

  async function turn() {
    const made = await undoChange(latest);
    if (!made) return;
    const part = made.left.length ? `a part of “${clip(title)}”. ${staying(made.left)}` : `“${clip(title)}”.`;
    if (action === "forget") toast("What was forgotten is back.");
    else toast(`${done} ${part}`, opposite, () => undoChange(made.id).then(Boolean).finally(refresh));
  }

  return {
    title,
    detail: `${when(time)} · ${action} by ${source.startsWith("turn-") ? "the agent" : source}`,
    state: left.length ? status("edited since") : undone && status("undone"),
    body: () => [left.length && h("p", staying(left)), edits.map(edit)],
    action: latest && [label, turn],
  };
}

const staying = (paths) => `What was edited later stays, in ${paths.map(relative).join(", ")}.`;

const edit = ({ path, removed, added }) => [
  h("a", { href: fileLink(path) }, relative(path)),
  diff([...removed.map((line) => `-${line}`), ...added.map((line) => `+${line}`)].join("\n")),
];

/** The change that undoes it, or null if it cannot be undone or the owner thinks better of it. */
async function undoChange(id) {
  const preview = await api.get(api.path`changes/${id}/undo`).catch((error) => error);
  if (!preview.edits?.length) {
    const { edited_since: [path] } = await api.get(api.path`changes/${id}`);
    if (preview instanceof Error && (!path || /already undone/.test(preview.message))) throw preview;
    if (path) return offerFile(path);
  }
  const question = "A part of this was edited since. Undo the rest?";
  if (preview.left.length && !(await confirm(question, staying(preview.left), "Undo the rest"))) return null;
  return api.post(api.path`changes/${id}/undo`, { left: preview.left });
}

async function offerFile(path) {
  const detail = `Its text in ${relative(path)} was changed or removed later. What stands there now is yours to edit.`;
  const question = "This was edited since, so it cannot be undone";
  if (await confirm(question, detail, "Open the file", "button.primary")) go(fileLink(path));
  return null;
}

export function openItems() {
  const nothing = empty("Nothing is open. Ask the agent to keep a to-do.");
  return rows((limit) => api.get(`todos?limit=${limit}`), ({ id, line }) => `${id} ${line}`, item, nothing);
}

function item({ id, text, due, waiting, overdue, outside, added, line }) {
  const finish = () => api.post(api.path`todos/${id}/done`, { line }).then(() => toast(`Done: “${clip(text)}”.`));
  return {
    title: text,
    detail: [due && `Due ${due}`, waiting && `Awaited from ${waiting}`].filter(Boolean).join(" · "),
    state: [outside && status("outside"), overdue && status("overdue")],
    body: () => [added && h("p", `Added ${added}`), h("a", { href: fileLink(TODO_FILE, line) }, `todo.md:${line}`)],
    action: ["Done", finish],
  };
}
