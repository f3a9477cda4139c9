// The order of the list.
const sortKeys = new Map();

function setUpSorting() {
  const offer = (value, title, key) => {
    if (sortKeys.has(value)) return;
    sortKeys.set(value, key);
    $("sort").add(new Option(title, value));
  };
  const offerColumn = (column) => offer(column, titleOf(column), (item) => item.row[column]);
  // A failed item has no confidence, and comes before the least confident.
  const confidence = (item) => (item.row.status === "failed" ? -1 : item.row.confidence);
  offer("confidence", data.columns.includes("confidence") ? "confidence" : "failures first", confidence);
  if (data.columns.includes("confidence_before")) offerColumn("confidence_before");
  for (const score of new Set([data.score, ...pairedScores].filter(Boolean))) {
    offer(`${score}_change`, `change in ${titleOf(score)}`, (item) => changeOf(item, score));
  }
  offer("name", data.clips.length ? "time" : "name", (item) => (data.clips.length ? item.index : item.name));
  data.columns.filter((column) => column !== "fingerprint").forEach(offerColumn);
}

function sorted(found) {
  const key = sortKeys.get($("sort").value), sign = $("descending").checked ? -1 : 1;
  return found.toSorted((first, second) => {
    const a = key(first), b = key(second);
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof a === "string" || typeof b === "string" ? collator.compare(a, b) : a - b);
  });
}
