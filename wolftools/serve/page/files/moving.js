// Renaming and deleting a file, and taking either back. Each names the version that was on show.

import * as api from "../lib/api.js";
import { prompt, toast } from "../lib/dialogs.js";
import { button, h } from "../lib/dom.js";
import { clip, when } from "../lib/format.js";
import { pagedList } from "../lib/paged.js";
import { go, link } from "../lib/routes.js";

const RENAMING_HINT = "A name alone stays in this folder. A path starts at the workspace, as in /MEMORY.md.";

async function move(name, to, etag) {
  const moved = await api.post("rename", { name, to, etag });
  go(link("files", to));
  return moved;
}

const restore = (id) => api.post(api.path`removed/${id}/restore`).then(({ name }) => go(link("files", name)));

/** A bare name stays in the folder of `old`, and markdown stays markdown: else the agent would stop reading it. */
export function nameMeant(typed, old) {
  const name = typed.includes("/") ? typed.replace(/^\/+/, "") : old.replace(/[^/]*$/, () => typed);
  return old.endsWith(".md") && !/\.[a-z]\w*$|\/$/i.test(name) ? `${name}.md` : name;
}

export function renameFile(name, etag) {
  async function rename(typed) {
    const to = nameMeant(typed, name);
    if (to === name) return;
    const { left_memory } = await move(name, to, etag);
    const loss = left_memory ? " There it is no longer recalled." : "";
    toast(`Renamed ${name} to ${to}.${loss}`, "Undo", () => move(to, name));
  }
  return prompt("New name", name, "Rename", rename, RENAMING_HINT);
}

export async function deleteFile(name, folder, etag) {
  const { id, title } = await (await api.send("DELETE", api.filePath(name), { headers: { "if-match": etag } })).json();
  toast(`Deleted ${title ? `“${clip(title)}”` : name}.`, "Undo", () => restore(id));
  go(link("files", folder));
}

export async function deletedFiles() {
  const item = ({ id, name, title, time }) =>
    h(
      "div.file",
      h("div", { title: name }, h("span.title", title ?? name.split("/").pop()), h("small", when(time))),
      button("button.quiet", "Restore", () => restore(id)),
    );
  const list = await pagedList(10, (limit) => api.get(`removed?limit=${limit}`), ({ id }) => id, item);
  const summary = h("summary.crumbs", "Deleted in the last 30 days");
  const element = h("details.deleted", { hidden: list.isEmpty() }, summary, list.element);
  return { element, refresh: () => list.refresh().then(() => (element.hidden = list.isEmpty())) };
}
