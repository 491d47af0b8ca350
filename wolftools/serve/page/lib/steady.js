// Keeps what the owner is reading in its place, and a press from reaching a button that it was not meant for.

const SETTLING_MILLISECONDS = 700; // Time to notice that something else is under the pointer.
const NEAR_END_PIXELS = 8;

const holds = new WeakMap();
let [point, pointedAt] = [null, null];

/** The button does nothing until `work` is done. */
export async function holding(button, work) {
  const count = (step) => {
    holds.set(button, (holds.get(button) ?? 0) + step);
    button.ariaDisabled = holds.get(button) ? "true" : null;
  };
  count(1);
  try {
    return await work();
  } finally {
    count(-1);
  }
}

export const rest = (button, milliseconds = SETTLING_MILLISECONDS) =>
  void holding(button, () => new Promise((resolve) => setTimeout(resolve, milliseconds)));

/** Keeps the end of `content` in view as it grows, unless the owner has scrolled up, is selecting or opens a call. */
export function followingEnd(scroller, content) {
  let [isFollowing, lastTop, openedAt] = [true, 0, -Infinity];
  const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PIXELS;
  const isSelecting = () => !getSelection().isCollapsed && content.contains(getSelection().anchorNode);

  function noticeScroll() {
    isFollowing = isAtEnd() || (isFollowing && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
  }

  function toEnd() {
    scroller.scrollTop = scroller.scrollHeight;
    [isFollowing, lastTop] = [true, scroller.scrollTop];
  }

  const observer = new ResizeObserver(() => {
    noticeScroll(); // Its event may not have come yet.
    if (isSelecting() || performance.now() - openedAt < SETTLING_MILLISECONDS) isFollowing = isAtEnd();
    else if (isFollowing) toEnd();
  });
  observer.observe(content);
  observer.observe(scroller);
  scroller.addEventListener("scroll", noticeScroll);
  scroller.addEventListener("click", (event) => event.target.closest("summary") && (openedAt = performance.now()));
  return toEnd;
}

/** For a `change` that moves elements, which would end a selection in them. */
export function keepingSelection(change) {
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = getSelection();
  change();
  const now = getSelection();
  const isAsBefore = now.anchorNode === anchorNode && now.focusNode === focusNode;
  const fits = (node, offset) => node?.isConnected && offset <= (node.length ?? node.childNodes.length);
  if (!isCollapsed && !isAsBefore && fits(anchorNode, anchorOffset) && fits(focusNode, focusOffset)) {
    now.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  }
}

const buttonAt = () => point && document.elementFromPoint(...point)?.closest("button");

function onPointer(event) {
  point = [event.clientX, event.clientY];
  pointedAt = buttonAt();
}

function onChange() {
  const now = buttonAt();
  if (now && now !== pointedAt) rest(now);
  pointedAt = now;
}

function refuse(event) {
  const pressed = event.target.closest?.("button");
  const isRepeat = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
  if (pressed && (isRepeat || (event.type === "click" && pressed.ariaDisabled))) {
    event.preventDefault();
    event.stopPropagation();
  }
}

for (const name of ["pointermove", "pointerdown"]) addEventListener(name, onPointer, true);
for (const name of ["click", "keydown"]) addEventListener(name, refuse, true);
new MutationObserver(onChange).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden"] });
