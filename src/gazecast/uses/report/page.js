const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const video = document.querySelector("video");
const plots = [...document.querySelectorAll(".plot")];
const cuts = new Set(data.cuts);
const INTO_FRAME = 0.002; // seconds: a seek to a frame's very start may show the one before

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const now = () => clamp(video.currentTime - data.lead, 0, data.duration);
const seek = (time) => (video.currentTime = clamp(time, 0, data.duration) + data.lead + INTO_FRAME);

// The index of the last item at or before `time`, or -1.
function lastAt(items, time, timeOf = (item) => item) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(items[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const colourBytes = Uint8ClampedArray.from(data.colours);
const colours = new Uint32Array(colourBytes.buffer);
const [width, height] = data.heatSize;
const small = Object.assign(document.createElement("canvas"), { width, height });
const canvas = Object.assign(byId("heat"), { width: 5 * width, height: 5 * height });
const context = canvas.getContext("2d", { willReadFrequently: true });
const levels = await inflate(data.heat);

// Levels are blended between samples and enlarged first, and only then coloured, so that the contours are smooth.
function drawHeat(sample, time) {
  const isLast = sample + 1 === data.times.length || cuts.has(data.times[sample + 1]);
  const along = isLast ? 0 : (time - data.times[sample]) / (data.times[sample + 1] - data.times[sample]);
  const grey = new ImageData(width, height);
  const cells = width * height;
  for (let cell = 0, at = sample * cells; cell < cells; cell++, at++) {
    grey.data[4 * cell] = along ? levels[at] + along * (levels[at + cells] - levels[at]) : levels[at];
    grey.data[4 * cell + 3] = 255;
  }
  small.getContext("2d").putImageData(grey, 0, 0);
  context.imageSmoothingQuality = "high";
  context.drawImage(small, 0, 0, canvas.width, canvas.height);
  const image = context.getImageData(0, 0, canvas.width, canvas.height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let index = 0; index < pixels.length; index++) pixels[index] = colours[image.data[4 * index]];
  context.putImageData(image, 0, 0);
}

function drawBoxes(time) {
  data.regions.forEach((keyframes, index) => {
    const element = byId("boxes").children[index];
    const at = lastAt(keyframes, time + INTO_FRAME, (keyframe) => keyframe[0]);
    const [from, to] = [keyframes[at], keyframes[at + 1]];
    element.hidden = !(from?.length > 1);
    if (element.hidden) return;
    const along = to?.length > 1 ? (time - from[0]) / (to[0] - from[0]) : 0;
    const [, left, top, right, bottom] = from.map((value, side) => (along ? value + along * (to[side] - value) : value));
    element.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  });
}

function draw() {
  const time = now();
  const sample = Math.max(lastAt(data.times, time), 0);
  canvas.hidden = !byId("show-heat").checked;
  byId("boxes").hidden = !byId("show-boxes").checked;
  if (!canvas.hidden) drawHeat(sample, time);
  drawBoxes(time + data.offset);
  byId("now").textContent = `${time.toFixed(1)} s · focus ${Math.round(100 * data.focus[sample])}%`;
  for (const plot of plots) {
    plot.style.setProperty("--played", `${(100 * time) / data.duration}%`);
    plot.setAttribute("aria-valuenow", time.toFixed(2));
  }
}

let pending = 0;
function drawWhilePlaying() {
  cancelAnimationFrame(pending);
  draw();
  if (!video.paused) pending = requestAnimationFrame(drawWhilePlaying);
}

for (const plot of plots) {
  const seekToPointer = (event) => {
    const { left, width } = plot.getBoundingClientRect();
    seek(((event.clientX - left) / width) * data.duration);
  };
  plot.addEventListener("click", seekToPointer);
  plot.addEventListener("mousemove", (event) => event.buttons === 1 && seekToPointer(event));
  plot.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    seek(now() + step);
  });
}
for (const button of document.querySelectorAll("button[data-time]")) {
  button.addEventListener("click", () => {
    seek(Number(button.dataset.time));
    video.scrollIntoView({ block: "nearest" });
  });
}
for (const name of ["play", "seeking", "seeked", "loadeddata"]) video.addEventListener(name, drawWhilePlaying);
for (const id of ["show-heat", "show-boxes"]) byId(id).addEventListener("change", draw);

const showError = () => (byId("no-video").hidden = !video.error);
video.addEventListener("error", showError);
showError();
byId("ramp").getContext("2d").putImageData(new ImageData(colourBytes, 256, 1), 0, 0);
drawWhilePlaying();
