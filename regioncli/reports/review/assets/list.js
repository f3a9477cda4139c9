// The list and its current item. Only one page of cards is ever in the document.
const PAGE_SIZE = 30;
const LEAST_VISIBLE_PIXELS = 120;
let listed = [], position = 0, shownPage = -1;

const currentItem = () => listed[position];
const currentCard = () => $("items").children[position % PAGE_SIZE];

// Lists the items anew, and goes to `item` or else the first.
function list(item) {
  listed = sorted(filtered());
  shownPage = -1;
  showScene();
  go(listed.indexOf(item), Boolean(item) || $("toolbar").getBoundingClientRect().top <= 0);
}

// Goes to an item even if it is filtered out.
function reveal(item) {
  if (listed.includes(item)) return go(listed.indexOf(item));
  resetFilters();
  list(item);
}

function go(wanted, scroll = true) {
  position = Math.max(0, Math.min(wanted, listed.length - 1));
  const page = Math.floor(position / PAGE_SIZE);
  if (page !== shownPage) showPage(page);
  document.querySelector(".current")?.classList.remove("current");
  currentCard()?.classList.add("current");
  showInPlot(currentItem());
  if (scroll) scrollToCurrent();
}

function showPage(page) {
  const start = page * PAGE_SIZE, end = Math.min(start + PAGE_SIZE, listed.length);
  shownPage = page;
  $("items").replaceChildren();
  listed.slice(start, end).forEach(addCard);
  $("count").value = listed.length ? `${start + 1}–${end} of ${listed.length}` : "no items";
  $("previous").disabled = !page;
  $("next").disabled = end === listed.length;
}

function turnPage(by) {
  go((shownPage + by) * PAGE_SIZE);
}

function scrollToCurrent() {
  measureToolbar();
  const card = currentCard(), room = innerHeight - $("toolbar").offsetHeight;
  const fillsWindow = document.body.matches(".large") || card?.offsetHeight > room;
  card?.scrollIntoView({ block: fillsWindow ? "start" : "nearest" });
}

function measureToolbar() {
  document.documentElement.style.setProperty("--toolbar", `${$("toolbar").offsetHeight}px`);
}

function toggleLarge(force) {
  document.body.classList.toggle("large", force);
  scrollToCurrent();
}

function isOnScreen(card) {
  const { top, bottom, height } = card.getBoundingClientRect();
  const visible = Math.min(bottom, innerHeight) - Math.max(top, $("toolbar").getBoundingClientRect().bottom);
  return visible >= Math.min(LEAST_VISIBLE_PIXELS, height - 1);
}

// The current card follows the scrolling, so that a key never acts on one that cannot be seen.
function followScrolling() {
  if (!currentCard() || isOnScreen(currentCard())) return;
  const seen = [...$("items").children].filter(isOnScreen);
  const nearest = currentCard().getBoundingClientRect().top < innerHeight / 2 ? seen[0] : seen.at(-1);
  if (nearest) go(listed.indexOf(nearest.item), false);
}
