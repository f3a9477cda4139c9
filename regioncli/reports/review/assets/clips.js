// Tracking: the plot follows the current item, and an object can be followed through time.
const itemsByClip = Map.groupBy(items.filter((item) => item.clip != null).sort((a, b) => a.frame - b.frame), (item) => item.clip);
let plotted = null, moveCursor = null;

function trackOf(item) {
  const isSame = (other) => [other.row.object, item.row.object].includes(null) || other.row.object === item.row.object;
  return itemsByClip.get(item.clip).filter(isSame);
}

// For a lost object, the nearest item that shows most of it, not its last sliver: an earlier one, unless it was tracked backward.
function lastSeen(item) {
  if (item.row.status !== "lost" || item.clip == null) return null;
  const track = trackOf(item), areas = track.map((other) => other.row.area).filter(Boolean).sort((a, b) => a - b);
  const seen = track.filter((other) => other.row.area >= 0.8 * areas[areas.length >> 1]);
  return seen.findLast((other) => other.frame < item.frame) ?? seen[0];
}

// Lists the item's object in order of time, so that its neighbours on the page are the frames around it.
function followInTime(item) {
  resetFilters({ sequence: item.row.sequence });
  if (facets.get("object")?.length > 2) facets.get("object").value = item.row.object ?? "";
  $("sort").value = "name";
  $("descending").checked = false;
  list(item);
}

function stepInTime(by) {
  const item = currentItem();
  if (item?.clip == null) return;
  const track = trackOf(item);
  const next = by > 0 ? track.find((other) => other.frame > item.frame) : track.findLast((other) => other.frame < item.frame);
  if (next && listed[position + by] === next) go(position + by);
  else if (next) followInTime(next);
}

function pickFrame(frame) {
  const here = currentItem(), choices = here?.clip === plotted ? trackOf(here) : itemsByClip.get(plotted);
  followInTime(choices.reduce((best, item) => (Math.abs(item.frame - frame) < Math.abs(best.frame - frame) ? item : best)));
}

function showInPlot(item, redraw = false) {
  const clip = data.clips.find(({ name }) => name === (item?.clip ?? plotted)) ?? data.clips[0];
  if (!clip) return;
  if (redraw || clip.name !== plotted) {
    plotted = clip.name;
    $("plot").removeAttribute("hidden");
    moveCursor = drawPlot($("plot"), clip, itemsByClip.get(plotted), pickFrame);
  }
  if (item?.clip === plotted) moveCursor(item);
}

function showAdvice() {
  const MOST = 12;
  const advise = (words, indices) => {
    if (!indices.length) return;
    const line = add($("advice"), "span", { textContent: words });
    for (const at of indices.slice(0, MOST)) addButton(line, items[at].name, () => followInTime(items[at]));
    if (indices.length > MOST) line.append(`and ${indices.length - MOST} more`);
    $("advice").hidden = false;
    return line;
  };
  advise("A keyframe would help most at", data.clips.flatMap((clip) => clip.suggested))?.setAttribute("id", "suggested");
  advise("Lost from", data.clips.flatMap((clip) => clip.losses))?.setAttribute("id", "losses");
}
