// Getting an image's views: from the page itself, or from its file beside the page.
const loading = new Map();

// Called by each file of pictures as it loads.
function receive(views) {
  document.currentScript.views = views;
}

async function loadViews(file) {
  if (data.previews[file]) return data.previews[file];
  if (!loading.has(file)) loading.set(file, loadScript(file).finally(() => loading.delete(file)));
  return loading.get(file);
}

function loadScript(file) {
  return new Promise((resolve) => {
    const script = add(document.head, "script", { src: file.split("/").map(encodeURIComponent).join("/") });
    script.onload = script.onerror = () => {
      script.remove();
      if (!script.views) warnOfMissingFolder(file.split("/")[0]);
      resolve(script.views ?? []);
    };
  });
}

function warnOfMissingFolder(folder) {
  $("missing").textContent = `Pictures are missing. Put the whole folder ${folder} beside this page, and reload it.`;
  $("missing").hidden = false;
}

// The first cards have their pictures in the page, and would not show that the folder was left behind.
function checkFolder() {
  const outside = items.find((item) => item.file && !data.previews[item.file]);
  if (outside) loadViews(outside.file);
}
