// A card's pictures: the whole item, or one of its close-ups.
const PANELS = { before: "before", after: "after", beforeErrors: "errors before", afterErrors: "errors after" };
if (data.clips.length) Object.assign(PANELS, { after: "tracked", afterErrors: "errors" });

// Returns the drawing that lies over the picture, in the image's own pixels.
function addFigure(parent, view, layer, caption) {
  const figure = add(parent, "figure", { className: layer.endsWith("Errors") ? "errors" : "" });
  const stack = add(figure, "div", { className: "stack" });
  add(stack, "img", { src: view.image, alt: "" });
  if (view[layer]) add(stack, "img", { src: view[layer], alt: caption });
  add(figure, "figcaption", { textContent: caption });
  return addShape(stack, "svg", view.box ? { viewBox: view.box.join(" ") } : {});
}

function addBox(drawing, [x, y, width, height], title, onclick) {
  const box = addShape(drawing, "rect", { x, y, width, height });
  addShape(box, "title", {}, title);
  box.onclick = (event) => {
    event.stopPropagation();
    onclick();
  };
  return box;
}

async function showPictures(card) {
  const { item } = card, holder = card.querySelector(".pictures"), seen = lastSeen(item);
  const [view, earlier] = await Promise.all([item, seen].map(async (each) => each?.file && (await loadViews(each.file))[each.view]));
  if (!view) return holder.append(`The picture is missing: keep ${item.file} beside this page.`);
  const closeUps = view.closeUps ?? [], buttons = card.querySelector(".zoom");
  const unused = ["reverted", "held"].includes(item.row.status);

  // 0 is the whole item.
  card.zoomTo = (level) => {
    card.zoom = level % (closeUps.length + 1);
    const shown = closeUps[card.zoom - 1] ?? view;
    holder.replaceChildren();
    holder.classList.toggle("close", card.zoom > 0);
    if (earlier) addFigure(holder, earlier, "after", `object ${item.row.object}, as seen in ${seen.row.frame}`);
    for (const [layer, title] of Object.entries(PANELS)) {
      if (!shown[layer] && (layer !== "before" || earlier)) continue;
      const words = !shown[layer] ? "image" : layer === "after" && earlier ? "this frame" : title;
      const place = card.zoom ? ` at x ${shown.box[0]}, y ${shown.box[1]}` : "";
      const drawing = addFigure(holder, shown, layer, words + (unused && layer.startsWith("after") ? " (not used)" : "") + place);
      if (!card.zoom) closeUps.forEach((closeUp, at) => addBox(drawing, closeUp.box, `zoom ${at + 1}`, () => card.zoomTo(at + 1)));
    }
    [...buttons.children].forEach((button, at) => (button.ariaPressed = at === card.zoom));
  };
  if (closeUps.length) addButton(buttons, "whole", () => card.zoomTo(0));
  closeUps.forEach((_, at) => addButton(buttons, `zoom ${at + 1}`, () => card.zoomTo(at + 1)));
  card.zoomTo(0);
  if (view.afterErrors) $("legend").hidden = false;
}
