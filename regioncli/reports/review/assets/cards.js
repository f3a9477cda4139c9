// One item on the page.
function headingOf(item) {
  return item.row.label == null ? item.name : `${item.name} (${item.row.label})`;
}

function addCard(item) {
  const { row } = item, card = add($("items"), "article", { item, className: row.status === "failed" ? "failed" : "" });
  const facts = add(card, "div", { className: "facts" }), head = add(facts, "p");
  add(head, "h2", { textContent: item.name });
  if (row.label != null) add(head, "span", { className: "tag label", textContent: row.label });
  for (const tag of [row.status, ...row.flags].filter((tag) => tag !== "ok")) {
    add(head, "span", { className: "tag", textContent: tag }).dataset.tag = tag;
  }
  if (row.message) add(facts, "p", { className: "message", textContent: row.message });
  addFacts(facts, item);
  addActions(add(facts, "p", { className: "actions" }), item);
  if (item.file) {
    add(card, "div", { className: "pictures" });
    showPictures(card);
  }
  showMark(card);
  // On the way down, so that the card is the current one before a button in it acts.
  card.addEventListener("click", () => go(listed.indexOf(item), false), { capture: true });
  card.onclick = (event) => event.target.closest("figure") && toggleLarge();
}

function addActions(actions, item) {
  const decide = add(actions, "span", { className: "decide" }), objects = itemsByImage.get(item.image).length;
  for (const decision of data.decisions) addButton(decide, decision, () => toggleMark(item, decision), { value: decision });
  add(actions, "span", { className: "zoom" });
  if (item.clip != null) {
    const time = add(actions, "span", { className: "time" });
    addButton(time, "‹ earlier", () => stepInTime(-1));
    addButton(time, "later ›", () => stepInTime(1));
  }
  if (objects > 1 && !onlyImage) addButton(actions, `all ${objects} objects`, () => toggleScene(item), { className: "together" });
}

function showMark(card) {
  card.dataset.mark = markOf(card.item);
  for (const button of card.querySelectorAll(".decide button")) button.ariaPressed = button.value === card.dataset.mark;
}
