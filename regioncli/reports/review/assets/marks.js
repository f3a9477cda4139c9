// The reviewer's marks. Each has an entry of its own in the browser's storage, so two tabs never erase each other's.
const MARK_PREFIX = `regioncli ${location.pathname} `;
const marks = new Map();

// A browser may deny storage to a page on disk; marks then last until it is closed.
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

// Until the reviewer says otherwise, an item bears the decision that the run applied.
function markOf(item) {
  return marks.get(item.key)?.run === data.run ? marks.get(item.key).decision : item.row.decision ?? "";
}

function setMark(item, decision) {
  const mark = { run: data.run, result: resultOf(item), decision };
  marks.set(item.key, mark);
  stored((storage) => storage.setItem(MARK_PREFIX + item.key, JSON.stringify(mark)));
}

function toggleMark(item, decision) {
  setMark(item, markOf(item) === decision ? "" : decision);
  showMarks();
}

function resultOf(item) {
  return item.row.fingerprint ?? JSON.stringify(item.row);
}

// Marks of an earlier run are offered, never assumed, and only for items whose result is still the same.
function earlierMarks() {
  return items.filter((item) => {
    const mark = marks.get(item.key);
    return mark?.decision && mark.run !== data.run && mark.result === resultOf(item) && !item.row.decision;
  });
}

function takeOverMarks() {
  for (const item of earlierMarks()) setMark(item, marks.get(item.key).decision);
  showMarks();
}

function readMarks() {
  stored((storage) => {
    for (const name of Object.keys(storage).filter((name) => name.startsWith(MARK_PREFIX))) {
      marks.set(name.slice(MARK_PREFIX.length), JSON.parse(storage.getItem(name)));
    }
  });
  showMarks();
}

function showMarks() {
  for (const card of $("items").children) showMark(card);
  const count = items.filter(markOf).length, earlier = earlierMarks().length;
  $("save").textContent = `Save ${count} ${count === 1 ? "decision" : "decisions"}`;
  $("save").disabled = !count && !data.columns.includes("decision");
  $("earlier").hidden = !earlier;
  $("earlier").firstChild.textContent = `Unchanged items that you marked in an earlier run: ${earlier}.`;
}
