// Files: a folder or a search on one side, and a file on the other.

import * as api from "../lib/api.js";
import { empty, fill, h, listLink } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { fileLink, link, relative } from "../lib/routes.js";
import { filePane } from "./file.js";

const TYPING_MILLISECONDS = 200;
const PLACES = [
  ["brain/identity/soul.md", "Who the agent is"],
  ["brain/identity/user.md", "What it knows about you"],
  ["brain/brainstem/heartbeat.md", "What it does on a schedule"],
  ["brain/hippocampus", "What it remembers"],
  ["brain/cerebellum", "What it can do"],
];

const parentOf = (name) => name.split("/").slice(0, -1).join("/");

export async function filesView(route) {
  const name = route.name.replace(/\/+$/, "");
  const response = await api.send("GET", api.filePath(name)).catch((error) => error);
  const isFolder = response.ok && !response.headers.has("etag");
  const folder = isFolder ? name : parentOf(name);
  const entries = await (isFolder ? response.json() : api.get(api.filePath(folder)).catch(() => []));
  let pane = h("p.problem.centred", response.message);
  if (response.ok) pane = isFolder ? places() : await filePane(name, response, route);
  const view = h("div.split.files", await sidebar(folder, entries, name, route.query.get("q") ?? ""), pane);
  view.classList.toggle("listing", Boolean(isFolder));
  return view;
}

async function sidebar(folder, entries, current, query) {
  const input = h("input", { type: "search", placeholder: "Search the workspace", ariaLabel: "Search", value: query });
  const list = h("div.entries");
  let timer;

  async function update() {
    const wanted = input.value.trim();
    const items = wanted ? await matches(wanted) : folderItems(folder, entries, current);
    if (wanted === input.value.trim()) fill(list, items);
  }

  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(update, TYPING_MILLISECONDS);
  };
  await update();
  return h("aside", { ariaLabel: "Files" }, input, list);
}

function folderItems(folder, entries, current) {
  const parts = folder ? folder.split("/") : [];
  const upTo = (depth) => link("files", parts.slice(0, depth + 1).join("/"));
  const crumbs = parts.map((part, depth) => [" / ", h("a", { href: upTo(depth) }, part)]);
  const item = ({ name, folder: isFolder, size, protected: isProtected }) =>
    h(isProtected ? "span.file.muted" : "a.file",
      { href: link("files", name), ariaCurrent: name === current ? "true" : null },
      h("span.title", name.split("/").pop(), isFolder && h("span.muted", "/")),
      h("small", isProtected ? "protected" : size !== null && bytes(size)),
    );
  return [h("p.crumbs", h("a", { href: link("files") }, "workspace"), crumbs), entries.map(item), newFile(folder)];
}

function newFile(folder) {
  const input = h("input", { placeholder: "New file, as in plans.md", ariaLabel: "New file", required: true });
  async function onsubmit(event) {
    event.preventDefault();
    const name = [folder, input.value.trim()].filter(Boolean).join("/");
    await api.send("PUT", api.filePath(name), { headers: { "if-none-match": "*" }, body: "" });
    location.hash = link("files", name, { edit: 1 });
  }
  return h("form.new-file", { onsubmit }, input);
}

/** Lines that hold every word; failing that, what memory's own search would recall. */
async function matches(q) {
  const exact = await api.get(api.path`files?q=${q}`);
  const found = exact.length ? exact : await api.get(api.path`search?q=${q}`);
  const item = ({ path, source = path, line, text }) => {
    const name = relative(source);
    const title = `${name.split("/").slice(-2).join("/")}${line ? `:${line}` : ""}`;
    const href = link("files", name, { line, q });
    return listLink(href, href === location.hash, title, text || name);
  };
  if (!found.length) return empty("Nothing matches.");
  return [!exact.length && h("p.crumbs", "No line has every word. The nearest memories:"), found.map(item)];
}

function places() {
  return h("section.pane",
    h("div.column.places",
      h("h1", "The agent's brain is a folder"),
      h("p.muted", "Whatever you change here counts from the next turn."),
      PLACES.map(([name, about]) => listLink(fileLink(name), false, about, name)),
    ),
  );
}
