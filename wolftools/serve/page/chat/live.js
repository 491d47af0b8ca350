// The words of a reply as they stream, shown until the session's log has them.

import { h } from "../lib/dom.js";
import { growing, morph } from "../lib/markdown.js";
import { said } from "./entries.js";

const AFTER_RECORDING = ["llm.request", "tool.started", "tool.completed", "turn.completed", "turn.failed"];

// The log may have the whole reply before the stream has brought its end.
const isOf = (entry, { text }) => text?.trim() && said(entry).startsWith(text);

export function liveText() {
  const element = h("div", { ariaLive: "polite" });
  let [current, ended] = [null, []];

  function end() {
    if (current) ended.push(current);
    current = null;
  }

  /** Returns whether the conversation must be loaded again. */
  function add({ event, data }) {
    if (event === "llm.delta") {
      if (!current) element.append((current = { ...growing(), text: "" }).element);
      current.text += data.text;
      current.add(data.text);
    }
    if (event === "llm.retry" || event === "llm.fallback") {
      if (current?.element.parentNode === element) current.element.remove();
      current = null;
      ended.push({ element: element.appendChild(h("p.notice", `Trying again: ${data.reason}`)) });
    }
    if (event === "warning") return true;
    if (!AFTER_RECORDING.includes(event)) return false;
    end();
    return true;
  }

  /** Call it before loading the entries. What it returns takes the new replies, and gives the element for each. */
  function handOver() {
    const recorded = ended.slice();
    return (replies) => {
      const elements = replies.map(([entry, rendered]) => {
        const piece = [...ended, current].find((each) => each?.element.parentNode === element && isOf(entry, each));
        if (!piece) return [entry.id, rendered];
        piece.stop(); // The same element stays, since something in it may be selected.
        morph(piece.element, rendered);
        piece.element.remove();
        return [entry.id, piece.element];
      });
      for (const piece of recorded) if (piece.element.parentNode === element) piece.element.remove();
      ended = ended.filter((piece) => !recorded.includes(piece));
      return elements;
    };
  }

  return { element, add, end, handOver };
}
