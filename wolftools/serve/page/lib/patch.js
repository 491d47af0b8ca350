// A patch as git prints it, drawn file by file.

import { diff } from "./dom.js";
import { visible } from "./format.js";

const GITS_OWN_LINES = /^diff --git .*\n(?:(?:index|new file|deleted file) .*\n)*(?=--- )/;

export const patch = (text) =>
  text.split(/^(?=diff --git )/m).map((file) => diff(visible(file.replace(GITS_OWN_LINES, ""))));
