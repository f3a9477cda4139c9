// The run's items, each with its row of the report.
const data = JSON.parse($("data").textContent);
const items = data.items.map((values, index) => {
  const row = Object.fromEntries(data.fields.map((name, at) => [name, values[at]]));
  const [file, view] = row.preview ?? [], [clip, frame] = row.moment ?? [];
  const name = String(row.title ?? row.image ?? row.frame ?? row.sequence ?? "");
  const key = JSON.stringify(data.keys.map((column) => row[column]));
  const image = JSON.stringify([row.sequence, row.image ?? row.frame]);
  return { index, row, name, key, image, file, view, clip, frame };
});
const itemsByImage = Map.groupBy(items, (item) => item.image);
const collator = new Intl.Collator(undefined, { numeric: true });

function titleOf(column) {
  return data.titles[column] ?? column.replaceAll("_", " ");
}

// The names of the scores that the report has before and after.
const pairedScores = data.columns.filter((column) => column.endsWith("_after")).map((column) => column.slice(0, -6));

function changeOf(item, score) {
  const before = item.row[`${score}_before`], after = item.row[`${score}_after`];
  return before == null || after == null ? null : after - before;
}
