// Activity: what is coming, what ran, what changed in memory, and what it cost.

import * as api from "../lib/api.js";
import { button, diff, empty, fill, h, status } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { fileLink, relative } from "../lib/routes.js";
import { costChart } from "./cost.js";

const LISTED = 15;
const HEARTBEAT_FILE = "brain/brainstem/heartbeat.md";

export async function activityView() {
  const cards = await Promise.all([
    card("Cost by day", costChart),
    card("Coming heartbeats", heartbeats),
    card("Memory changes", memoryChanges),
    card("Jobs", jobs),
    card("Workflow runs", workflowRuns),
  ]);
  return h("div.scroller", h("div.activity", cards));
}

/** `load(reload)` gives the content. One card's failure leaves the others standing. */
async function card(title, load) {
  const element = h("section.card", { ariaLabel: title });
  const reload = async () =>
    fill(element, h("h2", title), await load(reload).catch((error) => h("p.problem", error.message)));
  return reload();
}

const row = (title, detail, state, ...body) =>
  h("details.row", h("summary", h("div", h("span.title", title), h("small", detail)), state && status(state)), body);

async function heartbeats() {
  const entries = await api.get("schedule");
  const entry = ({ type, message, name, schedule, next, status: state, text, line, result }) =>
    type === "error"
      ? h("p.problem", message)
      : row(name, [next ? `Next ${when(next)}` : "Not due again", ` · ${schedule}`], state,
          text && h("pre", text),
          result && h("p", `Last result: ${result}`),
          line && h("a", { href: fileLink(HEARTBEAT_FILE, line) }, `heartbeat.md:${line}`),
        );
  return entries.length ? entries.map(entry) : empty("Nothing is scheduled.");
}

async function jobs() {
  const runs = await api.get(`jobs?limit=${LISTED}`);
  return runs.length ? runs.map(job) : empty("No job has run. Start one with ", h("code", "wolf-job run"), ".");
}

function job({ run_id, job_id, task, created, status: state, summary, reason, path, depth }) {
  const history = h("div");
  const element = row(`${"↳ ".repeat(depth)}${job_id}`, `${when(created)} · ${task}`, state,
    (summary || reason) && h("p", summary || reason),
    history,
    h("a", { href: fileLink(path) }, relative(path)),
  );
  element.ontoggle = async () => {
    if (!element.open) return;
    const { commits, git_status } = await api.get(api.path`jobs/${run_id}`);
    const commit = (line) => h("li", h("code", line.split(" ", 1)), h("span", line.slice(line.indexOf(" "))));
    fill(history, h("ul.steps", commits.map(commit)), git_status.length && h("pre", git_status.join("\n")));
  };
  return element;
}

async function workflowRuns() {
  const runs = await api.get(`runs?limit=${LISTED}`);
  const step = ({ name, status: state, error }) => h("li", h("span", name, error && `: ${error}`), status(state));
  const run = ({ workflow, event, started, status: state, steps, error, output, path }) =>
    row(workflow, `${when(started)} · ${event}`, state,
      h("ul.steps", steps.map(step)),
      (error || output) && h("pre", error || output),
      h("a", { href: fileLink(path) }, relative(path)),
    );
  return runs.length ? runs.map(run) : empty("No workflow has run.");
}

async function memoryChanges(reload) {
  const changes = await api.get(`changes?limit=${LISTED}`);
  const edit = ({ path, removed, added }) => [
    h("a", { href: fileLink(path) }, relative(path)),
    diff([...removed.map((line) => `-${line}`), ...added.map((line) => `+${line}`)].join("\n")),
  ];
  const change = ({ id, summary, time, action, source, undone, edits }) =>
    h("div.with-action",
      row(summary, `${when(time)} · ${action} by ${source}`, undone && "undone", edits.map(edit)),
      !undone && button("button.quiet", "Undo", () => api.post(api.path`changes/${id}/undo`).then(reload)),
    );
  return changes.length ? changes.map(change) : empty("Memory has not changed yet.");
}
