// Which items are listed.
const FACETS = { sequence: "any clip", label: "any label", object: "any object", annotation: "id" };
const facets = new Map();
let onlyImage = null;

function setUpFilters() {
  const flags = ["doubtful", "worse"].filter((flag) => document.querySelector(`[data-shows="${flag}"]`));
  for (const name of [...flags, ...new Set(items.map((item) => item.row.status))]) $("show").add(new Option(name, name));
  for (const name of data.decisions) $("show").add(new Option(`marked ${name}`, `marked ${name}`));
  $("show").add(new Option("not marked", "marked "));
  for (const column of Object.keys(FACETS).filter((column) => data.columns.includes(column))) {
    const properties = { id: `only-${column}`, ariaLabel: `Only this ${column}` };
    const typed = column === "annotation";  // there may be too many for a menu
    const control = add($("facets"), typed ? "input" : "select", properties);
    facets.set(column, control);
    if (typed) Object.assign(control, { type: "search", placeholder: FACETS[column] });
    else {
      const values = new Set(items.map((item) => String(item.row[column] ?? "")).filter(Boolean));
      control.add(new Option(FACETS[column], ""));
      for (const value of [...values].sort(collator.compare)) control.add(new Option(value, value));
    }
  }
}

function resetFilters(wanted = {}) {
  $("search").value = $("show").value = "";
  for (const [column, control] of facets) control.value = wanted[column] ?? "";
  onlyImage = null;
}

function filtered() {
  const show = $("show").value, chosen = [...facets].filter(([, control]) => control.value);
  const found = (onlyImage ? itemsByImage.get(onlyImage) : items)
    .filter((item) => ["", item.row.status, ...item.row.flags, `marked ${markOf(item)}`].includes(show))
    .filter((item) => chosen.every(([column, control]) => String(item.row[column]) === control.value));
  return searched(found, $("search").value.trim().toLowerCase());
}

// A search that is some item's whole label or id means just that: "car" then leaves out "carrot".
function searched(found, phrase) {
  if (!phrase) return found;
  const texts = (item, columns) => columns.map((column) => String(item.row[column] ?? "").toLowerCase());
  const isExact = (item) => texts(item, ["label", ...data.keys]).includes(phrase);
  if (items.some(isExact)) return found.filter(isExact);
  const words = phrase.split(/\s+/);
  return found.filter((item) => {
    item.text ??= texts(item, ["title", "label", "message", ...data.keys]).join(" ");
    return words.every((word) => item.text.includes(word));
  });
}
