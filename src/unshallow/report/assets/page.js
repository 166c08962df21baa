// Starts the page.

const USUAL_COLUMNS = [
  "participant", "channel", "level", "peak_r", "peak_lag", "z_score", "p_fwer", "responsive",
  "unique_gain", "unique_p_fwer", "unique", "ceiling", "hemisphere", "region",
];

async function startExplorer(explorer) {
  const [channels, ...surfaces] = await Promise.all([Channels.read(explorer), ...explorer.surfaces.map(readSurface)]);
  const table = new Table(byId("table-channels"), explorer.table, channels.columns, {
    usual: USUAL_COLUMNS.filter((name) => name !== "peak_lag" || explorer.lags.length > 1),
    sort: [["peak_r", -1]],
    onChoose: (row) => state.set({ chosen: channels.channelOf(row) }),
    isChosen: (row) => channels.channelOf(row) === channels.chosen,
  });
  state.watch(["chosen"], () => table.markChosen());
  new ChannelMap(channels, surfaces);
  new ChosenChannel(channels);
  byId("save-summary").onclick = () => {
    const rows = [...byId("summary").rows].map((line) => [...line.cells].map((cell) => cell.textContent));
    if (explorer.simulated) rows.forEach((row, at) => row.push(at ? "True" : "simulated"));
    save("summary.tsv", tsvOf(rows));
  };
}

// A table is unpacked when it is first opened.
async function startTable(described) {
  const details = byId(`table-${described.name}`);
  if (!details.open) await new Promise((resolve) => details.addEventListener("toggle", resolve, { once: true }));
  new Table(details, described, await readTable(described));
}

async function copyMethods() {
  const text = byId("methods-text");
  try {
    await navigator.clipboard.writeText(text.innerText);
    byId("copied").textContent = "Copied.";
  } catch {
    // Browsers keep the clipboard from a page that is served over plain HTTP.
    getSelection().selectAllChildren(text);
    byId("copied").textContent = "The text is selected. Copy it with Ctrl+C or ⌘C.";
  }
}

const data = JSON.parse(byId("data").textContent);
for (const button of document.querySelectorAll("[data-figure]")) {
  const image = button.closest("figure").querySelector("img");
  button.onclick = () => save(`${button.dataset.figure}.svg`, bytesOf(image.src.split(",")[1]));
}
byId("copy-methods").onclick = copyMethods;
data.tables.forEach(startTable);
if (data.explorer) await startExplorer(data.explorer);
document.body.dataset.ready = "true";
