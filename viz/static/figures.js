// The row of figures.

import { compact, element, grouped, setText } from "./dom.js";

function clock(seconds, [unitS]) {
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const [hours, minutes] = [(seconds / 3600) % 24, (seconds / 60) % 60];
  if (unitS === 1) return `${grouped(seconds)} s`;
  if (unitS === 86400) return `${Math.floor(seconds / 86400)} d ${two(hours)}:${two(minutes)}`;
  return `${Math.floor(seconds / 3600)}:${two(minutes)}:${two(seconds % 60)}`;
}

const rounded = (number) => (Math.abs(number) < 1000 ? number.toFixed(1) : grouped(Math.round(number)));

/** Returns each figure's label, and its longest text. Those that this scene lacks are falsy. */
function labels(scene) {
  return {
    covered: ["Users served", `${grouped(scene.users)} of ${grouped(scene.users)}`],
    objective: scene.objective && [scene.objective, ""],
    best: [scene.bestTitle, ""],
    share: ["Share of best", "≤ 100%"],
    mean: ["Mean served", ""],
    time: ["Time", clock(scene.steps * scene.stepS, scene.timeUnit)],
    step: [`Step, of ${grouped(scene.steps)}`, ""],
    episode: scene.episodes > 1 && [`Episode, of ${grouped(scene.episodes)}`, ""],
    epsilon: scene.hasEpsilon && ["ε", "0.000"],
  };
}

function texts(scene, frame) {
  const { best, bestShare, epsilon } = frame;
  const value = scene.objective ? compact : grouped;
  const unknown = frame.bestNote || best ? "–" : "…";
  const [atLeast, atMost] = best?.isProved ? ["", ""] : ["≥ ", "≤ "];
  return {
    covered: `${grouped(frame.covered)} of ${grouped(frame.present)}`,
    objective: value(frame.objective),
    best: best ? atLeast + value(best.value) : unknown,
    share: bestShare === null ? unknown : `${atMost}${Math.round(100 * bestShare)}%`,
    mean: frame.mean === null ? "–" : rounded(frame.mean),
    time: clock(frame.step * scene.stepS, scene.timeUnit),
    step: grouped(frame.step),
    episode: grouped(frame.episode),
    epsilon: epsilon === null ? "–" : String(Number(epsilon.toPrecision(3))),
  };
}

export class Figures {
  box = element("dl");

  begin(scene) {
    this.values = {};
    this.box.replaceChildren();
    for (const [name, [label, longest]] of Object.entries(labels(scene)).filter(([, each]) => each)) {
      const value = (this.values[name] = element("dd", { id: `sky-${name}` }));
      value.dataset.room = longest; // so that the figures do not jostle as they change
      this.box.append(element("div", {}, element("dt", {}, label), value));
    }
  }

  draw(scene, frame) {
    const all = texts(scene, frame);
    for (const [name, value] of Object.entries(this.values)) setText(value, all[name]);
  }
}
