// The main part of the page: the figures, the layers, the map with its legend, and the curves.

import { drawGlobal, drawLocal } from "./curves.js";
import { Sheet, element, grouped, setText } from "./dom.js";
import { MapView } from "./map.js";

const ARRAYS = {
  int16: Int16Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};
const FIGURES = {
  covered: "Users served",
  best: "Best on the sites",
  mean: "Mean so far",
  time: "Time",
  step: "Step",
  episode: "Episode",
  epsilon: "ε",
};
const LEGEND = {
  served: "Served, in its station's colour",
  unserved: "Unserved",
  site: "Site",
  station: "Station and footprint",
  trail: "Trail",
  destination: "Destination",
  link: "Broadcast",
  failed: "Failed",
  best: "Best placement",
};
// An area at least this much wider than tall has the curves below it; any other, beside it.
const WIDE = 1.35;
// A frame or a request is lost when the connection drops for a moment.
const REMINDER_MS = 3000;

// Kept here, so that the choices outlast a view.
const layers = { best: false, link: true, station: null };

function clock(seconds, [unitS]) {
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const [hours, minutes] = [(seconds / 3600) % 24, (seconds / 60) % 60];
  if (unitS === 1) return `${grouped(seconds)} s`;
  if (unitS === 86400) return `${Math.floor(seconds / 86400)} d ${two(hours)}:${two(minutes)}`;
  return `${Math.floor(seconds / 3600)}:${two(minutes)}:${two(seconds % 60)}`;
}

function figureTexts(scene, frame) {
  const { best, epsilon } = frame;
  const proved = best && best.bound <= best.covered;
  return {
    covered: `${grouped(frame.covered)} of ${grouped(frame.present)}`,
    best: best ? `${proved ? "" : "≥ "}${grouped(best.covered)}` : frame.bestNote ? "–" : "…",
    mean: frame.mean < 1000 ? frame.mean.toFixed(1) : grouped(Math.round(frame.mean)),
    time: clock(frame.step * scene.stepS, scene.timeUnit),
    step: grouped(frame.step),
    episode: grouped(frame.episode),
    epsilon: epsilon === null ? "–" : String(Number(epsilon.toPrecision(3))),
  };
}

function note(frame) {
  const drawn = grouped(frame.users.length);
  const notes = [
    frame.isSample && `Drawing a sample of ${drawn} users; the figures count all.`,
    frame.station !== null && !frame.values && "This learner gives no values for the sites.",
    layers.best && frame.bestNote && `No best placement: ${frame.bestNote}.`,
  ];
  return notes.filter(Boolean).join(" ");
}

function render({ model, el }) {
  let scene, frame, waiting, isBehind;

  const ask = (again) =>
    model.send({ run: frame?.run, version: again ? null : frame.version, station: layers.station });

  const askNext = () => ask(frame.station !== layers.station);

  const redraw = () => {
    waiting ??= requestAnimationFrame(() => {
      waiting = null;
      if (!frame) return;
      if (isBehind) askNext();
      isBehind = false;
      draw();
    });
  };

  const choose = (station) => {
    layers.station = station;
    learnt.value = station ?? "";
    ask(true);
  };

  const toggle = (name, label) => {
    const box = element("input", { type: "checkbox", checked: layers[name] });
    box.onchange = () => {
      layers[name] = box.checked;
      redraw();
    };
    return element("label", {}, box, label);
  };

  const keyed = (labels, make) =>
    Object.fromEntries(Object.entries(labels).map(([name, label]) => [name, make(name, label)]));
  const figures = keyed(FIGURES, (name) => element("dd", { id: `sky-${name}` }));
  const legend = keyed(LEGEND, (name, label) =>
    element("li", {}, element("i", { className: `sky-key-${name}` }), label),
  );
  const learnt = element("select", { ariaLabel: "Learnt by" });
  learnt.onchange = () => choose(learnt.value === "" ? null : Number(learnt.value));

  const mapSheet = new Sheet("sky-map", "The map", redraw);
  const globalSheet = new Sheet("sky-global", "Global coverage over time", redraw);
  const localSheet = new Sheet("sky-local", "Each station's coverage over time", redraw);
  const map = new MapView(mapSheet);
  mapSheet.canvas.onclick = ({ offsetX, offsetY }) => {
    const station = map.stationAt(offsetX, offsetY);
    if (station !== null) choose(station === layers.station ? null : station);
  };
  const remark = element("p", { className: "sky-note", role: "status" });
  const fault = element("p", { className: "sky-fault", role: "alert" });
  mapSheet.box.append(remark, fault);

  const root = element(
    "div",
    { className: "sky-stage" },
    element(
      "header",
      {},
      element(
        "dl",
        {},
        ...Object.entries(FIGURES).map(([name, label]) =>
          element("div", {}, element("dt", {}, label), figures[name]),
        ),
      ),
      element(
        "div",
        { className: "sky-layers" },
        toggle("best", "Best placement"),
        toggle("link", "Link"),
        element("label", {}, "Learnt by", learnt),
      ),
    ),
    mapSheet.box,
    element("ul", { className: "sky-legend" }, ...Object.values(legend)),
    globalSheet.box,
    localSheet.box,
  );
  root.onpointerdown = (event) => event.stopPropagation(); // or Mesa's grid would drag the tile
  el.append(root);

  function begin() {
    const stations = Array.from({ length: scene.stations }, (_, i) => new Option(`station ${i}`, i));
    learnt.replaceChildren(new Option("nobody", ""), ...stations);
    if (layers.station >= scene.stations) layers.station = null;
    learnt.value = layers.station ?? "";
    root.classList.toggle("sky-wide", scene.sizeM[0] >= WIDE * scene.sizeM[1]);
    // Room for the longest texts, so that the figures do not jostle as they change.
    const room = (name, text) => (figures[name].dataset.room = text);
    room("covered", `${grouped(scene.users)} of ${grouped(scene.users)}`);
    room("time", clock(scene.steps * scene.stepS, scene.timeUnit));
    room("step", grouped(scene.steps));
    room("epsilon", "0.000");
    legend.destination.hidden = !scene.flies;
    legend.failed.hidden = scene.events.every((event) => event.station === null);
  }

  function draw() {
    for (const [name, text] of Object.entries(figureTexts(scene, frame))) {
      setText(figures[name], text);
    }
    setText(remark, note(frame));
    setText(fault, frame.fault ?? "");
    legend.best.hidden = !layers.best;
    legend.link.hidden = !layers.link;
    map.draw(scene, frame, layers);
    drawGlobal(globalSheet, scene, frame);
    drawLocal(localSheet, scene, frame);
  }

  function receive(message, buffers) {
    if (!scene && !message.scene) return; // it was meant for the view before this one
    frame = { ...message };
    Object.entries(message.arrays).forEach(([name, type], i) => {
      const { buffer, byteOffset, byteLength } = buffers[i];
      frame[name] = new ARRAYS[type](buffer.slice(byteOffset, byteOffset + byteLength));
    });
    if (message.scene) {
      scene = message.scene;
      begin();
    }
    // The server makes the next frame while we draw this one, unless the last is still undrawn.
    if (waiting) isBehind = true;
    else askNext();
    redraw();
  }

  model.on("msg:custom", receive);
  ask(true);
  const reminder = setInterval(() => ask(!frame), REMINDER_MS);
  return () => {
    clearInterval(reminder);
    model.off("msg:custom", receive);
    cancelAnimationFrame(waiting);
    for (const sheet of [mapSheet, globalSheet, localSheet]) sheet.observer.disconnect();
  };
}

export default { render };
