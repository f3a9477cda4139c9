// The keyboard.
const step = (by) => () => go(position + by);
const sideways = (by) => () => (data.clips.length ? stepInTime(by) : go(position + by));

// A card that is off screen is first brought into view, and left as it is.
const onCurrent = (act) => () => {
  followScrolling();
  const card = currentCard();
  if (card && isOnScreen(card)) act(card);
  else scrollToCurrent();
};
const mark = (decision) => onCurrent((card) => data.decisions.includes(decision) && toggleMark(card.item, decision));

const KEYS = {
  j: step(1), ArrowDown: step(1), k: step(-1), ArrowUp: step(-1), ArrowRight: sideways(1), ArrowLeft: sideways(-1),
  PageDown: () => turnPage(1), PageUp: () => turnPage(-1), Home: () => go(0), End: () => go(listed.length),
  1: mark("keep"), 2: mark("revert"), 3: mark("fix"), x: mark("fix"), " ": mark("fix"),
  Enter: () => toggleLarge(),
  Escape: () => toggleLarge(false),
  z: onCurrent((card) => {
    card.zoomTo?.(card.zoom + 1);
    toggleLarge(true);
  }),
  a: () => currentItem() && (onlyImage || itemsByImage.get(currentItem().image).length > 1) && toggleScene(currentItem()),
  o: () => document.body.classList.toggle("bare"),
  s: () => $("save").click(),
  "/": () => {
    $("unfold").ariaExpanded = true;
    $("search").focus();
  },
};

// A control that was reached with Tab keeps its own keys. One that was only clicked takes none.
let tabbing = false;

function onKey(event) {
  const { key, target } = event;
  tabbing ||= key === "Tab";
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input[type=search]")) {
    if (["Enter", "Escape", "ArrowDown"].includes(key)) target.blur();
    return;
  }
  const controlNeedsIt = target.matches("select") || (target.matches("button, input, summary") && ["Enter", " "].includes(key));
  const act = KEYS[key.length === 1 ? key.toLowerCase() : key];
  if (!act || (tabbing && controlNeedsIt)) return;
  event.preventDefault();
  target.blur();
  act();
}
