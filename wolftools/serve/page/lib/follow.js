// Keeping a view as the daemon has it. Any process can change what it shows, so it asks again.

import { fill } from "./dom.js";
import { onPulse } from "./pulse.js";

const LEAST_MILLISECONDS = 1500;
const MOST_MILLISECONDS = 20_000;
const REST_FACTOR = 10; // What is slow to answer is asked less often.

/** Calls `refresh(pulse)` now and then, while the view is on show and the daemon answers. */
export function follow(signal, refresh) {
  let due = performance.now() + LEAST_MILLISECONDS;
  onPulse(async (pulse) => {
    const start = performance.now();
    if (start < due) return;
    due = Infinity;
    try {
      await refresh(pulse);
    } catch (error) {
      if (error.status === undefined) throw error; // The pulse tells of a daemon that is away.
    } finally {
      const rest = REST_FACTOR * (performance.now() - start);
      due = performance.now() + Math.min(Math.max(rest, LEAST_MILLISECONDS), MOST_MILLISECONDS);
    }
  }, signal);
}

/** A function that fills `element` with `draw(value)`, unless it shows that value already. */
export function redrawing(element, draw) {
  let shown;
  return (value) => {
    if (shown === JSON.stringify(value)) return;
    shown = JSON.stringify(value);
    const wereOpen = [...element.querySelectorAll("details")].map(({ open }) => open);
    const address = element.contains(document.activeElement) && document.activeElement.href;
    fill(element, draw(value));
    element.querySelectorAll("details").forEach((details, index) => (details.open = wereOpen[index]));
    [...element.querySelectorAll("a")].find(({ href }) => href === address)?.focus({ preventScroll: true });
  };
}
