// The side of the page: the speed, the scenario and its settings. The server checks every value.

import { element, grouped } from "./dom.js";

const HINT = "A change starts the run again. Point at a setting to read about it.";
// Kept here, so that the tables that were opened or closed stay so.
const opened = {};

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/toml" }));
  element("a", { href, download: `${name.replace(/[^\w-]+/g, "_").replace(/_$/, "")}.toml` }).click();
  URL.revokeObjectURL(href);
}

function render({ model, el }) {
  const form = () => model.get("form");
  const about = element("p", { className: "sky-about" }, HINT);
  const tables = element("div", { className: "sky-tables" });
  const speed = element("input", { type: "range", min: 0, ariaLabel: "Speed" });
  const speedText = element("output");
  const save = element("button", { type: "button" }, "Download as TOML");
  const root = element(
    "div",
    { className: "sky-panel" },
    element("label", { className: "sky-speed" }, element("span", {}, "Speed", speedText), speed),
    tables,
    element("footer", {}, about, save),
  );
  let rows = new Map();
  let layout;

  const showSpeed = () => {
    const steps = form().speeds[speed.value];
    speedText.value =
      steps < 1
        ? `${Math.round(steps * form().framesPerS)} steps a second`
        : `${grouped(steps)} ${steps === 1 ? "step" : "steps"} a frame`;
    return steps;
  };
  speed.oninput = showSpeed;
  speed.onchange = () => model.send({ key: "speed", text: String(showSpeed()) });
  save.onclick = () => download(form().scenario, form().toml);

  function makeRow({ key, label, choices, locked }) {
    const input = choices
      ? element("select", {}, ...choices.map((choice) => new Option(choice, choice)))
      : element("input", { type: "text", spellcheck: false, autocomplete: "off" });
    Object.assign(input, { name: key, disabled: locked });
    input.oninput = () => (row.typing = true);
    input.onchange = () => {
      row.typing = false;
      root.ariaBusy = "true";
      model.send({ key, text: input.value });
    };
    const problem = element("p", { className: "sky-problem", role: "alert" });
    const name = element("span", { title: key }, label);
    const box = element("div", { className: "sky-row" }, element("label", {}, name, input), problem);
    const row = { input, problem };
    box.onpointerenter = input.onfocus = () => (about.textContent = row.about || HINT);
    rows.set(key, row);
    return box;
  }

  function makeTable({ name, open, controls }) {
    const made = controls.map(makeRow);
    if (!name) return element("div", {}, ...made);
    const table = element("details", { open: opened[name] ?? open }, element("summary", {}, name));
    table.ontoggle = () => (opened[name] = table.open);
    table.append(...made);
    return table;
  }

  function show() {
    const { scenarios, scenario, speeds, problem } = form();
    const picker = { key: "scenario", label: "Scenario", text: scenario, choices: scenarios };
    const all = [{ controls: [picker] }, ...form().tables];
    const controls = all.flatMap((table) => table.controls);

    // Rows are made anew only when they differ, so that typing in one is not disturbed.
    const wanted = JSON.stringify(controls.map(({ key, choices, locked }) => [key, choices, locked]));
    if (wanted !== layout) {
      const focused = document.activeElement?.name;
      [layout, rows] = [wanted, new Map()];
      tables.replaceChildren(...all.map(makeTable));
      rows.get(focused)?.input.focus();
    }
    for (const control of controls) {
      const row = rows.get(control.key);
      const isBad = problem?.key === control.key;
      const { input } = row;
      row.about = control.locked ? "Change it in the scenario's file, or with --set." : control.about;
      row.problem.textContent = isBad ? problem.text : "";
      input.ariaInvalid = String(isBad);
      if (control.choices) {
        const blank = [...input.options].find((option) => option.value === "");
        if (blank) blank.text = control.default ? `${control.default} (default)` : "(default)";
        input.value = control.text;
      } else {
        input.placeholder = control.default;
        if (!isBad && !row.typing) input.value = control.text;
      }
      if (isBad) row.problem.scrollIntoView({ block: "nearest" });
    }
    speed.max = speeds.length - 1;
    speed.value = speeds.indexOf(form().speed);
    showSpeed();
    root.ariaBusy = "false";
  }

  el.append(root);
  model.on("change:form", show);
  show();
  return () => model.off("change:form", show);
}

export default { render };
