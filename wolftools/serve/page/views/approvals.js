// The calls that wait for the owner, each shown exactly as it would run.
// A card keeps its place: a new one joins at the far end, and a settled one stays while the pointer is near.

import { advisedKeepingPaths } from "../lib/advice.js";
import * as api from "../lib/api.js";
import { toast } from "../lib/dialogs.js";
import { button, diff, h } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { takePulse } from "../lib/pulse.js";
import { link, relative } from "../lib/routes.js";
import { rest } from "../lib/steady.js";
import { STREAM } from "../lib/stream.js";

const LINGER_MILLISECONDS = 1500;
const NEW_FILE = /^--- \/dev\/null\n\+\+\+ (.*)\n/;
const CHOICES = {
  once: ["button.primary", "Approve once"],
  session: ["button", "For this session"],
  always: ["button", "Always"],
  deny: ["button.danger", "Deny"],
};

let lastEnding = Promise.resolve();

/** What came of an answer. One request waits at a time, since a browser has only six connections. */
function endingOf(id) {
  lastEnding = lastEnding.then(() => api.get(api.path`turns/approval-${id}`)).catch((error) => error);
  return lastEnding;
}

/** `moveFocus` is called when a card is answered, since its buttons are then of no more use. */
export function approvalList(shownSession, moveFocus) {
  const element = h("div.approvals");
  const cards = new Map();

  function add(approval) {
    const card = { element: draw(approval, shownSession, (choice) => answer(card, approval, choice)) };
    cards.set(approval.id, card);
    element.append(card.element);
    if (element.isConnected) for (const one of card.element.querySelectorAll("button")) rest(one);
  }

  function update(approvals) {
    for (const { id } of approvals) {
      const card = cards.get(id);
      if (card?.isGone && !card.answer && !card.isAnswering) remove(id, card); // Redo has brought it back.
    }
    approvals.filter(({ id }) => !cards.has(id)).forEach(add);
    for (const [id, card] of cards) {
      if (card.isGone || approvals.some((approval) => approval.id === id)) continue;
      card.isGone = true;
      if (!card.isAnswering) retire(id, card);
    }
  }

  function retire(id, card) {
    mark(card, card.answer ?? "Settled elsewhere");
    if (card.answer && cards.size === 1) remove(id, card);
    else removeLater(id, card);
  }

  function remove(id, card) {
    card.element.remove();
    if (cards.get(id) !== card) return; // It was replaced, so nothing moves now.
    cards.delete(id);
    for (const one of element.querySelectorAll("button")) rest(one);
  }

  function removeLater(id, card) {
    const isInUse = () =>
      !matchMedia("(pointer: coarse)").matches && element.matches(":hover") && element.querySelector(":enabled");
    setTimeout(() => (isInUse() ? removeLater(id, card) : remove(id, card)), LINGER_MILLISECONDS);
  }

  /** The card names an answer only once the daemon has taken it. */
  async function answer(card, { id, tool, session, preview }, choice) {
    mark(card, "Sending");
    moveFocus();
    card.isAnswering = true;
    try {
      const body = JSON.stringify({ choice });
      (await api.send("POST", api.path`approvals/${id}`, { headers: STREAM, body })).body.cancel();
      card.answer = choice === "deny" ? "Denied" : "Approved";
    } catch (error) {
      if (error.code !== "not_pending") throw error;
      card.isGone = true;
      return toast(`That ${tool} call was settled elsewhere first, so this answer changed nothing.`);
    } finally {
      card.isAnswering = false;
      if (card.isGone) retire(id, card);
      else mark(card, card.answer);
      takePulse();
    }
    const ending = await endingOf(id);
    if (ending instanceof Error && ending.status && (await reopen(id))) throw ending;
    if (session && session === shownSession) return; // The conversation shows how it ends.
    if (ending instanceof Error) throw ending;
    const [skill, outcome] = [newSkill(preview), ending.outcome ?? ending.tool_calls[0]?.outcome ?? ending.status];
    toast(skill && outcome === "success" ? `Added the skill ${skill}.` : `${tool}: ${outcome}.`);
  }

  /** A call that could not even be tried waits again. */
  async function reopen(id) {
    const approval = (await api.get("approvals")).find((each) => each.id === id);
    if (!approval) return false;
    cards.get(id)?.element.remove();
    add(approval);
    return true;
  }

  return { element, update };
}

function mark({ element }, ending) {
  element.classList.toggle("settled", Boolean(ending));
  element.querySelector(".ending").textContent = ending ?? "";
  for (const one of element.querySelectorAll("button")) one.disabled = Boolean(ending);
}

/** The name of the skill that the call would add, if that is what it does. */
function newSkill(preview) {
  const [, path = ""] = preview.match(NEW_FILE) ?? [];
  const [, skill] = relative(path).match(/^skills\/([^/]+)\/SKILL\.md$/) ?? [];
  return skill && path !== relative(path) ? visible(skill) : null;
}

/** A diff of one file names it once here. */
function exactly(preview) {
  const [heading, path] = preview.match(/^--- (.*)\n\+\+\+ \1\n/) ?? preview.match(NEW_FILE) ?? [];
  const label = NEW_FILE.test(preview) && "New file ";
  if (heading) return [h("p.path", label, h("code", path)), diff(preview.slice(heading.length))];
  return preview.startsWith("--- ") ? diff(preview) : h("pre", preview);
}

function draw({ tool, reason, rule, session, tainted, choices, preview, cwd, hosts }, shownSession, answer) {
  const isElsewhere = session && session !== shownSession;
  const saysWhere = preview.startsWith("--- ") || preview.startsWith(`# in ${cwd}\n`);
  const skill = newSkill(preview);
  const offered = skill ? { ...CHOICES, once: ["button.primary", "Add the skill"] } : CHOICES; // It is not for once.
  return h(
    "section.approval",
    { ariaLabel: `Approval for ${tool}` },
    h("h2", skill && "The new skill ", h("code", skill ?? tool), " needs your approval"),
    h("span.ending", { role: "status" }),
    h(
      "p.muted",
      advisedKeepingPaths(visible(reason)),
      isElsewhere && !saysWhere && [" · in ", h("code", visible(cwd))],
      isElsewhere && [" · from the session ", h("a", { href: link("chat", session) }, session)],
    ),
    tainted && h("p.problem", "This turn has read text from outside, which may have misled it."),
    exactly(visible(preview)),
    h(
      "div.actions",
      choices.map((choice) => button(...offered[choice], () => answer(choice))),
    ),
    rule && h("small", "A lasting answer adds the rule ", h("code", visible(rule))),
    hosts.length && h("small", "Always lets this project reach ", h("code", visible(hosts.join(", ")))),
  );
}
