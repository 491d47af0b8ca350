// Where a message is written. The draft and its attachments outlast a reload.

import { button, fill, h, hasKeyboard } from "../lib/dom.js";
import { kept, keptFiles, randomId } from "../lib/kept.js";

const drafts = kept("message");
const fileLists = kept("attached"); // The name in `keptFiles` of each draft's attachments.

const fileListOf = (session) => fileLists.get(session) ?? `draft ${randomId()}`;

export const sessionsWithDrafts = () => [...drafts.names(), ...fileLists.names()];

/** For a box that is not on show. */
export async function addToDraft(session, text, files) {
  drafts.set(session, [text, drafts.get(session)].filter(Boolean).join("\n\n") || null);
  if (!files.length) return;
  const fileList = fileListOf(session);
  await keptFiles.set(fileList, [...files, ...(await keptFiles.get(fileList))]);
  fileLists.set(session, fileList);
}

/** A spreadsheet or a word processor copies a picture of the text beside the text itself. */
const isOfficeText = (given) => given.types.includes("text/html") && given.getData("text/plain").trim();

export function composer(session, callable, actions) {
  const input = h("textarea", {
    rows: 1,
    ariaLabel: "Message",
    value: drafts.get(session) ?? "",
    dataset: { focus: "" },
  });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const extras = h("div.extras");
  const stop = button("button", "Stop", actions.stop);
  const offered = h("div.offered");
  const fileList = fileListOf(session);
  let [files, isBusy] = [[], false];

  const completions = () =>
    /^\/\S*$/.test(input.value)
      ? callable.filter(({ name }) => `/${name}`.toLowerCase().startsWith(input.value.toLowerCase()))
      : [];

  function draw() {
    input.style.height = "auto";
    if (input.isConnected) input.style.height = `${input.scrollHeight}px`;
    fill(
      offered,
      completions().map(({ name, argument_hint, description }) =>
        button("button.quiet", [h("b", `/${name} ${argument_hint} `), h("small", description)], () => set(`/${name} `)),
      ),
    );
    fill(
      extras,
      files.map((file, index) =>
        button("button.chip", `${file.name} ×`, () => set(input.value, files.toSpliced(index, 1))),
      ),
    );
  }

  function set(text, attached = files) {
    if (attached !== files && (attached.length || files.length)) {
      keptFiles.set(fileList, (files = attached));
      fileLists.set(session, files.length ? fileList : null);
    }
    if (text !== input.value) input.value = text;
    drafts.set(session, text || null);
    draw();
    input.focus();
  }

  /** As a shell does: as far as all that match agree. Returns whether that added anything. */
  function complete() {
    const names = completions().map(({ name }) => `/${name} `);
    let [common = ""] = names;
    while (!names.every((name) => name.startsWith(common))) common = common.slice(0, -1);
    if (common.length <= input.value.length) return false;
    set(common);
    return true;
  }

  function onsubmit(event) {
    event.preventDefault();
    if (!input.value.trim() && !files.length) return;
    actions.send(input.value, files);
    take();
  }

  /** One button stops the turn and every subjob. */
  function setBusy(busy, hasJobs) {
    if (!busy && !hasJobs && document.activeElement === stop) focus();
    stop.hidden = !busy && !hasJobs;
    stop.textContent = hasJobs ? "Stop all" : "Stop";
    isBusy = busy;
    input.placeholder = busy ? "Steer this turn" : "Message";
  }

  /** Empties the box, and returns what it held. */
  function take() {
    const draft = [input.value, files];
    set("", []);
    return draft;
  }

  const focus = () => hasKeyboard() && input.focus();
  const insert = (text, attached) => set([text, input.value].filter(Boolean).join("\n\n"), [...attached, ...files]);
  const attach = button("button.quiet", "Attach", () => picker.click());
  const element = h(
    "form.composer.column",
    { onsubmit },
    offered,
    extras,
    h("div.field", input, picker, stop, attach, h("button.primary", "Send")),
  );
  input.oninput = () => set(input.value);
  input.onkeydown = (event) => {
    const isTouch = matchMedia("(pointer: coarse)").matches; // There is no Shift-Enter there.
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && !isTouch) onsubmit(event);
    if (event.key === "Tab" && !event.shiftKey && complete()) event.preventDefault();
    if (event.key === "Escape" && isBusy) stop.click();
  };
  input.onpaste = input.ondrop = (event) => {
    const given = event.clipboardData ?? event.dataTransfer;
    if (!given.files.length || isOfficeText(given)) return;
    event.preventDefault();
    set(input.value, [...files, ...given.files]);
  };
  picker.onchange = () => {
    set(input.value, [...files, ...picker.files]);
    picker.value = "";
  };
  keptFiles.get(fileList).then((attached) => {
    files = [...attached, ...files];
    draw();
  });
  keptFiles.get(`draft ${session}`).then((attached) => {
    if (!attached.length) return; // An earlier version kept them under this name.
    insert("", attached);
    keptFiles.set(`draft ${session}`, []);
  });
  // Until it is on the page, a draft has no height, and may still be typed on in the view before.
  const arrival = new IntersectionObserver(() => {
    if (!input.isConnected) return;
    arrival.disconnect();
    if (input.value !== (drafts.get(session) ?? "")) input.value = drafts.get(session) ?? "";
    draw();
  });
  arrival.observe(input);
  return { element, setBusy, insert, take, focus };
}
