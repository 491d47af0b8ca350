// Snapshots: what went into a prompt, what stayed out, and how it differs from another.

import { forgetButton } from "../activity/forget.js";
import * as api from "../lib/api.js";
import { diff, empty, fill, h, listLink } from "../lib/dom.js";
import { follow } from "../lib/follow.js";
import { count, plural, when } from "../lib/format.js";
import { pagedList } from "../lib/paged.js";
import { fileLink, link, relative, showAgain } from "../lib/routes.js";
import { status } from "../lib/status.js";

const LISTED = 100;

let wantedAtFirst = LISTED; // So that opening an old snapshot does not shorten the list again.

const nameOf = (context) => context.snapshot.split("/").pop().replace(/\.md$/, "");

export async function snapshotsView(route, signal) {
  let first = await api.get(`snapshots?limit=${LISTED + 1}`);
  const wanted = route.name || first[0]?.name;
  if (!wanted) {
    follow(signal, async () => (await api.get("snapshots?limit=1")).length && !signal.aborted && showAgain());
    return h("p.empty.centred", "No snapshot yet. Each turn leaves one: the exact prompt, and why.");
  }
  const context = await api.get(api.path`snapshots/${wanted}`);
  const listed = new Map(); // What the list has shown so far, and so what can be compared with.

  async function load(limit) {
    const found = first && limit === LISTED + 1 ? first : await api.get(`snapshots?limit=${limit}`);
    first = null;
    for (const snapshot of found) listed.set(snapshot.name, snapshot);
    wantedAtFirst = limit - 1;
    return found;
  }

  const entry = ({ name, message, time, session }) => {
    const detail = `${when(time)} · ${session}`;
    return listLink(link("snapshots", name), name === nameOf(context), message || "(attachment)", detail);
  };
  const entries = await pagedList(route.name ? wantedAtFirst : LISTED, load, ({ name }) => name, entry);
  follow(signal, entries.refresh);
  return h(
    `div.split.snapshots${route.name ? "" : ".listing"}`,
    h("aside", { ariaLabel: "Snapshots" }, h("div.entries", entries.element)),
    h(
      "section.pane",
      h(
        "header.bar",
        h("h1", context.message || "(attachment)"),
        h("a.button.quiet.phone-only", { href: link("snapshots") }, "All"),
        h("a.button", { href: fileLink(context.snapshot, 1) }, "Exact prompt"),
      ),
      h(
        "div.scroller",
        h(
          "div.column.wide",
          tokenBar(context),
          taken(context),
          carried(context),
          leftOut(context),
          comparison(context, [...listed.values()]),
        ),
      ),
    ),
  );
}

/** Older snapshots count recalled memory in the message too. */
function parts({ total, budget, message, ...others }) {
  return { ...others, message: Math.max(total - Object.values(others).reduce((sum, size) => sum + size, 0), 0) };
}

function tokenBar({ tokens, session, turn_id, tainted, reset }) {
  const { total, budget } = tokens;
  const used = Object.entries(parts(tokens)).filter(([, size]) => size > 0);
  const percent = Math.round((100 * total) / budget);
  const segment = ([section, size]) => h("span", { title: section, dataset: { section }, style: { flexGrow: size } });
  const key = ([section, size]) => h("li", h("i", { dataset: { section } }), section, h("b", count(size)));
  return h(
    "section",
    h("h2", plural(total, "token"), h("small", `${percent}% of a budget of ${count(budget)}`)),
    h("div.token-bar", { role: "img", ariaLabel: "Tokens by section" }, used.map(segment)),
    h("ul.legend", used.map(key)),
    h(
      "small",
      h("a", { href: link("chat", session) }, session),
      ` · ${turn_id}`,
      reset && ` · prefix reset: ${reset}`,
      tainted && " · holds text from outside",
    ),
  );
}

function taken({ memory, skills, thresholds, snapshot }) {
  return h(
    "section",
    h("h2", "Recalled", thresholds && h("small", `threshold ${thresholds.memory}, for skills ${thresholds.skills}`)),
    memory.map((one) => fragment(one, snapshot)),
    skills.map(({ name, score }) => scored(score, h("p", "The skill ", h("b", name)))),
    !memory.length && !skills.length && empty("Nothing scored high enough."),
  );
}

/** What earlier turns recalled is sent again with their messages, until its file changes. */
function carried({ messages }) {
  const riders = messages.slice(0, -1).flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const blocks = riders
    .filter(({ part }) => part === "context")
    .map(({ text, sources = {} }) => {
      const [, memory] = text.match(/<memory>\n(.*?)\n<\/memory>/s) ?? [];
      const files = Object.keys(sources).map((name) => [h("a", { href: fileLink(name, 1) }, name), " "]);
      return (
        memory &&
        scored(
          null,
          memory
            .split(/^- /m)
            .filter(Boolean)
            .map((line) => h("p", line)),
          h("small", files),
        )
      );
    });
  return blocks.some(Boolean) ? h("section.carried", h("h2", "Recalled earlier, and sent again"), blocks) : null;
}

function leftOut({ left_out = {}, cut, thresholds, snapshot }) {
  const { memory = [], skills = [] } = left_out;
  const why = (score) =>
    score < thresholds.skills ? `under the threshold of ${thresholds.skills}` : "others scored higher";
  return h(
    "section.left-out",
    h("h2", "Left out"),
    cut.map((what) => scored(null, h("p", what), h("small", "cut to fit the budget"))),
    memory.map((one) => fragment(one, snapshot)),
    skills.map(({ name, score }) => scored(score, h("p", "The skill ", h("b", name)), h("small", why(score)))),
    !cut.length && !memory.length && !skills.length && empty("Nothing."),
  );
}

function fragment({ text, source, line, score, reason, outside }, snapshot) {
  return scored(
    score,
    h("p", text, outside && [" ", status("outside")]),
    h(
      "small",
      source && h("a", { href: fileLink(source, line, { turn: nameOf({ snapshot }) }) }, `${relative(source)}:${line}`),
      reason && ` · ${reason}`,
      source && relative(source) !== source && forgetButton(source, text),
    ),
  );
}

function scored(score, ...body) {
  const figure = score?.toFixed(3).slice(0, -1); // Rounded up, it could seem to have met the threshold.
  const meter = figure && [figure, h("span", h("i", { style: { width: `${100 * Math.min(score, 1)}%` } }))];
  return h("div.fragment", h("div.score", meter || "–"), h("div", body));
}

function comparison(context, listed) {
  const own = nameOf(context);
  const others = listed.filter(({ name }) => name !== own);
  if (!others.length) return null;
  const place = listed.findIndex(({ name }) => name === own);
  const earlier = place < 0 ? [] : listed.slice(place + 1); // Names are in local time, so they do not sort.
  const previous = earlier.find(({ session }) => session === context.session);
  const choice = h(
    "select",
    { ariaLabel: "Compare with" },
    h("option", { value: "" }, "Choose a turn"),
    others.map(({ name, time, message }) => h("option", { value: name }, `${when(time)} · ${message.slice(0, 50)}`)),
  );
  const result = h("div");
  choice.onchange = async () => {
    const other = others.find(({ name }) => name === choice.value);
    if (!other) return fill(result);
    const { text } = await api.get(api.path`snapshots/${own}/diff?from=${other.name}`);
    const before = { ...parts(other.tokens), total: other.tokens.total };
    const changes = Object.entries({ ...parts(context.tokens), total: context.tokens.total })
      .map(([section, size]) => [section, size - (before[section] ?? 0)])
      .filter(([, change]) => change)
      .map(([section, change]) => h("li", section, h("b", `${change > 0 ? "+" : ""}${count(change)}`)));
    if (other.name !== choice.value) return;
    fill(result, h("ul.legend", changes), text ? diff(text) : empty("They are the same."));
  };
  choice.value = previous?.name ?? "";
  choice.onchange();
  return h("section", h("h2", "Changes since", choice), result);
}
