// Confidence above, divergence below, by frame.
const PLOT = { left: 44, right: 992, height: 92, tops: [18, 138], bottom: 230 };
const TRACK_COLOURS = ["#2b7de9", "#e08a00", "#1fa37a", "#c45ab3", "#8a6d3b", "#17a5c4", "#7a7f8a"];

function shape(parent, tag, attributes, text = "") {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// Draws the clip and returns a function that moves the cursor to an item. A click calls `pick` with a frame.
function drawPlot(svg, clip, items, pick) {
  svg.replaceChildren();
  const points = clip.points
    .map(([index, frame, track, divergence]) => ({ index, frame, track, divergence, confidence: items[index].confidence }))
    .sort((a, b) => a.frame - b.frame);
  const first = points[0].frame, span = Math.max(points.at(-1).frame - first, 1);
  const x = (frame) => PLOT.left + ((frame - first) / span) * (PLOT.right - PLOT.left);
  const upright = (frame, kind) =>
    shape(svg, "line", { class: kind, x1: x(frame), x2: x(frame), y1: PLOT.tops[0], y2: PLOT.bottom });
  const tracks = [...new Set(points.map((point) => point.track))];
  const colour = (track) => TRACK_COLOURS[tracks.indexOf(track) % TRACK_COLOURS.length];

  ["confidence", "divergence"].forEach((measure, panel) => {
    const low = points.reduce((least, point) => Math.min(least, point[measure] ?? 0), 0);
    const high = points.reduce((most, point) => Math.max(most, point[measure] ?? 0), 1);
    const y = (value) => PLOT.tops[panel] + (PLOT.height * (high - value)) / (high - low);
    shape(svg, "text", { x: PLOT.left + 4, y: PLOT.tops[panel] - 6 }, measure);
    for (const value of [low, (low + high) / 2, high]) {
      shape(svg, "line", { x1: PLOT.left, x2: PLOT.right, y1: y(value), y2: y(value) });
      shape(svg, "text", { x: PLOT.left - 6, y: y(value) + 3, "text-anchor": "end" }, +value.toPrecision(2));
    }
    const paths = new Map(tracks.map((track) => [track, { steps: "", open: false }]));
    for (const point of points) {
      const path = paths.get(point.track), known = point[measure] !== null;
      if (known) path.steps += `${path.open ? "L" : "M"}${x(point.frame).toFixed(1)} ${y(point[measure]).toFixed(1)}h0`;
      path.open = known;
    }
    for (const [track, path] of paths) shape(svg, "path", { d: path.steps, stroke: colour(track) });
  });
  const legend = shape(svg, "text", { x: PLOT.right - 10, y: 10, "text-anchor": "end" });
  for (const track of tracks.slice(0, 12)) shape(legend, "tspan", { dx: 10, style: `fill:${colour(track)}` }, track);
  for (let frame = first; frame <= first + span; frame += Math.ceil(span / 12)) {
    shape(svg, "text", { x: x(frame), y: PLOT.bottom + 14, "text-anchor": "middle" }, frame);
  }
  for (const frame of clip.keyframes) shape(upright(frame, "keyframe"), "title", {}, "keyframe");
  for (const frame of clip.suggested) shape(upright(frame, "suggested"), "title", {}, "a keyframe would help here");

  svg.onclick = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    pick(first + (span * (at.x - PLOT.left)) / (PLOT.right - PLOT.left));
  };
  const cursor = upright(first, "cursor"), frames = new Map(points.map((point) => [point.index, point.frame]));
  return (index) => {
    cursor.setAttribute("visibility", frames.has(index) ? "visible" : "hidden");
    cursor.setAttribute("transform", `translate(${x(frames.get(index) ?? first) - x(first)})`);
  };
}
