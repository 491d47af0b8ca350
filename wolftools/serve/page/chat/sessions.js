// The list of sessions, and what can be done to one as a whole.

import * as api from "../lib/api.js";
import { confirm, prompt, toast } from "../lib/dialogs.js";
import { button, h, listLink, reconcile } from "../lib/dom.js";
import { follow } from "../lib/follow.js";
import { clip, when } from "../lib/format.js";
import { go, link } from "../lib/routes.js";
import { rest } from "../lib/steady.js";
import { addToDraft, sessionsWithDrafts } from "./composer.js";
import { said } from "./entries.js";
import * as outgoing from "./outgoing.js";

const AFTER_UNDO_MILLISECONDS = 2000;
const MADE_UP_NAME = /^\d{8}-\d{6}-\w{4}$/;

const latestFirst = (one, other) => Date.parse(other.updated) - Date.parse(one.updated);

export const titleOf = ({ session, title }) => title || (MADE_UP_NAME.test(session) ? "New session" : session);

/** Listing every session is slow, so a turn does not wait for it: `update` takes the current one's summary. */
export function sessionList(current, signal) {
  const entries = h("div.entries");
  const start = async () => go(link("chat", (await api.post("sessions")).session));
  let [sessions, own, loadedAt] = [[], null, null];

  async function load() {
    sessions = await api.get("sessions");
    update(own);
  }

  function update(summary) {
    own = summary;
    const others = sessions.filter(({ session }) => session !== current && !session.startsWith("job:"));
    const listed = [own, ...others].filter(Boolean).sort(latestFirst);
    const [unsent, drafted] = [outgoing.sessionsWithUnsent(), sessionsWithDrafts()];
    for (const session of ["main", ...unsent, ...drafted, current]) {
      if (!listed.some((other) => other.session === session)) listed.unshift({ session });
    }
    reconcile(
      entries,
      listed.map((record) => {
        const { session, updated, busy, last_message } = record;
        const facts = [updated && when(updated), updated && !MADE_UP_NAME.test(session) && session, busy && "working"];
        if (session !== current && [...unsent, ...drafted].includes(session)) facts.unshift("Draft");
        const [title, detail] = [
          titleOf(record),
          [...facts, last_message !== record.title && last_message].filter(Boolean).join(" · "),
        ];
        return [session, title + detail, () => listLink(link("chat", session), session === current, title, detail)];
      }),
    );
  }

  follow(signal, async ({ stamp }) => {
    if (stamp !== loadedAt || sessions.some(({ busy }) => busy)) await load(); // A killed turn changes no stamp.
    loadedAt = stamp;
  });
  const element = h("aside", { ariaLabel: "Sessions" }, button("button", "New session", start), entries);
  return { element, load, update };
}

export async function undoLastTurn(conversation, pressed) {
  const { path, state } = conversation;
  const last = state.entries.at(-1);
  if (!last) return toast("There is no turn to undo.");
  const opening = state.entries.find((entry) => entry.turn_id === last.turn_id && entry.kind === "message");
  await api.post(`${path}/undo`, { leaf: last.id }).finally(() => conversation.catchUp());
  rest(pressed, AFTER_UNDO_MILLISECONDS);
  const leaf = async () => (await api.get(`${path}?limit=1`))[0]?.id;
  const leftAt = await leaf();

  async function redo() {
    const warning =
      "The conversation has gone on since. What came later would be left on a branch; /branch lists them.";
    const now = await leaf();
    if (now !== leftAt && !(await confirm("Bring that turn back?", warning, "Bring it back"))) return false;
    await api.post(`${path}/branch`, { target: last.id, leaf: now ?? null });
    await conversation.refresh();
  }

  const what = !opening || opening.approval || opening.results ? "the last turn" : `“${clip(said(opening))}”`;
  toast(`Took back ${what}. What its tools did stays done.`, "Redo", redo);
  await conversation.refresh();
}

/** Only the title changes, so that scripts and schedules that name the session still find it. */
export function renameSession(conversation, shown) {
  const retitle = (title) => api.post(`${conversation.path}/rename`, { title }).then(() => conversation.refresh());
  const before = conversation.state.summary.tags.title ?? "";
  return prompt("Title of this session", shown, "Rename", async (title) => {
    await retitle(title);
    toast(`Renamed to “${clip(title)}”.`, "Undo", () => retitle(before));
  });
}

/** What this tab has not sent goes with it, and comes back with it. */
export async function deleteSession(conversation, box, title) {
  const { session, path, leaf, state } = conversation;
  const [unsent, hasLog] = [outgoing.outgoingOf(session), Boolean(state.summary)];
  const detail = [
    hasLog && "wolf-session restore brings it back within 30 days. What memory holds of it stays. ",
    (unsent.length || sessionsWithDrafts().includes(session)) && "What you have not sent in it goes too.",
  ];
  if (!(await confirm(`Delete “${clip(title)}”?`, detail, "Delete"))) return;
  if (hasLog) await api.send("DELETE", path, { body: JSON.stringify({ leaf }) });
  const messages = await Promise.all(unsent.map(async (sent) => [sent, await outgoing.filesOf(sent)]));
  const draft = box.take();
  unsent.forEach(outgoing.drop);
  toast(`Deleted “${clip(title)}”.`, "Undo", async () => {
    if (hasLog) await api.post(`${path}/restore`);
    await Promise.all([...messages.map((kept) => outgoing.putBack(...kept)), addToDraft(session, ...draft)]);
    go(link("chat", session));
  });
  go(link("chat", "main"));
}
