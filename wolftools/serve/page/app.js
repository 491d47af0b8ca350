// The frame around the views: signing in, and showing the view that the address names.

import * as api from "./lib/api.js";
import { h, toast } from "./lib/dom.js";
import { currentRoute, workspace } from "./lib/routes.js";
import { activityView } from "./views/activity.js";
import { chatView } from "./views/chat.js";
import { filesView } from "./views/files.js";
import { snapshotsView } from "./views/snapshots.js";

const VIEWS = { chat: chatView, files: filesView, snapshots: snapshotsView, activity: activityView };
const BADGE_MILLISECONDS = 5000;

const header = document.querySelector(".top");
const main = document.querySelector("main");
let leaving = new AbortController(); // Tells a view that it is no longer shown.

async function showView() {
  takeTokenFromAddress();
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  if (!api.hasToken()) return showSignIn("");
  const route = currentRoute();
  const name = Object.hasOwn(VIEWS, route.view) ? route.view : "chat";
  try {
    Object.assign(workspace, await api.get("workspace"));
    const view = await VIEWS[name](route, signal);
    if (!signal.aborted) show(name, view);
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) showSignIn("That token was refused.");
    else show(name, h("p.problem.centred", error.message));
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
  const hasKeyboard = matchMedia("(hover: hover)").matches || !matchMedia("(pointer: coarse)").matches;
  ((hasKeyboard && main.querySelector("[data-focus]")) || main).focus({ preventScroll: true });
  updateBadge();
}

function showSignIn(problem) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    api.setToken(input.value.trim().split("#token=").pop());
    showView();
  };
  header.hidden = true;
  main.replaceChildren(
    h("form.sign-in", { onsubmit },
      h("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
      h("h1", "wolftools"),
      h("p.muted", "Run ", h("code", "wolf-serve --show"), " on the agent's machine, and open or paste the link."),
      h("label", "Token", input),
      problem && h("p.problem", problem),
      h("button.primary", "Sign in"),
    ),
  );
  input.focus();
}

function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  api.setToken(location.hash.slice("#token=".length));
  history.replaceState(null, "", "#/chat");
}

async function updateBadge() {
  if (header.hidden || document.hidden) return;
  const waiting = await api.get("approvals").catch(() => []);
  header.querySelector(".badge").textContent = waiting.length || "";
}

header.querySelector(".sign-out").addEventListener("click", () => {
  api.setToken(null);
  showView();
});
addEventListener("hashchange", showView);
addEventListener("approvals-changed", updateBadge);
// So that no click handler needs a catch of its own.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") toast(event.reason.message);
});
setInterval(updateBadge, BADGE_MILLISECONDS);
showView();
