"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const percent = (share) => `${Math.round(100 * share)}%`;
const label = (emotion) => `${emotion} (${data.emotions[emotion].colour})`;

// Children that are strings become text nodes, never markup.
function make(tag, properties = {}, ...children) {
  const { style = {}, ...others } = properties;
  const element = Object.assign(document.createElement(tag), others);
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}

function named(emotion, share) {
  const swatch = make("span", { className: "swatch", style: { background: data.emotions[emotion].rgb } });
  return make("span", { className: "named" }, swatch, label(emotion), share === undefined ? "" : ` ${percent(share)}`);
}

function topThree(row) {
  if (!row.top.length) return [make("span", { className: "quiet" }, row.note)];
  return row.top.slice(0, 3).map(([emotion, share]) => named(emotion, share));
}

function clock(seconds) {
  const whole = Math.floor(seconds), two = (number) => String(number).padStart(2, "0");
  const hours = Math.floor(whole / 3600), minutes = Math.floor(whole / 60) % 60;
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

document.title = byId("title").textContent = data.title;
byId("legend").append(...Object.keys(data.emotions).map((emotion) => named(emotion)));
