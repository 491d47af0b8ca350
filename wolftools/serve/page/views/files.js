// Files: a folder or a search on one side, and a file on the other.

import { drafts } from "../files/editor.js";
import { filePane } from "../files/pane.js";
import { sidebar } from "../files/sidebar.js";
import * as api from "../lib/api.js";
import { h, listLink } from "../lib/dom.js";
import { fileLink } from "../lib/routes.js";

const PLACES = [
  ["brain/identity/soul.md", "Who the agent is"],
  ["brain/identity/user.md", "What it knows about you"],
  ["brain/brainstem/heartbeat.md", "What it does on a schedule"],
  ["brain/hippocampus", "What it remembers"],
  ["brain/cerebellum", "What it can do"],
];

export async function filesView(route, signal) {
  const name = route.name.replace(/\/+$/, "");
  const response = await api.readFile(name, "?limit=1"); // It may turn out to be a long folder.
  const isFolder = Boolean(response.ok && !response.headers.has("etag") && !drafts.get(name));
  const parent = name.startsWith("store/") ? "" : name.split("/").slice(0, -1).join("/"); // An attachment's is closed.
  const folder = isFolder ? name : parent;
  const pane = isFolder ? places() : await filePane(name, response, route, signal);
  return h(`div.split.files${isFolder ? ".listing" : ""}`, await sidebar(folder, name, route, signal), pane);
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
