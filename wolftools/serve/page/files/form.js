// A text file's form: its encoding, byte order mark and line ends, none of which a text box keeps.

const MARK = "\ufeff";

export function decoded(bytes, charset) {
  const whole = new TextDecoder(charset, { ignoreBOM: true }).decode(bytes);
  const [mark, ends] = [whole.startsWith(MARK) ? MARK : "", whole.match(/\r\n?|\n/g) ?? ["\n"]];
  const form = { charset, mark, lineEnd: ends[0], isMixed: new Set(ends).size > 1 };
  return { text: whole.slice(mark.length).replace(/\r\n?/g, "\n"), form };
}

export function encoded(text, { charset = "utf-8", mark = "", lineEnd = "\n" } = {}) {
  const whole = mark + text.replaceAll("\n", lineEnd);
  if (!charset.startsWith("utf-16")) return whole;
  const units = new DataView(new ArrayBuffer(2 * whole.length)); // TextEncoder knows only UTF-8.
  for (let index = 0; index < whole.length; index++) {
    units.setUint16(2 * index, whole.charCodeAt(index), charset.endsWith("le"));
  }
  return units;
}
