// The figures on a card. A score before and after is one line, with its change.
const MAIN_FACTS = ["confidence", "confidence_before", data.score, "j", "f", "pixels_changed", "shift"];
const SHOWN_ELSEWHERE = ["status", "label", "message", "decision", "fingerprint", ...data.keys];

function spelt(value) {
  if (typeof value !== "number") return value;
  return value.toLocaleString("en", { maximumFractionDigits: 3 }).replace("-", "−");
}

function spellChange(item, score) {
  const change = changeOf(item, score);
  if (change === null) return null;
  const size = Math.abs(change), sign = change < 0 ? "−" : "+";
  const amount = size && size < 0.001 ? size.toLocaleString("en", { maximumSignificantDigits: 1 }) : spelt(size);
  return `${spelt(item.row[`${score}_before`])} → ${spelt(item.row[`${score}_after`])} (${sign}${amount})`;
}

function addFacts(parent, item) {
  const isPaired = (column) => pairedScores.includes(column.replace(/_(before|after)$/, ""));
  const others = [...pairedScores, ...data.columns.filter((column) => !isPaired(column))];
  const main = add(parent, "dl"), more = add(parent, "details");
  add(more, "summary", { textContent: "more" });
  const rest = add(more, "dl");
  for (const name of new Set([...MAIN_FACTS, ...others])) {
    const text = pairedScores.includes(name) ? spellChange(item, name) : spelt(item.row[name]);
    if (text == null || SHOWN_ELSEWHERE.includes(name)) continue;
    const line = add(MAIN_FACTS.includes(name) ? main : rest, "div");
    line.dataset.fact = name;
    add(line, "dt", { textContent: titleOf(name) });
    add(line, "dd", { textContent: text });
    line.classList.toggle("alarming", name === data.score && item.row.flags.includes("worse"));
  }
  more.hidden = !rest.children.length;
}
