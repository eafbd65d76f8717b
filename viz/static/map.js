// The map, to scale, from the ground up; and its layers, its legend and what is under the pointer.

import { Backdrop } from "./backdrop.js";
import { Camera, SCALES_PX } from "./camera.js";
import { Sheet, element, grouped, polyline, setText, stroke, write } from "./dom.js";
import * as sites from "./sites.js";
import * as sky from "./stations.js";
import { drawUsers } from "./users.js";

const POINTER_PX = 8;

/** Returns the label of each mark that can be on this map. */
function marks(scene, frame, layers) {
  const some = (what) => scene.fleets.some(what);
  return {
    served: "Served, in its station's colour",
    unserved: "Unserved",
    site: some((fleet) => fleet.moves) && "Site",
    station: some((fleet) => fleet.moves) && "Station and footprint",
    tower: some((fleet) => !fleet.moves) && "Tower",
    trail: some((fleet) => fleet.moves) && "Trail",
    destination: some((fleet) => fleet.flies) && "Destination",
    link: layers.link.checked && "Broadcast",
    range: layers.link.checked && scene.linkRangeM && `Link range of ${frame.listener}`,
    charger: scene.chargersM.length && "Charger",
    away: "battery_wh" in scene.curves && "Away",
    failed: scene.events.some((event) => event.isFailure) && "Failed",
    outage: scene.events.some((event) => event.radiusM) && "Radius of a failure",
    best: layers.best.checked && "Best placement",
  };
}

function notes(scene, frame, layers) {
  const all = [
    scene.toldMore && `† A learner is told more than the link tells: ${scene.toldMore}.`,
    frame.sampleEvery > 1 && `Drawing a sample of 1 user in ${frame.sampleEvery}; the figures count all.`,
    frame.station !== null && !frame.values && "This station has no values for the sites.",
    layers.best.checked && frame.bestNote && `No best placement: ${frame.bestNote}.`,
  ];
  return all.filter(Boolean).join(" ");
}

export class MapView {
  constructor(feed, redraw) {
    this.feed = feed;
    this.stations = [];
    this.backdrop = new Backdrop();
    const onMove = () => {
      if (feed.frame) this.point(this.pointer);
      redraw();
    };
    this.sheet = new Sheet("sky-map", "The map. Plus and minus zoom it, and the arrows move it", onMove);
    this.camera = new Camera(this.sheet, {
      onMove,
      onPoint: (at) => feed.frame && this.point(at),
      onClick: (x, y) => {
        const station = this.stationAt(x, y);
        if (station?.fleet.moves) this.choose(station.index === feed.look.station ? null : station.index);
      },
    });
    const toggle = (checked) => element("input", { type: "checkbox", checked, onchange: redraw });
    this.layers = { best: toggle(false), link: toggle(true) };
    this.learnt = element("select", { ariaLabel: "Learnt by" });
    this.learnt.onchange = () => this.choose(this.learnt.value ? Number(this.learnt.value) : null);
    this.controls = element(
      "div",
      { className: "sky-layers" },
      element("label", {}, this.layers.best, "Best placement"),
      element("label", {}, this.layers.link, "Link"),
      element("label", {}, "Learnt by", this.learnt),
    );
    const zoom = (text, title, factor) =>
      element("button", { title, ariaLabel: title, onclick: () => this.camera.zoomBy(factor) }, text);
    const zooms = [zoom("+", "Zoom in", 2), zoom("−", "Zoom out", 0.5), zoom("⌂", "Whole area", 0)];
    this.note = element("p", { className: "sky-note", role: "status" });
    this.fault = element("p", { className: "sky-fault", role: "alert" });
    this.tip = element("p", { className: "sky-tip", role: "tooltip" });
    this.sheet.box.append(element("div", { className: "sky-zoom" }, ...zooms), this.note, this.fault, this.tip);
    this.legend = element("ul", { className: "sky-legend" });
  }

  begin(scene, frame) {
    const movers = frame.stations.filter(({ fleet }) => scene.fleets[fleet].moves);
    const options = movers.map(({ index }) => new Option(`station ${index}`, index));
    this.learnt.replaceChildren(new Option("nobody", ""), ...options);
    const { station } = this.feed.look;
    this.choose(movers.some(({ index }) => index === station) ? station : null);
    this.camera.begin([[0, 0], scene.sizeM, ...scene.chargersM]);
    this.point(this.pointer);
  }

  choose(station) {
    this.learnt.value = station ?? "";
    this.feed.see({ station });
  }

  point(at) {
    const { camera } = this;
    this.pointer = at;
    camera.fit();
    if (!at) {
      this.leftMs = performance.now(); // what was asked before now is of another place
      setText(this.tip, "");
    }
    const pointerM = at && [...camera.metresAt(...at), POINTER_PX / camera.perM];
    this.feed.see({ box_m: camera.boxM, pointer_m: pointerM });
  }

  stationAt(x, y) {
    return this.stations.findLast(({ at }) => Math.hypot(at[0] - x, at[1] - y) <= 14);
  }

  draw(scene, frame) {
    const { sheet, camera, layers } = this;
    this.showWords(scene, frame);
    const pen = sheet.begin();
    if (!pen) return;
    const stations = (this.stations = sky.placed(scene, frame.stations, camera));
    const view = { pen, scene, frame, sheet, camera, stations };
    const learnt = sites.learnt(scene, frame);
    this.backdrop.draw(view);
    if (learnt) sites.drawValues(view, learnt);
    sites.drawSites(view);
    sky.drawFailures(view);
    sky.drawFootprints(view);
    drawUsers(view);
    this.backdrop.drawWords(view);
    if (layers.best.checked) sky.drawBest(view);
    if (layers.link.checked) sky.drawLink(view);
    sky.drawChargers(view);
    sky.drawTrails(view);
    sky.drawDestinations(view);
    sky.drawStations(view);
    if (learnt) this.drawFavourite(view, learnt);
    this.drawScale(view);
    if (learnt) sites.drawValueScale(view, learnt);
  }

  showWords(scene, frame) {
    const { pointer, sheet, tip } = this;
    setText(this.note, notes(scene, frame, this.layers));
    setText(this.fault, frame.fault ?? "");
    setText(tip, (pointer && frame.askedMs > this.leftMs && frame.under?.join("\n")) || "");
    if (pointer) {
      const [x, y] = pointer;
      const away = (at, side) => (at < side / 2 ? `${at + 14}px` : `calc(${at - 14}px - 100%)`);
      tip.style.translate = `${away(x, sheet.width)} ${away(y, sheet.height)}`;
    }
    const shown = Object.entries(marks(scene, frame, this.layers)).filter(([, label]) => label);
    if (String(shown) === this.shownMarks) return;
    this.shownMarks = String(shown);
    const key = (name) => element("i", { className: `sky-key-${name}` });
    this.legend.replaceChildren(...shown.map(([name, label]) => element("li", {}, key(name), label)));
  }

  /** Stars the site that the chosen station values most, clear of a station's disc there. */
  drawFavourite({ pen, scene, camera }, { fleet, values, high }) {
    const [x, y] = camera.at(fleet.sitesM[values.indexOf(high)]);
    const look = { colour: scene.colours.ink, align: "center", font: "18px" };
    write(pen, "★", x, this.stationAt(x, y) ? y - 20 : y, look);
  }

  drawScale({ pen, scene, sheet, camera }) {
    const mostM = Math.min(160, sheet.width / 6) / camera.perM;
    const decadeM = 10 ** Math.floor(Math.log10(mostM));
    const lengthM = [5, 2, 1].find((times) => times * decadeM <= mostM) * decadeM;
    const label = lengthM < 1000 ? `${grouped(lengthM)} m` : `${grouped(lengthM / 1000)} km`;
    pen.fillStyle = "white";
    pen.fillRect(0, sheet.height - SCALES_PX, sheet.width, SCALES_PX);
    const [x, y, end] = [16.5, sheet.height - 9.5, Math.round(16 + lengthM * camera.perM) + 0.5];
    polyline(pen, [[x, y - 5], [x, y], [end, y], [end, y - 5]]);
    stroke(pen, scene.colours.ink, 1);
    write(pen, label, end + 6, y - 2, { colour: scene.colours.ink });
  }
}
