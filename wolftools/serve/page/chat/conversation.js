// One conversation, kept in step with its log, whichever process writes that.

import { advised } from "../lib/advice.js";
import * as api from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { button, empty, fill, h, reconcile } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { MOST_LISTED } from "../lib/paged.js";
import { link } from "../lib/routes.js";
import { status } from "../lib/status.js";
import { followingEnd, keepingSelection } from "../lib/steady.js";
import { STREAM, turnRecords } from "../lib/stream.js";
import { isFrom, said } from "./entries.js";
import { liveText } from "./live.js";
import * as outgoing from "./outgoing.js";
import { bubble, renderReplies, transcriptRows, warningRow } from "./transcript.js";

const ENTRIES_AT_FIRST = 200;

const fingerprint = ({ stamp, busy, steers }) => JSON.stringify([stamp, busy, steers]);

export class Conversation {
  /** `onDraw(state)` hears of each drawing, and `takeBack(text, files)` returns a message to the box. */
  constructor(session, commands, signal, { onDraw, takeBack }) {
    Object.assign(this, { session, commands, signal, onDraw, takeBack, limit: ENTRIES_AT_FIRST, rendered: new Map() });
    this.path = api.path`sessions/${session}`;
    [this.history, this.unrecorded, this.report] = [h("div"), h("div"), h("div", { ariaLive: "polite" })];
    [this.live, this.working] = [liveText(), h("p.working", "Working")];
    this.column = h("div.column", this.history, this.live.element, this.unrecorded, this.working, this.report);
    this.element = h("div.scroller", { tabIndex: 0, ariaLabel: "Conversation" }, this.column);
    this.toEnd = followingEnd(this.element, this.column);
    this.loaded = Promise.resolve();
  }

  /** Load after the load that is under way. Calls that come meanwhile share that one. */
  refresh() {
    this.next ??= this.loaded
      .catch(() => {})
      .then(() => {
        [this.loaded, this.next] = [this.load(), null];
        return this.loaded;
      });
    return this.next;
  }

  /** For what the owner did not ask for. The pulse says if the daemon is away, and tries again. */
  catchUp() {
    this.seen = null;
    return this.signal.aborted || this.refresh().catch((error) => error.status && Promise.reject(error));
  }

  check(pulse) {
    if (pulse.session === this.session && fingerprint(pulse) !== this.seen) this.catchUp();
  }

  async load() {
    const [delivered, handOver] = [outgoing.delivered(this.session), this.live.handOver()];
    const pulse = await api.get(api.path`pulse?session=${this.session}`); // First, so that no later change is missed.
    const state = await api.get(api.path`conversations/${this.session}?limit=${this.limit}`);
    const replies = await renderReplies(state.entries, this.rendered);
    if (this.signal.aborted) return;
    for (const reply of await outgoing.account(delivered, state)) this.showCommand(reply);
    [this.state, this.seen] = [state, fingerprint(pulse)];
    keepingSelection(() => {
      for (const [id, element] of handOver(replies)) this.rendered.set(id, element);
      this.draw();
    });
    const [running] = state.turns;
    if (running && !this.isFollowing && running.id !== this.followed) {
      this.follow(api.send("GET", api.path`turns/${running.id}`, { headers: STREAM }).catch(() => null));
    }
  }

  /** The last entry on show, by which an action names the state that it is meant for. */
  get leaf() {
    return this.state.entries.at(-1)?.id ?? null;
  }

  draw() {
    const { entries, turns, steers, busy, warnings } = this.state;
    const isUnrecorded = ({ id }) => !entries.some(({ turn_id }) => turn_id === id);
    const own = outgoing.outgoingOf(this.session);
    const unrecorded = own.filter(isUnrecorded);
    const others = turns.filter((turn) => turn.message && isUnrecorded(turn) && !own.some(({ id }) => id === turn.id));
    const justRead = isFrom("user", entries.at(-1)) && said(entries.at(-1));
    const waiting = (text, names) => bubble(text, names, "div.said.unread");
    const top = !entries.length && !unrecorded.length ? "empty" : entries.length === this.limit && this.limit;
    reconcile(this.history, [
      ...(top ? [["top", top, () => this.top()]] : []),
      ...transcriptRows(
        this.state,
        this.rendered,
        () => this.carryOn(),
        () => this.refresh(),
      ),
    ]);
    reconcile(this.unrecorded, [
      ...steers.filter((text) => text !== justRead).map((text, index) => [index, text, () => waiting(text)]),
      ...others.map(({ id, message }) => [id, false, () => waiting(message)]),
      ...unrecorded.map((sent) => {
        const hasFailed = Boolean(sent.status) && !turns.some(({ id }) => id === sent.id);
        return [sent.id, hasFailed, () => (hasFailed ? this.failed(sent) : waiting(sent.message, sent.names))];
      }),
      ...[...new Set([...others, ...unrecorded].flatMap(({ id }) => warnings[id] ?? []))].map(warningRow),
    ]);
    this.working.hidden = !busy && unrecorded.every((sent) => sent.status);
    this.onDraw(this.state);
  }

  top() {
    if (!this.state.entries.length)
      return empty("Nothing here yet. What you say is remembered, in files that you can read.");
    if (this.limit === MOST_LISTED) return empty("For earlier messages, run ", h("code", "wolf-session show"), ".");
    return button("button.quiet", "Show earlier messages", async () => {
      const fromEnd = this.element.scrollHeight - this.element.scrollTop;
      this.limit = Math.min(this.limit * 4, MOST_LISTED);
      await this.refresh();
      this.element.scrollTop = this.element.scrollHeight - fromEnd;
    });
  }

  /** Gives a message that failed, and its files, to `use`. */
  async move(sent, use) {
    const files = await outgoing.filesOf(sent);
    outgoing.drop(sent);
    use(sent.message, files);
    this.draw();
  }

  failed(sent) {
    const moveTo = (use) => () => this.move(sent, use);
    const discard = async () =>
      (await confirm("Discard this message?", clip(sent.message, 200), "Discard")) && moveTo(() => {})();
    return h(
      "div.unsent",
      bubble(sent.message, sent.names),
      h("p.trouble", { role: "alert" }, status(sent.status, sent.code), advised(sent.reason)),
      h(
        "div.actions",
        button("button.quiet", "Discard", discard),
        button("button.quiet", "Edit", moveTo(this.takeBack)),
        button("button", "Send again", moveTo(this.send.bind(this))),
      ),
    );
  }

  async carryOn() {
    const body = JSON.stringify({ session: this.session, message: this.state.carry_on, leaf: this.leaf });
    const stream = await api.send("POST", "turns", { headers: STREAM, body }).finally(() => this.catchUp());
    stream.body.cancel();
    this.toEnd();
  }

  async send(message, files) {
    const typed = message.split(/\s/)[0].toLowerCase();
    const latest = outgoing.outgoingOf(this.session).at(-1);
    if (message.trim().toLowerCase() === "/retry" && !files.length && latest?.status && latest.after === this.leaf) {
      return this.move(latest, this.send.bind(this)); // It may be in no log, and here it has its files whole.
    }
    const sent = outgoing.keep(this.session, message, files, this.leaf);
    const isCommand = this.commands.some(({ name }) => `/${name}` === typed);
    const maySteer = this.state.busy && !isCommand && !files.length;
    fill(this.report);
    this.draw();
    this.toEnd();
    const stream = await outgoing.deliver(sent, files, maySteer);
    if (stream && !this.isFollowing) return this.follow(stream);
    stream?.body.cancel(); // It waits behind the running turn, and is followed when that ends.
    await this.catchUp();
    this.draw();
  }

  async follow(stream) {
    this.isFollowing = true;
    const response = await stream;
    let id;
    for await (const record of response ? turnRecords(response, this.signal) : []) {
      if (record.type === "turn") id = record.id;
      else if (record.type !== "event") this.followed = id;
      if (this.live.add(record)) this.catchUp();
    }
    this.live.end();
    [this.isFollowing, this.seen] = [false, null];
    if (response) this.catchUp();
  }

  /** What a slash command says is in no file, so it stays in view until the next message. */
  showCommand({ text, session }) {
    fill(this.report, h("pre.report", advised(text)));
    if (session !== this.session) location.hash = link("chat", session);
  }
}
