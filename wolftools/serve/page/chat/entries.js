// Reading a session's entries.

export const blocks = ({ message }) =>
  typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;

export const said = (entry) =>
  blocks(entry)
    .filter((block) => block.type === "text" && !block.part)
    .map((block) => block.text)
    .join("\n\n");

export const callsOf = (entry) => blocks(entry).filter((block) => block.type === "tool_call");

export const isFrom = (role, entry) => entry?.kind === "message" && entry.message.role === role;

/** Whether the last turn broke off, or is still under way. */
export function isUnfinished(entries) {
  const last = entries.at(-1);
  return last?.kind === "message" && !(isFrom("assistant", last) && !callsOf(last).length);
}

/** The names of what came with a message. An older log has none for an image. */
export function attachedTo(entry) {
  const found = blocks(entry).filter((block) => block.type === "image" || block.part === "attachment");
  return entry.attached ?? found.map(({ text }) => text?.match(/^<attachment name="(.*)">/)?.[1] ?? "image");
}
