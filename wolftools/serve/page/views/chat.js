// Chat: the sessions, one conversation, the calls that await approval, and the box to write in.

import { composer } from "../chat/composer.js";
import { Conversation } from "../chat/conversation.js";
import { progress } from "../chat/progress.js";
import { deleteSession, renameSession, sessionList, titleOf, undoLastTurn } from "../chat/sessions.js";
import * as api from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { onPulse } from "../lib/pulse.js";
import { link } from "../lib/routes.js";
import { approvalList } from "./approvals.js";

const LAST_SESSION = "wolftools.session";

export async function chatView(route, signal) {
  const session = route.name || sessionStorage.getItem(LAST_SESSION) || "main";
  sessionStorage.setItem(LAST_SESSION, session);
  if (!route.name && !signal.aborted) history.replaceState(null, "", link("chat", session));
  const [commands, macros] = await Promise.all(["commands", "macros"].map(api.get));
  const [sessions, title, folder] = [sessionList(session, signal), h("h1"), h("small.works-in")];
  const showBusy = () => box.setBusy(conversation.state.busy, work.hasJobs());
  const work = progress(session, showBusy);
  const box = composer(session, [...commands, ...macros], {
    send: (message, files) => conversation.send(message, files),
    stop: () => api.post(api.path`sessions/${session}/stop`),
  });
  const approvals = approvalList(session, box.focus);
  const elsewhere = h("p.notice");
  const ofLog = [
    button("button.quiet", ["Undo", h("span.wide-only", " last turn")], (pressed) =>
      undoLastTurn(conversation, pressed),
    ),
    button("button.quiet", "Rename", () => renameSession(conversation, title.textContent)),
  ];
  const remove = button("button.quiet", "Delete", () => deleteSession(conversation, box, title.textContent));
  const conversation = new Conversation(session, commands, signal, {
    takeBack: box.insert,
    onDraw(state) {
      title.textContent = titleOf(state.summary ?? { session });
      const short = state.folder.startsWith(`${state.home}/`) ? state.folder.replace(state.home, "~") : state.folder;
      fill(folder, h("bdi", { title: `Its tools work in ${state.folder}` }, short));
      for (const action of ofLog) action.disabled = !state.summary;
      sessions.update(state.summary);
      approvals.update(state.approvals);
      const others = state.other_approvals;
      fill(elsewhere, others && h("a", { href: link("inbox") }, `${plural(others, "other approval")} in the inbox`));
      work.showPlan(state.plan);
      work.loadJobs();
      showBusy();
    },
  });
  conversation.column.append(elsewhere, approvals.element); // Last, where nothing that arrives can move a card.
  await Promise.all([conversation.refresh(), sessions.load()]);
  onPulse((pulse) => {
    conversation.check(pulse);
    if (conversation.state.busy || work.hasJobs()) work.loadJobs();
  }, signal);

  const showSessions = button("button.quiet.phone-only", "Sessions", () => element.classList.toggle("listing"));
  const element = h(
    "div.split.chat",
    sessions.element,
    h(
      "section.conversation",
      h("header.bar", h("div.heading", title, folder), showSessions, ofLog, remove),
      conversation.element,
      work.element,
      box.element,
    ),
  );
  return element;
}
