// The files that a turn changed: their diff, and undoing it.

import * as api from "../lib/api.js";
import { confirm, toast } from "../lib/dialogs.js";
import { button, diff, fill, h } from "../lib/dom.js";
import { plural, visible } from "../lib/format.js";
import { relative } from "../lib/routes.js";
import { status } from "../lib/status.js";

/** A row for `reconcile`, or null if the turn changed nothing. */
export function changesRow(turn, checkpoints, refresh) {
  const own = checkpoints.find(({ turn_id }) => turn_id === turn);
  if (!own) return null;
  const undoing = own.undone && checkpoints.find(({ undoes, undone }) => undoes === turn && !undone);
  const names = [...own.paths.map((path) => path.split("/").pop()), ...own.actions].join(", ");
  const count = plural(own.paths.length + own.actions.length, own.actions.length ? "item" : "file");

  /** The daemon refuses it unless the checkpoint is still as it was shown. */
  async function restore({ turn_id, version }, done) {
    const ask = (force) => api.post(api.path`checkpoints/${turn_id}/undo`, { version, force });
    const restored = await ask(false).catch(async (error) => {
      await refresh();
      if (error.code !== "collision") throw error;
      const detail = "Some of these files were also changed by other work. What is overwritten is kept, and Redo brings it back.";
      return (await confirm("Overwrite the later changes?", detail, "Overwrite them")) && ask(true);
    });
    if (!restored) return;
    const [left, back] = [true, false].map((skipped) =>
      restored
        .filter((file) => (file.status === "skipped") === skipped)
        .map(({ name }) => name)
        .join(", "),
    );
    toast((back ? `${done} the changes to ${back}.` : "Nothing was changed.") + (left && ` Left as it is: ${left}.`));
    await refresh();
    document.querySelector(`[data-turn="${CSS.escape(turn)}"]`)?.focus({ preventScroll: true });
  }

  function make() {
    const body = h("div");
    const element = h(
      "details.call.changes",
      h(
        "summary",
        { dataset: { turn } },
        h("b", `${count} changed`),
        h("code", visible(names)),
        own.undone && status("undone"),
      ),
      body,
    );
    element.ontoggle = async () => {
      if (!element.open || body.firstChild) return;
      const files = await api.get(api.path`checkpoints/${turn}`);
      const undo = button("button", "Undo these changes", () => restore(own, "Undid"));
      const redo = undoing && button("button", "Redo these changes", () => restore(undoing, "Redid"));
      undo.disabled = Boolean(own.undone);
      fill(body, files.map(fileChange), h("div.actions", undo, redo));
    };
    return element;
  }

  return [`changes ${turn}`, `${own.version} ${own.undone} ${undoing?.version}`, make];
}

const fileChange = ({ name, status: state, diff: text, reason }) => [
  h("p", h("code", visible(relative(name))), status(state), reason && h("small", reason)),
  text && diff(visible(text.replace(/^--- .*\n\+\+\+ .*\n/, ""))),
];
