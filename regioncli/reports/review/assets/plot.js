// Confidence above and divergence below, by frame. It is drawn in screen pixels, so its text keeps its size.
const PLOT = { left: 36, right: 8, top: 16, gap: 18, bottom: 18, letter: 7 };
const TRACK_COLOURS = ["#2b7de9", "#e08a00", "#1fa37a", "#c45ab3", "#8a6d3b", "#17a5c4", "#7a7f8a"];

// `points` are a clip's items in order of time. Returns a function that moves the cursor; a click calls `pick`.
function drawPlot(svg, clip, points, pick) {
  svg.replaceChildren();
  const { width, height } = svg.getBoundingClientRect(), right = width - PLOT.right, bottom = height - PLOT.bottom;
  const first = points[0].frame, span = Math.max(points.at(-1).frame - first, 1);
  const x = (frame) => PLOT.left + ((frame - first) / span) * (right - PLOT.left);
  const upright = (frame, kind) => addShape(svg, "line", { class: kind, x1: x(frame), x2: x(frame), y1: PLOT.top, y2: bottom });
  const tracks = Map.groupBy(points.filter((item) => item.row.object != null), (item) => item.row.object);
  const colours = new Map([...tracks.keys()].map((object, at) => [object, TRACK_COLOURS[at % TRACK_COLOURS.length]]));
  const panelHeight = (bottom - PLOT.top - PLOT.gap) / 2;

  ["confidence", "divergence"].forEach((measure, panel) => {
    const top = PLOT.top + panel * (panelHeight + PLOT.gap);
    const low = points.reduce((least, item) => Math.min(least, item.row[measure] ?? 0), 0);
    const high = points.reduce((most, item) => Math.max(most, item.row[measure] ?? 0), 1);
    const y = (value) => top + (panelHeight * (high - value)) / (high - low);
    addShape(svg, "text", { x: PLOT.left + 4, y: top - 4 }, measure);
    for (const value of [low, high]) {
      addShape(svg, "line", { x1: PLOT.left, x2: right, y1: y(value), y2: y(value) });
      addShape(svg, "text", { x: PLOT.left - 5, y: y(value) + 4, "text-anchor": "end" }, +value.toFixed(1));
    }
    for (const [object, track] of tracks) {
      const d = track.map((item, at) => item.row[measure] == null ? "" : (track[at - 1]?.row[measure] == null ? "M" : "L")
        + `${x(item.frame).toFixed(1)} ${y(item.row[measure]).toFixed(1)}h0`).join("");
      addShape(svg, "path", { d, stroke: colours.get(object), "data-object": object });
    }
  });
  labelFrames(svg, points, x, right, height - 4);
  for (const frame of clip.keyframes) addShape(upright(frame, "keyframe"), "title", {}, "keyframe");
  for (const at of clip.suggested) addShape(upright(items[at].frame, "suggested"), "title", {}, "a keyframe would help here");
  svg.onclick = (event) => pick(first + (span * (event.clientX - svg.getBoundingClientRect().left - PLOT.left)) / (right - PLOT.left));

  const cursor = upright(first, "cursor"), caption = addShape(svg, "text", { x: right, y: PLOT.top - 4, "text-anchor": "end" });
  return (item) => {
    cursor.setAttribute("transform", `translate(${x(item.frame) - x(first)})`);
    caption.textContent = headingOf(item);
    caption.style.fill = colours.get(item.row.object) ?? "";
    for (const path of svg.querySelectorAll("path")) path.classList.toggle("chosen", path.dataset.object === String(item.row.object));
  };
}

// As many frame names as fit side by side.
function labelFrames(svg, points, x, right, y) {
  let free = 0;
  for (const item of points) {
    const name = String(item.row.frame).split("/").at(-1), width = name.length * PLOT.letter;
    const left = Math.max(0, x(item.frame) - width / 2);
    if (left < free || (free && left + width > right + PLOT.right)) continue;
    addShape(svg, "text", { class: "frame", x: left, y }, name);
    free = left + width + 4 * PLOT.letter;
  }
}
