// Beside a file: its folder or a search, and the ways back to drafts and deleted files.

import * as api from "../lib/api.js";
import { fill, h, listLink } from "../lib/dom.js";
import { follow } from "../lib/follow.js";
import { bytes } from "../lib/format.js";
import { pagedList } from "../lib/paged.js";
import { link } from "../lib/routes.js";
import { drafts } from "./editor.js";
import { deletedFiles } from "./moving.js";
import { newFileForm } from "./new.js";
import { matches } from "./search.js";

const TYPING_MILLISECONDS = 200;
const LISTED = 200;

let lastListed = {}; // So that opening a file does not shorten its folder's list again.

export async function sidebar(folder, current, route, signal) {
  const value = route.query.get("q") ?? "";
  const input = h("input", { type: "search", placeholder: "Search the workspace", ariaLabel: "Search", value });
  const list = h("div.entries");
  const [files, deleted] = await Promise.all([folderList(folder, current), deletedFiles()]);
  const browsing = [unsaved(current), crumbs(folder), files.element, newFileForm(folder), deleted.element];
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
  await update();
  follow(signal, async () => {
    if (input.value.trim()) return;
    await deleted.refresh();
    await files.refresh();
  });
  return h("aside", { ariaLabel: "Files" }, input, list);
}

function unsaved(current) {
  const names = drafts.names().filter((name) => name !== current);
  const item = (name) => listLink(link("files", name), false, drafts.get(name)?.title ?? name.split("/").pop(), name);
  return names.length && h("section.drafts", h("p.crumbs", "Unsaved drafts"), names.map(item));
}

function crumbs(folder) {
  const parts = folder ? folder.split("/") : [];
  const upTo = (depth) => link("files", parts.slice(0, depth + 1).join("/"));
  const below = parts.map((part, depth) => [" / ", h("a", { href: upTo(depth) }, part)]);
  return h("p.crumbs", h("a", { href: link("files") }, "workspace"), below);
}

function folderList(folder, current) {
  function load(limit) {
    lastListed = { folder, count: limit - 1 };
    const listing = api.get(`${api.filePath(folder)}?limit=${limit}`);
    return listing.catch((error) => (error.status ? [] : Promise.reject(error)));
  }

  const item = ({ name, title, folder: isFolder, size, protected: isProtected }) =>
    h(
      isProtected ? "span.file.muted" : "a.file",
      { href: link("files", name), ariaCurrent: name === current ? "true" : null },
      h("span.title", title ?? name.split("/").pop(), isFolder && h("span.muted", "/")),
      h("small", isProtected ? "protected" : size !== null && bytes(size)),
    );
  return pagedList(lastListed.folder === folder ? lastListed.count : LISTED, load, ({ name }) => name, item);
}
