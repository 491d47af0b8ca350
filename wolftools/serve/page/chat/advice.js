// The daemon's advice is written for a terminal. Where the page has its own way, that takes its place.

import { h } from "../lib/dom.js";
import { fileLink, link, relative, workspace } from "../lib/routes.js";

const IN_SETTINGS = /^(model|timezone|limits\.(daily|job|turn)_(cost|tokens))$/;

const settings = () => h("a", { href: link("settings") }, "Settings");
const literally = (text) => text.replace(/[^\w]/g, "\\$&");

function ownWays() {
  const root = literally(workspace.workspace);
  const setting = (_, key) =>
    IN_SETTINGS.test(key) ? [`raise ${key} in `, settings()] : [`raise ${key} with `, h("code", "wolf-config set")];
  return [
    [new RegExp(`raise "?([\\w.]+)"? in ${root}/brain/config\\.json`), setting],
    [/(?:run: |: )wolf-config set model \S+/, () => [" choose a model in ", settings()]],
    [/write PROVIDER\/MODEL with/, () => ["in ", settings(), ", write PROVIDER/MODEL with"]],
    [/give --model, or "model" in the request/, () => ["change it in ", settings()]],
    [/(?:run: )?wolf-session stop \S+(?: it)?/, (whole) => (whole.startsWith("run") ? "press Stop" : "Stop ends it")],
    [/: wolf-tool approve \w+|\. See: wolf-tool pending/, () => ""],
    [new RegExp(`${root}/[^\\s:;,]+\\.md\\b`), (path) => h("a", { href: fileLink(path) }, relative(path))],
  ];
}

/** A warning or a reason, as children for `h`. */
export function advised(text) {
  for (const [pattern, ownWay] of text ? ownWays() : []) {
    const found = text.match(pattern);
    if (!found) continue;
    return [advised(text.slice(0, found.index)), ownWay(...found), advised(text.slice(found.index + found[0].length))];
  }
  return text;
}
