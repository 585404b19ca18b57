const PAGE = 500;
const shareOf = (row, emotion) => row.top.find(([name]) => name === emotion)?.[1];
const textOrder = new Intl.Collator(undefined, { numeric: true }).compare;
const stack = (row) =>
  make("div", { className: "stack" }, ...row.top.map(([emotion, share]) =>
    make("i", { title: `${label(emotion)} ${percent(share)}`, style: { flex: share, background: data.emotions[emotion].rgb } })));

// `value` is what a column sorts by, and `cell` shows a row that has one. Numbers sort downwards first, unless `rising`.
const columns = [
  { title: "rank", value: (row) => row.rank, cell: String, rising: true },
  { title: "match", value: (row) => row.match, cell: percent },
  { title: "recording", value: (row) => row.id, cell: String, kind: "name", rising: true },
  { title: "time", value: (row) => row.start, cell: (start, row) => `${clock(start)}–${clock(row.end)}`, rising: true },
  { title: "top emotion", value: (row) => row.top[0]?.[0], cell: (emotion) => named(emotion), kind: "top", rising: true },
  { title: "mix", value: (row) => row.top[0]?.[1], cell: (share, row) => stack(row), kind: "mix" },
  ...Object.entries(data.emotions).map(([emotion, { colour }]) =>
    ({ title: `${emotion}\n(${colour})`, value: (row) => shareOf(row, emotion), cell: percent })),
  ...["valence", "energy"].map((name) => ({ title: name, value: (row) => row[name], cell: (value) => value.toFixed(1) })),
].filter((column) => column.kind || data.rows.some((row) => column.value(row) !== undefined));
let most = PAGE;

function line(row) {
  const cells = [];
  for (const column of columns) {
    const value = column.value(row);
    if (column.kind === "top" && value === undefined) {
      cells.push(make("td", { colSpan: columns.length - cells.length }, ...topThree(row)));
      break;
    }
    cells.push(make("td", { className: column.kind ?? "number" }, value === undefined ? "" : column.cell(value, row)));
  }
  return make("tr", {}, ...cells);
}

function render() {
  const wanted = byId("filter").value.toLowerCase();
  const rows = data.rows.filter((row) => `${row.id} ${row.top[0]?.[0] ?? ""}`.toLowerCase().includes(wanted));
  byId("rows").replaceChildren(...rows.slice(0, most).map(line));
  byId("shown").textContent = `${Math.min(most, rows.length)} of ${data.rows.length} rows. Click a heading to sort.`;
  byId("more").hidden = rows.length <= most;
}

function sortBy(column, heading) {
  const rising = heading.ariaSort ? heading.ariaSort === "descending" : column.rising;
  for (const other of byId("head").children) other.ariaSort = null;
  heading.ariaSort = rising ? "ascending" : "descending";
  data.rows.sort((one, other) => {
    const [a, b] = [column.value(one), column.value(other)];
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return (typeof a === "string" ? textOrder(a, b) : a - b) * (rising ? 1 : -1);
  });
  render();
}

for (const column of columns) {
  const heading = make("th", { className: column.kind ?? "number" });
  heading.append(make("button", { onclick: () => sortBy(column, heading) }, column.title));
  byId("head").append(heading);
}
byId("filter").oninput = render;
byId("more").onclick = () => {
  most += PAGE;
  render();
};
render();
