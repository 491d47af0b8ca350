// The daemon's advice is written for a terminal. Where the page has its own way, that takes its place.

import { h } from "./dom.js";
import { fileLink, link, relative, workspace } from "./routes.js";

/** The caps that Settings offers, and what it calls them. */
export const CAPS = {
  "limits.daily_cost": "Dollars in a day",
  "limits.daily_tokens": "Tokens in a day",
  "limits.job_cost": "Dollars in a job's run",
  "limits.job_tokens": "Tokens in a job's run",
  "limits.turn_cost": "Dollars in a turn",
  "limits.turn_tokens": "Tokens in a turn",
};

const settings = () => h("a", { href: link("settings") }, "Settings");
const activity = () => h("a", { href: link("activity") }, "Activity");
const config = () => h("a", { href: fileLink("brain/config.json") }, "the config");
const rootPattern = () => workspace.workspace.replace(/[^\w]/g, "\\$&");

const raise = (_, key) =>
  Object.hasOwn(CAPS, key)
    ? [`raise “${CAPS[key]}” in `, settings()]
    : [`raise ${key} with `, h("code", "wolf-config set")];

const raising = () => [new RegExp(`raise "?([\\w.]+)"? in ${rootPattern()}/brain/config\\.json`), raise];

const inConfig = () => [
  new RegExp(` in ${rootPattern()}/brain/config\\.json`),
  () => [" in ", config(), " (", h("code", "wolf-config"), " changes it)"],
];

const ownWays = () => [
  raising(),
  [/wolf-config set model PROVIDER\/NAME/, () => ["choose a model in ", settings()]],
  [/the model is chosen for each message here; give .*/, () => ["the page uses the model in ", settings()]],
  [/(?<=names no provider; )write PROVIDER/, (words) => ["in ", settings(), ", ", words]],
  [/remove "model" from brain\/config\.json/, () => ["choose its model in ", settings()]],
  [/check the name of the model/, (words) => [words, " in ", settings()]],
  [/export it, or add it to .+? with: (?=wolf-config key)/, () => "run: "],
  [/, or with -o\b/, () => [" with ", h("code", "wolf-config set")]],
  [/run: wolf-session stop \S+/, () => "press Stop"],
  [/wolf-session stop(?= ends it)/, () => "Stop"],
  [/use wolf --new --budget 0, or remove it with wolf-memory forget/, () => ["forget it in ", activity()]],
  [/wolf-(?:job list|flow runs|cron list|todo list|memory log)(?= shows| lists)/, activity],
  [/: wolf-tool approve \w+|\. See: wolf-tool pending| or wolf --new\b|wolf-session show gives turn ids; /, () => ""],
];

const ownFiles = () => [
  inConfig(),
  [
    new RegExp(`${rootPattern()}/(?!store/)[^\\s:;,]+\\.(?:md|py|sh|json)\\b`),
    (path) => h("a", { href: fileLink(path), title: path }, relative(path)),
  ],
];

function replaced(text, rules) {
  for (const [pattern, replacement] of rules) {
    const found = text.match(pattern);
    if (!found) continue;
    const [before, after] = [text.slice(0, found.index), text.slice(found.index + found[0].length)];
    return [replaced(before, rules), replacement(...found), replaced(after, rules)];
  }
  return [text];
}

/** A warning or a reason, as children for `h`. It may come before the daemon has named its workspace. */
export const advised = (text) => (text && workspace.workspace ? replaced(text, [...ownWays(), ...ownFiles()]) : text);

/** For an approval, whose paths stay exactly as they are. */
export const advisedKeepingPaths = (text) => replaced(text, ownWays());

/** In a rendered message, less its code and links. Anyone may have written it, so only the config's path is met. */
export function adviseIn(element) {
  const rules = [raising(), inConfig()];
  for (const node of [...element.childNodes]) {
    if (node.nodeType === Node.TEXT_NODE) node.replaceWith(...h("span", replaced(node.data, rules)).childNodes);
    else if (!node.matches("pre, code, a")) adviseIn(node);
  }
  return element;
}
