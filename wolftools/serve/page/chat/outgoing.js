// A message stays here, in the browser, from the moment it is sent until the session holds it or the owner discards it.

import * as api from "../lib/api.js";
import { kept, keptFiles, randomId } from "../lib/kept.js";
import { STREAM } from "../lib/stream.js";
import { attachedTo, isFrom, said } from "./entries.js";

const store = kept("outgoing"); // By the id of the turn that each asks for.
const inHand = new Set(); // Those whose request has not been answered yet.

const all = () => store.names().map(store.get).filter(Boolean).sort((one, other) => one.time - other.time);

export const outgoingOf = (session) => all().filter((sent) => sent.session === session);

export const sessionsWithUnsent = () => all().map(({ session }) => session);

/** `after` is the last entry on show. */
export function keep(session, message, files, after) {
  const [id, names] = [`turn-${randomId()}`, files.map(({ name }) => name)];
  const sent = { id, session, message, attachments: files.length, names, after, time: Date.now() };
  store.set(sent.id, sent);
  inHand.add(sent.id);
  if (files.length) keptFiles.set(sent.id, files);
  return sent;
}

export function drop({ id, attachments }) {
  store.set(id, null);
  if (attachments) keptFiles.set(id, []);
}

export async function putBack(sent, files) {
  store.set(sent.id, sent);
  await keptFiles.set(sent.id, files);
}

export const filesOf = async ({ id, attachments }) => (attachments ? keptFiles.get(id) : []);

const fail = (sent, status, reason, code) =>
  store.get(sent.id) && store.set(sent.id, { ...sent, status, reason, code });

/** The stream of its turn; or null if it steered the running one, or did not get through. */
export async function deliver(sent, files, maySteer) {
  const { id, session, message } = sent;
  try {
    if (maySteer && (await api.post(api.path`sessions/${session}/steer`, { message })).steered) {
      drop(sent);
      return null;
    }
    const body = JSON.stringify({ session, message, attachments: await Promise.all(files.map(attachment)) });
    return await api.send("POST", "turns", { headers: { ...STREAM, "turn-id": id }, body });
  } catch (error) {
    fail(sent, "not sent", error.message);
    return null;
  } finally {
    inHand.delete(id);
  }
}

/** Those that the daemon must know of by now, if it ever will. Ask before loading what `account` takes. */
export const delivered = (session) => outgoingOf(session).filter(({ id }) => !inHand.has(id));

/** Drop each that the session now holds, and mark each that came to nothing. Returns the replies of slash commands. */
export async function account(messages, { entries, turns, busy }) {
  const replies = [];
  const isUnderWay = ({ id }) => turns.some((turn) => turn.id === id) || (busy && entries.at(-1)?.turn_id === id);
  for (const sent of messages.filter((one) => !isUnderWay(one))) {
    if (entries.some(({ turn_id }) => turn_id === sent.id) || (sent.status && wasRetried(sent, entries))) drop(sent);
    else if (!sent.status) {
      const reply = await api.get(api.path`turns/${sent.id}`).catch((error) => error);
      if ([0, 401].includes(reply.status)) throw reply;
      if (reply.command) replies.push(reply);
      if (reply.command || (await hasEnded(sent))) drop(sent);
      else if (reply.status === 404) fail(sent, "interrupted", "wolf-serve stopped before it could answer.");
      else if (reply instanceof Error) fail(sent, reply.status === 429 ? "limit" : "failed", reply.message, reply.code);
      else fail(sent, reply.status, reply.reason, reply.code);
    }
  }
  return replies;
}

/** As by /retry, here or anywhere else. */
function wasRetried({ message, attachments, after }, entries) {
  const index = entries.findIndex(({ id }) => id === after);
  const isSame = (entry) => isFrom("user", entry) && said(entry) === message && attachedTo(entry).length === attachments;
  const hasStayed = (entry) => entries.some(({ kind, turn_id }) => kind === "turn_end" && turn_id === entry.turn_id);
  return (index >= 0 || after === null) && entries.slice(index + 1).some((entry) => isSame(entry) && hasStayed(entry));
}

/** On a branch, or further back than the page shows. */
async function hasEnded({ id, session }) {
  const entries = await api.get(api.path`sessions/${session}?all=1&limit=1000`);
  return entries.some(({ kind, turn_id }) => kind === "turn_end" && turn_id === id);
}

function attachment(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",")[1] ?? "" });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
