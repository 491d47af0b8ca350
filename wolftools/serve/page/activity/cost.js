// A bar for each of the last days: money, or tokens where no price is known.

import * as api from "../lib/api.js";
import { empty, h } from "../lib/dom.js";
import { redrawing } from "../lib/follow.js";
import { count, money, plural } from "../lib/format.js";
import { workspace } from "../lib/routes.js";

const DAYS = 30;
const DAY_MILLISECONDS = 86_400_000;

const label = (day) => new Date(day).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });

export async function costChart() {
  const element = h("div");
  const show = redrawing(element, chart);
  const refresh = async () => show(await lastDays());
  await refresh();
  return { element, refresh };
}

async function lastDays() {
  const today = Date.parse(workspace.time.slice(0, 10)); // The agent's day, which may not be the browser's.
  const days = Array.from({ length: DAYS }, (_, index) =>
    new Date(today - (DAYS - 1 - index) * DAY_MILLISECONDS).toISOString().slice(0, 10),
  );
  return { days, rows: await api.get(`usage?since=${days[0]}&until=${days.at(-1)}`) };
}

function chart({ days, rows }) {
  if (!rows.length) return empty(`No model was called in the last ${DAYS} days.`);

  const isPriced = rows.some((row) => row.known_cost > 0);
  const tokens = (row) => (row ? row.input + row.output : 0);
  const amount = (row) => (isPriced ? (row?.known_cost ?? 0) : tokens(row));
  const on = (day) => rows.find((row) => row.day === day);
  const most = Math.max(...rows.map(amount));
  const sum = (field) => rows.reduce((total, row) => total + row[field], 0);
  const whole = Object.fromEntries(
    ["known_cost", "unpriced_calls", "calls", "input", "cached"].map((field) => [field, sum(field)]),
  );
  const figure = (value, caption) => h("div", h("b", value), h("small", caption));
  const reading = h("small", { role: "status" }, `Highest: ${isPriced ? money(most) : plural(most, "token")}`);

  function bar(day) {
    const title = `${label(day)}: ${cost(on(day))}, ${plural(tokens(on(day)), "token")}`;
    const read = () => (reading.textContent = title);
    const style = { height: `${(100 * amount(on(day))) / (most || 1)}%` };
    return h(
      "li",
      { title, onpointerenter: read, onclick: read },
      h(isPriced && on(day)?.unpriced_calls ? "i.unknown" : "i", { style }),
    );
  }

  const line = (row) =>
    h(
      "tr",
      h("th", label(row.day)),
      [count(row.calls), count(tokens(row)), cost(row)].map((cell) => h("td", cell)),
    );
  return [
    h(
      "div.figures",
      figure(cost(on(days.at(-1))), "today"),
      figure(cost(whole), `in ${DAYS} days`),
      figure(
        count(whole.calls),
        whole.unpriced_calls ? `calls, ${count(whole.unpriced_calls)} with no price` : "calls",
      ),
      figure(`${Math.round((100 * whole.cached) / (whole.input || 1))}%`, "of input cached"),
    ),
    reading,
    h("ol.chart", { ariaHidden: "true" }, days.map(bar)),
    h(
      "div.axis",
      [days[0], days[DAYS / 2], days.at(-1)].map((day) => h("small", label(day))),
    ),
    h(
      "details.amounts",
      h("summary", "Each day"),
      h(
        "table",
        h(
          "tr",
          ["Day", "Calls", "Tokens", "Cost"].map((name) => h("th", name)),
        ),
        rows.toReversed().map(line),
      ),
    ),
  ];
}

function cost(row) {
  if (!row?.unpriced_calls) return money(row?.known_cost ?? 0);
  return row.known_cost ? `${money(row.known_cost)} + unknown` : "unknown";
}
