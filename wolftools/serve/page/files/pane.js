// One file: its preview, its numbered lines, or its editor.

import { forgetFact, noteId } from "../activity/forget.js";
import * as api from "../lib/api.js";
import { button, h } from "../lib/dom.js";
import { follow } from "../lib/follow.js";
import { bytes } from "../lib/format.js";
import { render } from "../lib/markdown.js";
import { decoded, go, link } from "../lib/routes.js";
import { drafts, editor, etagNow, textVersion } from "./editor.js";
import { deleteFile, renameFile } from "./moving.js";
import { targetLine } from "./target.js";

const LINES_AT_ONCE = 4000;

/** `response` is the file's, or the error that came in its place. */
export async function filePane(name, response, { query }, signal) {
  const etagOf = (answer) => answer.headers?.get("etag");
  let [pane, etag] = [await draw(name, response, query, signal), etagOf(response)];
  if (pane.querySelector(".editor")) return pane; // It follows the file by itself.
  follow(signal, async () => {
    if (etag === (await etagNow(name))) return;
    const now = await api.readFile(name);
    const [fresh, top] = [await draw(name, now, query, signal), pane.querySelector(".scroller")?.scrollTop];
    pane.replaceWith(fresh);
    fresh.querySelector(".scroller")?.scrollTo(0, top);
    [pane, etag] = [fresh, etagOf(now)];
  });
  return pane;
}

async function draw(name, response, query, signal) {
  const here = (more) => link("files", name, { q: query.get("q"), ...more });
  const [, folder, base] = name.match(/^(.*\/|)(.*)$/s);
  const back = h("a.button.quiet.phone-only", { href: link("files", folder) }, "Folder");
  const title = decoded(response.headers?.get("note-title") ?? "") || drafts.get(name)?.title;
  const heading = h("h1", { title: name }, title ?? [h("span.folder", folder), base]);
  const pane = (controls, body) => h("section.pane", h("header.bar", heading, back, controls), body);
  const download = (blob) => h("a.button", { href: URL.createObjectURL(blob), download: base }, "Download");
  const saved = await textVersion(response);
  const isWritable = response.headers?.get("allow")?.includes("PUT");

  if (drafts.get(name) || (saved && isWritable && query.has("edit"))) {
    const line = query.get("edit") === "new" ? Infinity : Number(query.get("line"));
    return pane(...editor(name, saved, { title, doneLink: here({}), line, signal }));
  }
  if (!response.ok) return pane(null, h("p.problem.centred", response.message));
  const etag = response.headers.get("etag");
  const showFolder = () => go(link("files", folder));
  const moving = isWritable && [
    noteId(name) && button("button.quiet.wide-only", "Forget", () => forgetFact(noteId(name), showFolder)),
    button("button.quiet", "Rename", () => renameFile(name, etag)),
    button("button.quiet", "Delete", () => deleteFile(name, folder, etag)),
  ];
  if (!saved) {
    const blob = await response.blob();
    const body = blob.type.startsWith("image/")
      ? h("img.preview", { src: URL.createObjectURL(blob), alt: name })
      : h("p.empty.centred", `Not text, ${bytes(blob.size)}.`);
    return pane([moving, download(blob)], h("div.scroller", body));
  }
  const isMarkdown = /\.(md|markdown)$/i.test(name);
  const isPreview = isMarkdown && !query.has("line");
  const readOnly = () =>
    name.startsWith("store/") ? download(new Blob([saved.bytes])) : h("small", "Read-only, keys masked");
  const controls = (line) => [
    isMarkdown && h("a.button.quiet", { href: here({ line: isPreview && 1 }) }, isPreview ? "Source" : "Preview"),
    moving,
    isWritable ? h("a.button", { href: here({ edit: 1, line }) }, "Edit") : readOnly(),
  ];
  if (isPreview)
    return pane(controls(0), h("div.scroller", { tabIndex: 0 }, h("div.column", await render([saved.text], name))));
  const lines = saved.text.replace(/\n$/, "").split("\n");
  const { line, notice } = await targetLine(name, lines, response, query);
  return pane(controls(line), [
    notice && h("p.conflict", notice),
    h("div.scroller", { tabIndex: 0 }, source(lines, line, here)),
  ]);
}

function source(lines, target, here) {
  const first = Math.max(Math.min(target - LINES_AT_ONCE / 2, lines.length - LINES_AT_ONCE), 0);
  const last = first + LINES_AT_ONCE;
  const numbered = (line, number) => h(number === target ? "div.target" : "div", { dataset: { number } }, line);
  return [
    first > 0 && h("a.button.quiet", { href: here({ line: first }) }, "Earlier lines"),
    h(
      "div.source",
      lines.slice(first, last).map((line, index) => numbered(line, first + index + 1)),
    ),
    last < lines.length && h("a.button.quiet", { href: here({ line: last + 1 }) }, "Later lines"),
  ];
}
