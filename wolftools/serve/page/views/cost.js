// A bar for each of the last days: money, or tokens where no price is known.

import * as api from "../lib/api.js";
import { empty, h } from "../lib/dom.js";
import { count, money, plural } from "../lib/format.js";
import { workspace } from "../lib/routes.js";

const DAYS = 30;
const DAY_MILLISECONDS = 86_400_000;

const label = (day) => new Date(day).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });

export async function costChart() {
  const today = Date.parse(workspace.time.slice(0, 10)); // The agent's day, which may not be the browser's.
  const days = Array.from({ length: DAYS }, (_, index) =>
    new Date(today - (DAYS - 1 - index) * DAY_MILLISECONDS).toISOString().slice(0, 10),
  );
  const rows = await api.get(`usage?since=${days[0]}&until=${days.at(-1)}`);
  if (!rows.length) return empty(`No model was called in the last ${DAYS} days.`);

  const sum = (field) => rows.reduce((total, row) => total + row[field], 0);
  const unpriced = sum("unpriced_calls");
  const isPriced = sum("known_cost") > 0;
  const amount = (row) => (!row ? 0 : isPriced ? row.known_cost : row.input + row.output);
  const shown = isPriced ? money : (tokens) => plural(tokens, "token");
  const amounts = days.map((day) => amount(rows.find((row) => row.day === day)));
  const most = Math.max(...amounts);
  const figure = (value, caption) => h("div", h("b", value), h("small", caption));
  const bar = (day, index) => {
    const title = `${label(day)}: ${shown(amounts[index])}`;
    return h("li", { title, ariaLabel: title }, h("i", { style: { height: `${(100 * amounts[index]) / most}%` } }));
  };
  return [
    h("div.figures",
      figure(shown(amounts.at(-1)), "today"),
      figure(shown(amounts.reduce((total, value) => total + value)), `in ${DAYS} days`),
      figure(count(sum("calls")), unpriced ? `calls, ${count(unpriced)} with no price` : "calls"),
      figure(`${Math.round((100 * sum("cached")) / (sum("input") || 1))}%`, "of input cached"),
    ),
    h("small", shown(most)),
    h("ol.chart", days.map(bar)),
    h("div.axis", [days[0], days[DAYS / 2], days.at(-1)].map((day) => h("small", label(day)))),
  ];
}
