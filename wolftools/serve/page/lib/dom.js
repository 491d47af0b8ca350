// Building elements. A string is always text, never markup.

const TOAST_MILLISECONDS = 7000;

/** h("a.button", { href }, "Label"). The properties are optional, and children that are not there are dropped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const { style, dataset, ...properties } = children.shift();
    Object.assign(element, properties);
    Object.assign(element.style, style);
    Object.assign(element.dataset, dataset);
  }
  return children.length ? fill(element, children) : element;
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** A button that cannot be pressed again while its action runs. */
export function button(selector, label, action) {
  const element = h(selector, { type: "button" }, label);
  element.onclick = async () => {
    element.disabled = true;
    try {
      await action();
    } finally {
      element.disabled = false;
    }
  };
  return element;
}

export function toast(message) {
  const note = h("p", message);
  document.querySelector(".toasts").append(note);
  setTimeout(() => note.remove(), TOAST_MILLISECONDS);
}

export const status = (word) => h("span.status", { dataset: { status: word } }, word);

export const empty = (...text) => h("p.empty", ...text);

/** An entry of a side list: a title, and a line about it. */
export const listLink = (href, isCurrent, title, detail) =>
  h("a.entry", { href, ariaCurrent: isCurrent ? "true" : null }, h("span.title", title), detail && h("small", detail));

/** Text in which added and removed lines are coloured. */
export function diff(text) {
  const kind = (line, index) =>
    (index < 2 ? /^(---|\+\+\+) / : /^@@/).test(line) ? ".hunk" : ({ "+": ".added", "-": ".removed" }[line[0]] ?? "");
  const lines = text.replace(/\n$/, "").split("\n");
  return h("pre.diff", lines.map((line, index) => h(`span${kind(line, index)}`, `${line}\n`)));
}
