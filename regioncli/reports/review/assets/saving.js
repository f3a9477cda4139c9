// decisions.csv, spelt as the report is.
function csvCell(value) {
  const text = typeof value === "string" ? value.replace(/^[=+\-@\t\r]/, "'$&") : String(value ?? "");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveDecisions() {
  readMarks();
  const columns = [...data.keys, ...data.columns.filter((column) => column === "fingerprint")];
  const rows = items.filter(markOf).map((item) => [...columns.map((column) => item.row[column]), markOf(item)]);
  const lines = [[...columns, "decision"], ...rows].map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "decisions.csv" }).click();
}
