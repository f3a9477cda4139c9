// All the objects of one image together.
let choicesBeforeScene = [];

function toggleScene(item) {
  if (onlyImage) {
    for (const [control, value] of choicesBeforeScene) control.value = value;
    onlyImage = null;
    return list(item);
  }
  choicesBeforeScene = [$("search"), $("show"), ...facets.values()].map((control) => [control, control.value]);
  resetFilters();
  onlyImage = item.image;
  document.body.classList.remove("large");
  list(item);
  $("scene").scrollIntoView();
}

async function showScene() {
  $("scene").hidden = !onlyImage;
  $("scene").replaceChildren();
  if (!onlyImage) return;
  const objects = itemsByImage.get(onlyImage), { row } = objects[0], head = add($("scene"), "p");
  add(head, "h2", { textContent: `${row.image ?? row.frame}: ${objects.length} objects` });
  addButton(head, "Back to all images", () => toggleScene(currentItem()));
  const holder = add($("scene"), "div", { className: "pictures" }), file = objects.find((item) => item.file)?.file;
  const views = file ? await loadViews(file) : [], scene = views.find((view) => view.scene);
  if (!scene) return holder.remove();
  const area = ({ view }) => views[view].box[2] * views[view].box[3];
  const largestFirst = objects.filter((item) => item.file).sort((a, b) => area(b) - area(a));
  for (const layer of ["before", "after"].filter((name) => scene[name])) {
    const drawing = addFigure(holder, scene, layer, `${PANELS[layer]}: click an object to go to its card`);
    for (const item of largestFirst) addBox(drawing, views[item.view].box, headingOf(item), () => reveal(item));
  }
}
