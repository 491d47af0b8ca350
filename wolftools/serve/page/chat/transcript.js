// A conversation's recorded entries, as rows for `reconcile`.

import { advised } from "../lib/advice.js";
import { button, h } from "../lib/dom.js";
import { money, plural, visible, when } from "../lib/format.js";
import { render } from "../lib/markdown.js";
import { link, relative } from "../lib/routes.js";
import { status } from "../lib/status.js";
import { changesRow } from "./changes.js";
import { attachedTo, blocks, callsOf, isFrom, isUnfinished, said } from "./entries.js";

const UNREAD = /^<attachment .*\n\[not read: ([^]*)\]\n<\/attachment>$/; // What stands for a file without text.

const isReply = (entry) => isFrom("assistant", entry) && !entry.approval && said(entry);

/** The replies that `rendered` lacks, each with its markdown. */
export async function renderReplies(entries, rendered) {
  const replies = entries.filter((entry) => isReply(entry) && !rendered.has(entry.id));
  const elements = replies.length ? await render(replies.map(said)) : [];
  return replies.map((entry, index) => [entry, elements[index]]);
}

/** A turn that went wrong is carried on, and never sent again: the log has its calls, steers and attachments. */
export function transcriptRows(state, rendered, carryOn, refresh) {
  const { entries, busy, checkpoints, warnings } = state;
  const last = entries.at(-1);

  function endRow(end, isLast) {
    const mayGoOn = isLast && !busy && !["ok", "pending"].includes(end.status) && !end.pending?.some(isWaiting);
    return [`end ${end.id}`, mayGoOn, () => turnEnd(end, mayGoOn && button("button", "Carry on", carryOn))];
  }

  const isWaiting = (approval) => state.approvals.some(({ id }) => id === approval);

  function entryRows(entry) {
    const row = (make) => [[entry.id, null, make]];
    if (entry.kind === "compaction")
      return row(() => h("details.notice", h("summary", "Summarised to make room"), entry.summary));
    if (entry.kind !== "message" || isFrom("tool", entry)) return [];
    if (entry.approval) return row(() => answerNotice(entry.approval));
    if (entry.results) return row(() => wakingNotice(entry.results));
    if (isFrom("user", entry)) return row(() => userMessage(entry));
    const calls = callsOf(entry).map((call, index) => {
      const ending = entry.endings[index];
      return [`${entry.id} ${index}`, JSON.stringify(ending), () => toolCall(call, ending)];
    });
    return [...(said(entry) ? row(() => rendered.get(entry.id)) : []), ...calls];
  }

  /** How the turn of this last entry ended, if it has. */
  function endOf(entry) {
    const { id, turn_id, timestamp, approval } = entry;
    if (entry.kind === "turn_end") return entry;
    if (approval?.failure) return { id, turn_id, timestamp, ...approval.failure };
    const brokeOff = isFrom("assistant", entry) && approval?.answer;
    if (!brokeOff && (entry !== last || busy || !isUnfinished(entries))) return null;
    return { id, turn_id, timestamp, status: "interrupted", reason: "the turn ended before it could answer" };
  }

  // A warning that every turn repeats is shown once, with the latest.
  const byTurn = new Map(Object.entries(warnings).map(([turn, texts]) => [turnOf(turn), texts]));
  const lastOfTurn = new Map(entries.map((entry) => [turnOf(entry.turn_id), entry]));
  const warned = new Map();
  for (const turn of lastOfTurn.keys()) for (const text of byTurn.get(turn) ?? []) warned.set(text, turn);

  function closingRows(turn, entry) {
    const end = endOf(entry);
    const own = [...warned].filter(([, at]) => at === turn);
    return [
      changesRow(turn, checkpoints, refresh),
      ...own.map(([text]) => warningRow(text)),
      end && endRow(end, entry === last),
    ];
  }

  const rows = entries.flatMap((entry) => {
    const turn = turnOf(entry.turn_id);
    if (lastOfTurn.get(turn) === entry) return [...entryRows(entry), ...closingRows(turn, entry)];
    return entry.kind === "turn_end" ? [endRow(entry, false)] : entryRows(entry);
  });
  return rows.filter(Boolean);
}

export const warningRow = (text) => [`warning ${text}`, null, () => h("p.notice.warning", advised(text))];

/** What follows an approval has one id in the daemon, and in the log that of a turn or of a notice. */
const turnOf = (id) => id?.replace(/^(notice-)?approval-/, "turn-approval-");

function answerNotice({ answer, tool, outcome }) {
  const ending = { interrupted: " It broke off, and may be partly done.", not_run: " It did not run." }[outcome] ?? "";
  return h("p.notice", answer ? `You ${answer} ${tool}.${ending}` : `Nobody answered for ${tool}, so it never ran.`);
}

function wakingNotice(results) {
  if (!results.length) return h("p.notice", "Taken up again after a shutdown.");
  return h("details.notice", h("summary", "Work in the background has ended"), results.map((text) => h("pre", text)));
}

export const bubble = (text, names = [], selector = "div.said") =>
  h(selector, text, names.length && h("small", names.join(", ")));

function userMessage(entry) {
  const attached = blocks(entry).filter((block) => block.part === "attachment");
  const unread = attached.map((block) => block.text.match(UNREAD)).map((note) => note && h("p.notice", note[1]));
  return h("div", bubble(said(entry), attachedTo(entry)), unread);
}

function toolCall({ name, arguments: given }, { outcome, output, answer }) {
  const steps = Array.isArray(given.steps) ? plural(given.steps.length, "step") : "";
  const gist = Object.values(given).find((value) => typeof value === "string") ?? steps;
  return h(
    "details.call",
    h(
      "summary",
      h("b", name),
      h("code", visible(relative(gist).slice(0, 200))),
      answer === "approved" && status(answer),
      status(outcome.replace("_", " ")),
    ),
    h("pre", JSON.stringify(given, null, 2)),
    output && h("pre", output),
  );
}

function turnEnd({ turn_id, timestamp, usage, snapshot, status: ending, reason, code }, again) {
  const facts = [
    when(timestamp),
    usage && plural(usage.input + usage.output, "token"),
    usage?.cost > 0 && money(usage.cost),
  ];
  return h(
    "div.turn-end",
    !["ok", "pending"].includes(ending) && [
      h("p.trouble", status(ending, code), advised(reason)),
      again && h("div.actions", again),
    ],
    facts.filter(Boolean).join(" · "),
    snapshot && [" · ", h("a", { href: link("snapshots", turn_id) }, "Snapshot")],
  );
}
