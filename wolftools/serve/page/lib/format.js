// Numbers and times as people read them.

import { workspace } from "./routes.js";

export const count = (number) => number.toLocaleString();

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const money = (dollars) =>
  dollars > 0 && dollars < 0.00005 ? "<$0.0001" : `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`;

export function bytes(size) {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** In the agent's time zone if one is set, or else the browser's. It names the zone, and any year but this one. */
export function when(iso) {
  const time = new Date(iso);
  const parts = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
  if (time.getFullYear() !== new Date().getFullYear()) parts.year = "numeric";
  try {
    return time.toLocaleString([], { ...parts, timeZone: workspace.timezone ?? undefined });
  } catch {
    return time.toLocaleString([], parts); // A zone that this browser does not know.
  }
}

export const clip = (text, length = 60) => (text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text);

/** Spell out the characters that could hide or reorder a part of a command. */
export const visible = (text) =>
  text.replace(/[^\P{C}\n\t]/gu, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);
