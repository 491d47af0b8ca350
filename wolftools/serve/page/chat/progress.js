// The plan, and the subjobs under way with what they have cost so far.

import * as api from "../lib/api.js";
import { h, reconcile } from "../lib/dom.js";
import { money, plural } from "../lib/format.js";
import { link } from "../lib/routes.js";
import { status } from "../lib/status.js";

const STEP_STATES = { "[x]": "done", "[>]": "current" };

/** `onJobs` is called when the first starts or the last ends. */
export function progress(session, onJobs) {
  const [plan, rows] = [h("div"), h("div.subjobs")];
  let [jobs, isAsking] = [[], false];

  const showPlan = (steps) => reconcile(plan, steps.length ? [["plan", steps.join("\n"), () => checklist(steps)]] : []);

  async function loadJobs() {
    if (isAsking) return;
    isAsking = true;
    const had = jobs.length > 0;
    jobs = await api.get(api.path`subjobs/${session}`).catch(() => jobs);
    isAsking = false;
    reconcile(rows, jobs.map((job) => [job.run_id, JSON.stringify(job), () => subjob(job)]));
    if (had !== jobs.length > 0) onJobs();
  }

  return { element: h("div.progress.column", plan, rows), showPlan, loadJobs, hasJobs: () => jobs.length > 0 };
}

function checklist(lines) {
  const steps = lines.map((line) => ({ state: STEP_STATES[line.slice(0, 3)] ?? "open", text: line.slice(4) }));
  const done = steps.filter(({ state }) => state === "done").length;
  const next = steps.find(({ state }) => state === "current") ?? steps.find(({ state }) => state === "open");
  return h(
    "details.plan",
    h("summary", h("b", "Plan"), h("span.title", next?.text), h("small", `${done} of ${steps.length} done`)),
    h("ol", steps.map(({ state, text }) => h("li", { dataset: { state } }, text))),
  );
}

const subjob = ({ task, status: state, cost, tokens, depth }) =>
  h(
    "a.subjob",
    { href: link("activity"), style: { marginLeft: `${depth}rem` } },
    h("b", "Subjob"),
    h("span.title", task),
    h("small", cost > 0 ? money(cost) : plural(tokens, "token")),
    status(state),
  );
