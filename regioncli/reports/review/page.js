// Only one page of items is ever in the document, and users' text only ever goes into textContent.
const PAGE_SIZE = 30;
const PANELS = { before: "before", after: "after", beforeErrors: "errors before", afterErrors: "errors after" };
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const items = data.items.map(([name, status, confidence, facts, file, view], index) => (
  { index, name, status, confidence, facts, file, view }
));
const collator = new Intl.Collator(undefined, { numeric: true });
const ticked = new Set(stored(() => JSON.parse(localStorage.getItem(location.pathname))));
let listed = [], position = 0, shownPage = -1, moveCursor = () => {};

// A browser may deny storage to a page on disk; ticks then last until it is closed.
function stored(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Called by each file of pictures as it loads.
function receive(views) {
  document.currentScript.views = views;
}

function loadViews(file) {
  return data.previews[file] ?? new Promise((resolve) => {
    const script = add(document.head, "script", { src: file.split("/").map(encodeURIComponent).join("/") });
    script.onload = script.onerror = () => {
      script.remove();
      resolve(script.views);
    };
  });
}

async function showPictures(holder, item) {
  const view = (await loadViews(item.file))?.[item.view];
  holder.classList.remove("pending");
  if (!view) return holder.append(`The picture is missing: keep ${item.file} beside this page.`);
  for (const [layer, caption] of Object.entries(PANELS)) {
    if (!view[layer] && layer !== "before") continue;
    const figure = add(holder, "figure", { className: layer.endsWith("Errors") ? "errors" : "" });
    const stack = add(figure, "div", { className: "stack" });
    add(stack, "img", { src: view.image, alt: "" });
    if (view[layer]) add(stack, "img", { src: view[layer], alt: caption });
    add(figure, "figcaption", { textContent: view[layer] ? caption : "image" });
  }
  if (view.afterErrors) $("legend").hidden = false;
}

function addCard(item, at) {
  const card = add($("items"), "article"), facts = add(card, "div", { className: "facts" });
  const label = add(facts, "label"), table = add(facts, "dl");
  add(label, "input", { type: "checkbox", checked: ticked.has(item.name), onchange: () => tick(item) });
  add(label, "h2", { textContent: item.name });
  const names = ["confidence", "status", ...data.columns];
  [item.confidence, item.status, ...item.facts].forEach((value, column) => {
    if (value === null) return;
    add(table, "dt", { textContent: names[column].replaceAll("_", " ") });
    add(table, "dd", { textContent: value });
  });
  if (item.file) showPictures(add(card, "div", { className: "pictures pending" }), item);
  card.onclick = (event) => {
    const picture = event.target.closest("figure");
    if (picture) document.body.classList.toggle("large", at !== position || !document.body.matches(".large"));
    go(at, Boolean(picture));
  };
}

function go(wanted, scroll = true) {
  position = Math.max(0, Math.min(wanted, listed.length - 1));
  const page = Math.floor(position / PAGE_SIZE), start = page * PAGE_SIZE;
  const end = Math.min(start + PAGE_SIZE, listed.length);
  if (page !== shownPage) {
    shownPage = page;
    $("items").replaceChildren();
    listed.slice(start, end).forEach((item, offset) => addCard(item, start + offset));
    $("count").value = listed.length ? `${start + 1}–${end} of ${listed.length}` : "no items";
    $("previous").disabled = !page;
    $("next").disabled = end === listed.length;
  }
  document.querySelector(".current")?.classList.remove("current");
  const card = $("items").children[position - start];
  card?.classList.add("current");
  if (scroll) card?.scrollIntoView({ block: "nearest" });
  moveCursor(listed[position]?.index);
}

function sortKey(choice) {
  // A failed item has no confidence, and comes before the least confident.
  if (choice === 0) return (item) => item.confidence ?? (item.status === "failed" ? -1 : null);
  return [(item) => item.name, (item) => item.status][choice - 1] ?? ((item) => item.facts[choice - 3]);
}

function list() {
  const words = $("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const key = sortKey($("sort").selectedIndex), sign = $("descending").checked ? -1 : 1;
  const text = (item) => (item.text ??= [item.name, ...item.facts.filter(isText)].join(" ").toLowerCase());
  listed = items
    .filter((item) => [item.status, ""].includes($("status").value))
    .filter((item) => !$("only-ticked").checked || ticked.has(item.name))
    .filter((item) => words.every((word) => text(item).includes(word)))
    .sort((first, second) => {
      const a = key(first), b = key(second);
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (isText(a) || isText(b) ? collator.compare(a, b) : a - b);
    });
  shownPage = -1;
  go(0, scrollY > $("items").offsetTop);
}

function isText(value) {
  return typeof value === "string";
}

function tick(item) {
  if (!ticked.delete(item.name)) ticked.add(item.name);
  stored(() => localStorage.setItem(location.pathname, JSON.stringify([...ticked])));
  countTicks();
}

function tickedNames() {
  return items.filter((item) => ticked.has(item.name)).map((item) => item.name);
}

function countTicks() {
  const count = tickedNames().length;
  Object.assign($("save"), { textContent: `Save list (${count} ticked)`, disabled: !count });
}

function save() {
  const href = URL.createObjectURL(new Blob(tickedNames().map((name) => `${name}\n`), { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: "ticked.txt" }).click();
}

function showClip() {
  const clip = data.clips[$("clips").selectedIndex];
  const doubtfulAt = (frame) => clip.points
    .map(([index, at]) => ({ item: items[index], distance: Math.abs(at - frame) }))
    .sort((a, b) => a.distance - b.distance || (a.item.confidence ?? 1) - (b.item.confidence ?? 1))[0].item;
  const pick = (frame) => {
    const item = doubtfulAt(Math.round(frame));
    if (!listed.includes(item)) {
      $("filter").value = $("status").value = "";
      $("only-ticked").checked = false;
      list();
    }
    go(listed.indexOf(item));
  };
  moveCursor = drawPlot($("plot"), clip, items, pick);
  $("suggested").textContent = clip.suggested.length ? "A keyframe would help most at" : "";
  for (const frame of clip.suggested) {
    add($("suggested"), "button", { textContent: doubtfulAt(frame).name, onclick: () => pick(frame) });
  }
  moveCursor(listed[position]?.index);
}

const step = (by) => () => go(position + by);
const turn = (by) => () => go((shownPage + by) * PAGE_SIZE);
const tickCurrent = () => document.querySelector(".current input")?.click();
const KEYS = {
  j: step(1), ArrowDown: step(1), ArrowRight: step(1), k: step(-1), ArrowUp: step(-1), ArrowLeft: step(-1),
  PageDown: turn(1), PageUp: turn(-1), Home: () => go(0), End: () => go(listed.length),
  x: tickCurrent, " ": tickCurrent,
  Enter: () => { document.body.classList.toggle("large"); go(position); },
  Escape: () => document.body.classList.remove("large"),
  o: () => document.body.classList.toggle("bare"),
  s: () => $("save").click(),
  "/": () => $("filter").focus(),
};

document.onkeydown = (event) => {
  const { key, target } = event;
  if (target === $("filter")) {
    if (key === "Enter" || key === "Escape") target.blur();
    return;
  }
  const controlNeedsIt = target.matches("select") ? key.length > 1 || key === " "
    : target.matches("button, nav input") && (key === "Enter" || key === " ");
  if (event.ctrlKey || event.metaKey || event.altKey || controlNeedsIt || !KEYS[key]) return;
  event.preventDefault();
  target.blur();
  KEYS[key]();
};

for (const name of ["confidence", "name", "status", ...data.columns]) $("sort").add(new Option(name.replaceAll("_", " ")));
for (const status of new Set(items.map((item) => item.status))) $("status").add(new Option(status, status));
for (const clip of data.clips) $("clips").add(new Option(clip.name));
for (const id of ["filter", "status", "sort", "descending", "only-ticked"]) $(id).oninput = list;
$("previous").onclick = turn(-1);
$("next").onclick = turn(1);
$("save").onclick = save;
$("clips").oninput = showClip;
$("clip").hidden = !data.clips.length;
$("clips").parentElement.hidden = data.clips.length < 2;
countTicks();
list();
if (data.clips.length) showClip();
