// Starting the page.
setUpFilters();
setUpSorting();
document.body.classList.toggle("scored", Boolean(data.score) || data.columns.includes("j"));

$("choices").oninput = () => list();
$("unfold").onclick = () => ($("unfold").ariaExpanded = $("unfold").ariaExpanded !== "true");
$("previous").onclick = () => turnPage(-1);
$("next").onclick = () => turnPage(1);
$("save").onclick = saveDecisions;
$("earlier").lastChild.onclick = takeOverMarks;
for (const tile of $("totals").children) {
  tile.onclick = () => {
    resetFilters();
    $("show").value = tile.dataset.shows;
    if (tile.dataset.shows === "worse") $("sort").value = `${data.score}_change`;
    list();
  };
}
addEventListener("keydown", onKey);
addEventListener("pointerdown", () => (tabbing = false));
addEventListener("scroll", followScrolling);
addEventListener("resize", () => showInPlot(currentItem(), true));
addEventListener("storage", readMarks);
addEventListener("focus", readMarks);
new ResizeObserver(measureToolbar).observe($("toolbar"));

showAdvice();
list();
readMarks();
checkFolder();
