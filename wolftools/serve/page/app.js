// The frame around the views: it shows the one that the address names.

import { advised } from "./lib/advice.js";
import * as api from "./lib/api.js";
import { toast } from "./lib/dialogs.js";
import { h, hasKeyboard } from "./lib/dom.js";
import { follow } from "./lib/follow.js";
import { findClosedTabs } from "./lib/kept.js";
import { onPulse, takePulse } from "./lib/pulse.js";
import { currentRoute, workspace } from "./lib/routes.js";
import { activityView } from "./views/activity.js";
import { chatView } from "./views/chat.js";
import { filesView } from "./views/files.js";
import { inboxView } from "./views/inbox.js";
import { settingsView } from "./views/settings.js";
import { signInView, signOut, takeTokenFromAddress } from "./views/sign-in.js";
import { snapshotsView } from "./views/snapshots.js";

const VIEWS = {
  chat: chatView,
  inbox: inboxView,
  files: filesView,
  snapshots: snapshotsView,
  activity: activityView,
  settings: settingsView,
};

const header = document.querySelector(".top");
const main = document.querySelector("main");
let leaving = new AbortController(); // Tells a view that it is no longer shown.

function leave() {
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  return leaving.signal;
}

async function showView() {
  takeTokenFromAddress();
  if (!api.hasToken()) return showSignIn("");
  const signal = leave();
  const route = currentRoute();
  const name = Object.hasOwn(VIEWS, route.view) ? route.view : "chat";
  try {
    Object.assign(workspace, await api.get("workspace"));
    await findClosedTabs();
    const view = await VIEWS[name](route, signal);
    if (!signal.aborted) show(name, view);
  } catch (error) {
    if (signal.aborted) return;
    show(name, h("p.problem.centred", advised(error.message)));
    if (error.status === 0) onPulse(showView, signal);
  }
}

function show(name, view) {
  header.hidden = false;
  header.querySelector(".model").textContent = workspace.model ?? "";
  for (const link of header.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.view === name ? "page" : null;
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · wolftools`;
  const listScroll = main.querySelector(`.${name} > aside`)?.scrollTop ?? 0;
  main.replaceChildren(view);
  main.querySelector("aside")?.scrollTo(0, listScroll);
  main.querySelector(".target")?.scrollIntoView({ block: "center" });
  focusView();
  takePulse();
}

function focusView() {
  ((hasKeyboard() && main.querySelector("[data-focus]")) || main).focus({ preventScroll: true });
}

function showSignIn(problem) {
  leave();
  header.hidden = true;
  main.replaceChildren(signInView(problem));
  main.querySelector("input").focus();
}

header.querySelector(".sign-out").addEventListener("click", signOut);
addEventListener("hashchange", showView);
addEventListener("token-refused", () => {
  if (!api.hasToken()) return;
  api.setToken(null);
  showSignIn(
    header.hidden ? "That token was refused." : "You are signed out: the token has changed. Your drafts are kept.",
  );
});
// Another tab has signed in or out.
addEventListener("storage", () => header.hidden === api.hasToken() && showView());
// So that no click handler needs a catch of its own.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError" && event.reason.status !== 401) toast(advised(event.reason.message));
});
// A button often goes with what it acted on, which must not send the keyboard back to the top of the page.
let focused;
addEventListener("focusin", (event) => (focused = event.target));
new MutationObserver(() => {
  if (focused?.isConnected === false && document.activeElement === document.body) focusView();
}).observe(document.body, { subtree: true, childList: true });
follow(undefined, async () => {
  Object.assign(workspace, await api.get("workspace"));
  header.querySelector(".model").textContent = workspace.model ?? "";
});
onPulse(({ messages, approvals }) => (header.querySelector(".badge").textContent = messages + approvals || ""));
showView();
