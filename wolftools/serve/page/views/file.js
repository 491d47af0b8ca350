// One file: its preview, its numbered lines, and its editor.

import * as api from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { render } from "../lib/markdown.js";
import { link, showAgain } from "../lib/routes.js";

const LINES_AT_ONCE = 4000;

const drafts = new Map(); // Unsaved text, and the version that it began from, by file.
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export async function filePane(name, response, route) {
  const [type, charset = "utf-8"] = response.headers.get("content-type").split("; charset=");
  const line = Number(route.query.get("line"));
  const here = (query) => link("files", name, { q: route.query.get("q"), ...query });
  const [, folder, base] = name.match(/^(.*\/|)(.*)$/s);
  const back = h("a.button.quiet.phone-only", { href: link("files", folder) }, "Folder");
  const title = h("h1", h("span.folder", folder), base);
  const pane = (controls, body) => h("section.pane", h("header.bar", title, back, controls), body);

  if (type.startsWith("image/") || type === "application/octet-stream") {
    const blob = await response.blob();
    const href = URL.createObjectURL(blob);
    const body = type.startsWith("image/")
      ? h("img.preview", { src: href, alt: name })
      : h("p.empty.centred", `Not text, ${bytes(blob.size)}.`);
    return pane(h("a.button", { href, download: base }, "Download"), h("div.scroller", body));
  }
  const text = new TextDecoder(charset).decode(await response.arrayBuffer());
  const isWritable = response.headers.get("allow").includes("PUT");
  if (isWritable && (route.query.has("edit") || drafts.has(name))) {
    return pane(...editor(name, { text, etag: response.headers.get("etag") }, here({})));
  }
  const isMarkdown = /\.(md|markdown)$/i.test(name);
  const isPreview = isMarkdown && !line;
  const controls = [
    isMarkdown && h("a.button.quiet", { href: here({ line: isPreview && 1 }) }, isPreview ? "Source" : "Preview"),
    isWritable ? h("a.button", { href: here({ edit: 1 }) }, "Edit") : h("small", "Read-only, keys masked"),
  ];
  const body = isPreview ? h("div.column", await render([text], name)) : source(text, line, here);
  return pane(controls, h("div.scroller", { tabIndex: 0 }, body));
}

function source(text, target, here) {
  const lines = text.replace(/\r?\n$/, "").split(/\r\n?|\n/);
  const first = Math.max(Math.min(target - LINES_AT_ONCE / 2, lines.length - LINES_AT_ONCE), 0);
  const last = first + LINES_AT_ONCE;
  const numbered = (line, number) => h(number === target ? "div.target" : "div", { dataset: { number } }, line);
  return [
    first > 0 && h("a.button.quiet", { href: here({ line: first }) }, "Earlier lines"),
    h("div.source", lines.slice(first, last).map((line, index) => numbered(line, first + index + 1))),
    last < lines.length && h("a.button.quiet", { href: here({ line: last + 1 }) }, "Later lines"),
  ];
}

function editor(name, saved, doneLink) {
  const draft = drafts.get(name) ?? { ...saved };
  const input = h("textarea", { spellcheck: false, ariaLabel: `Text of ${name}`, dataset: { focus: "" } });
  const conflict = h("div.conflict", { role: "alert" });
  input.value = draft.text;
  input.setSelectionRange(0, 0);

  function close() {
    drafts.delete(name);
    if (location.hash === doneLink) showAgain();
    else location.hash = doneLink;
  }

  async function save(headers) {
    const body = saved.text.includes("\r\n") ? input.value.replaceAll("\n", "\r\n") : input.value;
    try {
      await api.send("PUT", api.filePath(name), { headers, body });
      close();
    } catch (error) {
      if (error.status !== 412) throw error;
      fill(conflict,
        h("span", "This file has changed since you opened it, so your text was not saved."),
        button("button", "Load theirs", close),
        button("button.danger", "Overwrite with mine", () => save({})),
      );
    }
  }

  const saveButton = button("button.primary", "Save", () => save({ "if-match": draft.etag }));
  input.oninput = () => drafts.set(name, Object.assign(draft, { text: input.value }));
  input.onkeydown = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    saveButton.click();
  };
  return [[button("button.quiet", "Discard", close), saveButton], h("div.editor", conflict, input)];
}
