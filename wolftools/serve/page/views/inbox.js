// Inbox: the approvals and the messages that wait. A message counts as read once it has been on the screen.

import { advised, adviseIn } from "../lib/advice.js";
import * as api from "../lib/api.js";
import { empty, fill, h } from "../lib/dom.js";
import { follow, redrawing } from "../lib/follow.js";
import { when } from "../lib/format.js";
import { renderWithOthers } from "../lib/markdown.js";
import { MOST_LISTED, pagedList } from "../lib/paged.js";
import { patch } from "../lib/patch.js";
import { onPulse } from "../lib/pulse.js";
import { fileLink } from "../lib/routes.js";
import { status } from "../lib/status.js";
import { approvalList } from "./approvals.js";

const READING_MILLISECONDS = 1000;
const NO_CHANNEL = "no channel is set up"; // No failure, for an owner who reads everything here.

export async function inboxView(route, signal) {
  const title = h("h1", { tabIndex: -1 }, "Inbox");
  const approvals = approvalList(null, () => title.focus({ preventScroll: true }));
  const [unread, nothing] = [h("div"), empty("Nothing waits for you. Reminders, results and failures arrive here.")];
  const arrived = new Map(); // What was unread during this visit keeps its place at the top.
  const readHere = new Set();
  const noticeReading = readingNoticer(signal, readHere);
  const earlierTitle = h("h2", "Read earlier");
  let [counted, read] = [null, []];

  async function loadEarlier(limit) {
    read = await api.get(`inbox/read?limit=${Math.min(limit + arrived.size, MOST_LISTED)}`);
    return read.filter(({ id }) => !arrived.has(id));
  }

  async function update() {
    const records = await api.get("inbox");
    const messages = records.filter(({ type }) => type === "message");
    approvals.update(records.filter(({ type }) => type === "approval"));
    for (const record of messages.filter(({ id }) => !arrived.has(id))) {
      arrived.set(record.id, message(record));
      unread.append(noticeReading(arrived.get(record.id).element, record.id));
    }
    await earlier.refresh();
    const byId = new Map([...read, ...messages].map((record) => [record.id, record]));
    for (const [id, card] of arrived) {
      const now = byId.get(id);
      card.update(now && readHere.has(id) ? { ...now, status: "waiting" } : now);
    }
    earlierTitle.hidden = earlier.isEmpty();
    nothing.hidden = Boolean(records.length || arrived.size);
  }

  const earlier = await pagedList(10, loadEarlier, ({ id }) => id, message);
  await update();
  follow(signal, update);
  onPulse(async ({ messages, stamp }) => {
    if (counted === `${messages} ${stamp}`) return;
    await update();
    counted = `${messages} ${stamp}`;
  }, signal);
  return h("div.scroller.inbox",
    h("div.column", title, nothing, approvals.element, unread, earlierTitle, earlier.element),
  );
}

/** `update` takes its record as it is now, or nothing once it has left the outbox. */
function message(record) {
  const { time, task, text, verbatim } = record;
  const [mark, body, ending] = [status("new"), h("div", h(verbatim ? "pre" : "p.plain", text)), h("div")];
  const showEnding = redrawing(ending, ({ files = [], to = "", error, isGone }) => [
    files.map((path) => h("p", h("a.attachment", { href: fileLink(path) }, path.split("/").pop()))),
    to.includes(":") && h("p", h("small", `Not yet sent to ${to}`)),
    error && !error.startsWith(NO_CHANNEL) && h("small", "It could not be sent: ", advised(error)),
    isGone && h("small", "It has left the inbox: it was sent, or discarded."),
  ]);

  function update(now) {
    mark.hidden = !now || now.status === "read";
    showEnding(now ?? { isGone: true });
  }

  async function drawMarkdown() {
    fill(body, adviseIn(await renderWithOthers(text)));
    for (const code of body.querySelectorAll(".language-diff")) {
      code.parentElement.replaceWith(...patch(code.textContent.replace(/\n+$/, "")));
    }
  }

  if (!verbatim) drawMarkdown();
  update(record);
  const heading = h("div", task && h("b", task), h("small", time && when(time)));
  return { element: h("article.card.message", h("header", heading, mark), body, ending), update };
}

function readingNoticer(signal, readHere) {
  const [ids, inView] = [new Map(), new Map()];
  const observer = new IntersectionObserver((seen) => {
    for (const { target, isIntersecting } of seen) {
      if (isIntersecting) inView.set(target, performance.now());
      else inView.delete(target);
    }
  }, { rootMargin: "0px 0px -64px" }); // Its top edge alone does not count.
  signal.addEventListener("abort", () => observer.disconnect());
  onPulse(async () => { // There is no pulse while the page is hidden.
    const read = [...inView.keys()].filter((element) => performance.now() - inView.get(element) > READING_MILLISECONDS);
    if (!read.length) return;
    const marked = await api.post("inbox/read", { ids: read.map((element) => ids.get(element)) });
    for (const id of marked.read) readHere.add(id);
    for (const element of read) {
      observer.unobserve(element);
      inView.delete(element);
    }
  }, signal);
  return (element, id) => {
    ids.set(element, id);
    observer.observe(element);
    return element;
  };
}
