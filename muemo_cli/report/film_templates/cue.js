const player = byId("player"), length = data.end - data.start;
const across = (time) => `${(100 * (time - data.start)) / length}%`;
const planeX = (valence) => 40 + ((valence - 1) / 6) * 350, planeY = (energy) => 360 - ((energy - 1) / 6) * 350;
let shownRow;

function draw(tag, attributes, text = "") {
  const element = document.createElementNS(byId("plane").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return byId("plane").appendChild(element);
}

function drawReel() {
  byId("mel").hidden = !data.spectrogram;
  if (data.spectrogram) byId("spectrogram").src = `data:image/jpeg;base64,${data.spectrogram}`;
  for (const [text, height] of data.hertz) byId("mel").append(make("span", { style: { bottom: `${100 * height}%` } }, text));
  for (const row of data.rows) {
    const emotion = row.top[0]?.[0], text = emotion ? label(emotion) : row.note;
    const { rgb = "none", ink = "#555" } = data.emotions[emotion] ?? {};
    const style = { left: across(row.start), width: across(data.start + row.end - row.start), background: rgb, color: ink };
    byId("band").append(make("div", { style, title: text }, text));
    const times = `${clock(row.start)}–${clock(row.end)}`;
    const cells = [[row.timecode_in ? `${row.timecode_in}  (${times})` : times], topThree(row)];
    row.line = make("tr", { onclick: () => seek(row.start + 0.01) }, ...cells.map((cell) => make("td", {}, ...cell)));
    byId("passages").append(row.line);
  }
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600].find((step) => length / step <= 12) ?? 14400;
  for (let time = Math.ceil(data.start / step) * step; time < data.end; time += step) {
    byId("axis").append(make("span", { style: { left: across(time) } }, clock(time)));
  }
}

function drawPlane() {
  byId("plane-section").hidden = !data.path.length;
  for (let mark = 1; mark <= 7; mark++) {
    draw("path", { d: `M${planeX(mark)} 10V360M40 ${planeY(mark)}H390`, stroke: mark === 4 ? "#aaa" : "#e6e6e6" });
    draw("text", { x: planeX(mark), y: 376 }, mark);
    draw("text", { x: 29, y: planeY(mark) + 4 }, mark);
  }
  draw("text", { x: 215, y: 395 }, "valence: negative to positive");
  draw("text", { transform: "translate(12 185) rotate(-90)" }, "energy: low to high");
  const steps = data.path.map((point) => `${point.joined ? "L" : "M"}${planeX(point.valence)} ${planeY(point.energy)}`);
  draw("path", { d: steps.join(""), fill: "none", stroke: "#999" });
  for (const point of data.path) {
    const fill = data.emotions[point.emotion].rgb;
    const dot = draw("circle", { cx: planeX(point.valence), cy: planeY(point.energy), r: 4.5, fill, stroke: "#fff" });
    dot.append(draw("title", {}, `${clock(point.time)} ${label(point.emotion)}`));
    dot.onclick = () => seek(point.time);
  }
  return draw("circle", { id: "here", r: 9, fill: "none", stroke: "#00b8d4", "stroke-width": 3 });
}

// The place on the path at a time: between two points if they are joined, else the nearer one.
function placeAt(time) {
  const index = data.path.findIndex((point) => point.time >= time);
  if (index <= 0) return data.path.at(index);
  const [before, after] = data.path.slice(index - 1), share = (time - before.time) / (after.time - before.time);
  const between = (name) => before[name] + (after[name] - before[name]) * (after.joined ? share : Math.round(share));
  return { valence: between("valence"), energy: between("energy") };
}

function show(time) {
  const row = data.rows.findLast((row) => row.start <= time && time <= row.end + 0.1);
  byId("playhead").style.left = across(Math.min(time, data.end));
  byId("time").textContent = `At ${clock(time)}`;
  const place = row?.top.length && placeAt(time);
  here.setAttribute("visibility", place ? "visible" : "hidden");
  if (place) here.setAttribute("transform", `translate(${planeX(place.valence)} ${planeY(place.energy)})`);
  if (row === shownRow) return;
  shownRow?.line.classList.remove("current");
  row?.line.classList.add("current");
  shownRow = row;
  const bar = ([emotion, share]) =>
    make("div", {}, named(emotion, share), make("i", { style: { width: percent(share), background: data.emotions[emotion].rgb } }));
  byId("now").replaceChildren(...(row?.top.length ? row.top.slice(0, 3).map(bar) : row ? topThree(row) : []));
}

function seek(time) {
  if (data.mp3) player.currentTime = time - data.start;
  show(time);
}

function follow() {
  show(data.start + player.currentTime);
  if (!player.paused) requestAnimationFrame(follow);
}

byId("overall").append("Overall: ", ...topThree(data.overall));
drawReel();
const here = drawPlane();
player.hidden = !data.mp3;
if (data.mp3) {
  const text = atob(data.mp3), bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  player.src = URL.createObjectURL(new Blob([bytes], { type: "audio/mpeg" }));
}
player.onplay = follow;
player.ontimeupdate = () => show(data.start + player.currentTime);
byId("reel").onclick = (event) => {
  const box = byId("reel").getBoundingClientRect();
  seek(data.start + (length * (event.clientX - box.left)) / box.width);
};
show(data.start);
