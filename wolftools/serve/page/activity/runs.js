// What the agent does on its own: heartbeats, jobs and workflows.

import { advised } from "../lib/advice.js";
import * as api from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { empty, h } from "../lib/dom.js";
import { redrawing } from "../lib/follow.js";
import { money, plural, visible, when } from "../lib/format.js";
import { render } from "../lib/markdown.js";
import { patch } from "../lib/patch.js";
import { fileLink, link, relative } from "../lib/routes.js";
import { status } from "../lib/status.js";
import { rows } from "./row.js";

const HEARTBEAT_FILE = "brain/brainstem/heartbeat.md";
const SERVICE_MILLISECONDS = 15_000; // Asking starts a program.
const CAUTION = /^(The job changed|The model chose|Not on the branch|Changed too).*/gm; // Among a report's facts.
const UNFINISHED = ["queued", "running", "pending", "interrupted"];

const isDone = (step) => step.startsWith("[x]");
const runId = ({ run_id }) => run_id;

/** Only a cap ends a job's run as "limit"; any other limit fails it. */
const runStatus = (state) => status(state, "cap");

export async function heartbeats() {
  const notices = h("div");
  const showNotices = redrawing(notices, ({ driver, problems }) => [
    !driver &&
      h("p.warning", "No timer is running, so nothing here will fire. Run ", h("code", "wolf-service install"), "."),
    problems.map((problem) => h("p.warning", advised(problem))),
  ]);
  let [service, askedAt] = [null, -Infinity];

  async function load() {
    if (performance.now() - askedAt > SERVICE_MILLISECONDS) {
      service = await api.get("service");
      askedAt = performance.now();
    }
    const [records, { driver }] = [await api.get("schedule"), service];
    const errors = records.filter(({ type }) => type === "error").map(({ message }) => message);
    showNotices({ driver, problems: [...service.problems, ...errors] });
    return records.filter(({ type }) => type !== "error").map((record) => ({ ...record, driver }));
  }

  const { element, refresh } = await rows(load, ({ id }) => id, heartbeat, empty("Nothing is scheduled."));
  return { element: h("div", notices, element), refresh };
}

function heartbeat({ name, schedule, next, status: state, text, line, result, driver }) {
  const due = driver ? `Next ${when(next)}` : "Will not run";
  return {
    title: name,
    detail: `${next ? due : "Not due again"} · ${schedule}`,
    state: state && runStatus(state),
    body: () => [
      text && h("pre", text),
      result && h("p.plain", "Last result: ", advised(result)),
      line && h("a", { href: fileLink(HEARTBEAT_FILE, line, { has: name }) }, `heartbeat.md:${line}`),
    ],
  };
}

export function jobs() {
  const nothing = empty("No job has run. Start one with ", h("code", "wolf-job run"), ".");
  return rows((limit) => api.get(`jobs?limit=${limit}`), runId, job, nothing);
}

function job({ run_id, job_id, task, created, status: state, depth, tokens, cost, plan }) {
  const progress = plan.length && `${plan.filter(isDone).length} of ${plural(plan.length, "step")}`;
  const spent = cost ? money(cost) : plural(tokens, "token");

  async function stop() {
    const detail = "Its subjobs stop too. What they have made is kept.";
    if (await confirm(`Stop the job ${job_id}?`, detail, "Stop it")) await api.post(api.path`jobs/${run_id}/stop`);
  }

  return {
    title: depth ? `↳ ${task}` : job_id,
    detail: [when(created), spent, progress].filter(Boolean).join(" · "),
    state: runStatus(state),
    depth,
    body: async () => jobDetails(await api.get(api.path`jobs/${run_id}`)),
    action: UNFINISHED.includes(state) ? ["Stop", stop] : null,
  };
}

async function jobDetails(run) {
  const { task, summary, reason, plan, until, check, branch, report, commits, git_status, path } = run;
  const fact = (name, ...value) => [h("dt", name), h("dd", value)];
  const step = (text) => h(isDone(text) ? "li.done" : "li", h("code", text.slice(0, 3)), text.slice(3));
  const commit = (line) => h("li", h("code", line.split(" ", 1)), h("span", line.slice(line.indexOf(" "))));
  const checked = check ? ` ${check.passed ? "passed" : "failed"} at try ${check.runs}` : " has not run";
  const cautions = report.split("\n\n")[1]?.match(CAUTION);
  return [
    h(
      "dl.facts",
      fact("Task", task),
      reason && fact("Ended", advised(reason)),
      run.status === "pending" && fact("Waits for", h("a", { href: link("inbox") }, "your approval")),
      plan.length && fact("Plan", h("ul.steps", plan.map(step))),
      until && fact("Check", h("code", visible(until)), checked, check?.output && h("pre", check.output)),
      run.in && fact("Branch", branch ? h("code", branch) : "none", ` in ${run.in}`),
      summary && fact("It says", await render([summary])),
      commits.length && fact("History", h("ul.steps", commits.map(commit))),
    ),
    (cautions ?? []).map((caution) => h("p.warning", caution)),
    run.diff && patch(run.diff),
    git_status.length && h("pre", git_status.join("\n")),
    h("a", { href: fileLink(path) }, relative(path)),
  ];
}

export const workflowRuns = () =>
  rows((limit) => api.get(`runs?limit=${limit}`), runId, workflowRun, empty("No workflow has run."));

function workflowRun({ workflow, event, started, status: state, steps, error, output, path }) {
  const step = ({ name, status: ending, error: why, result }) => [
    h("li", h("span", name, why && [": ", advised(why)]), status(ending)),
    why && typeof result === "string" && result.trim() && !output.includes(result.trim()) && h("pre", result),
  ];
  const lastWords = error && output.trim().split("\n").pop();
  return {
    title: workflow,
    detail: [when(started), event, lastWords].filter(Boolean).join(" · "),
    state: status(state),
    body: () => [
      h("ul.steps", steps.map(step)),
      error && h("p.problem", advised(error)),
      output && h("pre", output),
      h("a", { href: fileLink(path) }, relative(path)),
    ],
  };
}
