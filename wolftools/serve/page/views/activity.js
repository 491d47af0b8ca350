// Activity: what is coming, what ran, what is open, what changed in memory, and what it cost.

import { costChart } from "../activity/cost.js";
import { askWhatToForget } from "../activity/forget.js";
import { memoryChanges, openItems } from "../activity/memory.js";
import { heartbeats, jobs, workflowRuns } from "../activity/runs.js";
import { advised } from "../lib/advice.js";
import { button, fill, h } from "../lib/dom.js";
import { follow } from "../lib/follow.js";

export async function activityView(route, signal) {
  const forget = button("button.quiet", "Forget a fact…", () => askWhatToForget());
  const [cost, ran, flows, items, coming, memory] = await Promise.all([
    card(signal, "Cost by day", costChart),
    card(signal, "Jobs", jobs),
    card(signal, "Workflow runs", workflowRuns),
    card(signal, "Open items", openItems),
    card(signal, "Coming heartbeats", heartbeats),
    card(signal, "Memory changes", memoryChanges, forget),
  ]);
  return h("div.scroller", h("div.activity", cost, h("div", ran, coming, flows), h("div", items, memory)));
}

/** `start` gives the content's `element`, and its `refresh`. One card's failure leaves the others standing. */
async function card(signal, title, start, control) {
  const problem = h("p.problem");
  const element = h("section.card", { ariaLabel: title }, h("header", h("h2", title), control), problem);
  let content;

  async function update() {
    try {
      if (content) await content.refresh();
      else element.append((content = await start()).element);
      fill(problem);
    } catch (error) {
      fill(problem, advised(error.message));
    }
  }

  await update();
  follow(signal, update);
  return element;
}
