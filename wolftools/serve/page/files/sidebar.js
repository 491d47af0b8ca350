// Beside a file: its folder or a search, and the ways back to drafts and deleted files.

import * as api from "../lib/api.js";
import { fill, h, listLink } from "../lib/dom.js";
import { follow, redrawing } from "../lib/follow.js";
import { bytes } from "../lib/format.js";
import { link } from "../lib/routes.js";
import { drafts } from "./editor.js";
import { deletedFiles } from "./moving.js";
import { newFileForm } from "./new.js";
import { matches } from "./search.js";

const TYPING_MILLISECONDS = 200;

export async function sidebar(folder, entries, current, route, signal) {
  const value = route.query.get("q") ?? "";
  const input = h("input", { type: "search", placeholder: "Search the workspace", ariaLabel: "Search", value });
  const list = h("div.entries");
  const [files, deleted] = [h("div"), await deletedFiles()];
  const showFiles = redrawing(files, (now) => folderItems(folder, now, current));
  const browsing = [unsaved(current), files, newFileForm(folder), deleted.element];
  let timer;

  async function update() {
    const wanted = input.value.trim();
    const items = wanted ? await matches(wanted) : browsing;
    if (wanted === input.value.trim()) fill(list, items);
  }

  input.oninput = () => {
    history.replaceState(null, "", link("files", route.name, { ...Object.fromEntries(route.query), q: input.value }));
    clearTimeout(timer);
    timer = setTimeout(update, TYPING_MILLISECONDS);
  };
  showFiles(entries);
  await update();
  follow(signal, async () => {
    if (input.value.trim()) return;
    await deleted.refresh();
    showFiles(await api.get(api.filePath(folder)).catch((error) => (error.status ? [] : Promise.reject(error))));
  });
  return h("aside", { ariaLabel: "Files" }, input, list);
}

function unsaved(current) {
  const names = drafts.names().filter((name) => name !== current);
  const item = (name) => listLink(link("files", name), false, drafts.get(name)?.title ?? name.split("/").pop(), name);
  return names.length && h("section.drafts", h("p.crumbs", "Unsaved drafts"), names.map(item));
}

function folderItems(folder, entries, current) {
  const parts = folder ? folder.split("/") : [];
  const upTo = (depth) => link("files", parts.slice(0, depth + 1).join("/"));
  const crumbs = parts.map((part, depth) => [" / ", h("a", { href: upTo(depth) }, part)]);
  const item = ({ name, title, folder: isFolder, size, protected: isProtected }) =>
    h(
      isProtected ? "span.file.muted" : "a.file",
      { href: link("files", name), ariaCurrent: name === current ? "true" : null },
      h("span.title", title ?? name.split("/").pop(), isFolder && h("span.muted", "/")),
      h("small", isProtected ? "protected" : size !== null && bytes(size)),
    );
  return [h("p.crumbs", h("a", { href: link("files") }, "workspace"), crumbs), entries.map(item)];
}
