// The side of the page: the scenario and its settings. The server checks every value.

import { element } from "./dom.js";

const HINT = "A change starts the run again. The address keeps the settings, and can be shared.";

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/toml" }));
  element("a", { href, download: `${name.replace(/[^\w-]+/g, "_").replace(/_$/, "")}.toml` }).click();
  URL.revokeObjectURL(href);
}

/** Calls `commit` when a choice is made. One that the keys pass over waits for Enter or Tab. */
function whenChosen(select, row, commit) {
  let byKey = false;
  select.onkeydown = select.onkeypress = (event) => {
    byKey = true;
    setTimeout(() => (byKey = false));
    if (!row.isEditing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape") select.value = row.text;
    select.onblur();
  };
  select.onchange = () => (byKey ? (row.isEditing = true) : commit());
  select.onblur = () => {
    if (row.isEditing && select.value !== row.text) commit();
    row.isEditing = false;
  };
}

function render({ model, el }) {
  const form = () => model.get("form");
  const about = element("p", { className: "sky-about", tabIndex: -1 }, HINT);
  const tables = element("div", { className: "sky-tables" });
  const save = element("button", { type: "button" }, "Download as TOML");
  const root = element("aside", { className: "sky-panel", ariaLabel: "Settings" });
  root.append(element("h2", {}, "Skycover"), tables, element("footer", {}, about, save));
  const opened = {};
  let rows = new Map();
  let layout, awaited, wantsFile;

  // The file waits for the answer to what was just typed, and is not saved over a refused value.
  save.onclick = () => {
    if ((wantsFile = Boolean(awaited))) return;
    const refused = [...rows.values()].find(({ input }) => input.ariaInvalid === "true");
    if (refused) refused.input.focus();
    else download(form().scenario, form().toml);
  };

  function makeRow({ key, label, choices, locked }) {
    const input = choices
      ? element("select", {}, ...choices.map((choice) => new Option(choice, choice)))
      : element("input", { type: "text", spellcheck: false, autocomplete: "off" });
    Object.assign(input, { name: key, disabled: locked });
    const [problem, notice] = ["alert", "status"].map((role) => element("p", { role }));
    const row = { input, problem, notice };
    const commit = () => {
      row.isEditing = false;
      root.ariaBusy = "true";
      model.send({ id: (awaited = Math.random()), key, text: input.value });
    };
    if (choices) whenChosen(input, row, commit);
    else Object.assign(input, { oninput: () => (row.isEditing = true), onchange: commit });
    const name = element("span", { title: key }, label);
    const box = element("div", { className: "sky-row" }, element("label", {}, name, input), problem, notice);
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

  function showRow(row, control, answer) {
    const { input } = row;
    row.text = control.text;
    row.about = control.locked ? "Change it in the scenario's file, or with --set." : control.about;
    row.problem.textContent = answer?.problem ?? "";
    row.notice.textContent = answer?.notice ?? "";
    // A refused text stays, to be corrected. A refused choice goes back.
    const isRefused = Boolean(answer?.problem) && !control.choices;
    input.ariaInvalid = String(isRefused);
    input.placeholder = control.default ?? "";
    const blank = input.querySelector('option[value=""]');
    if (blank) blank.text = control.default ? `${control.default} (default)` : "(default)";
    if (!isRefused && !row.isEditing) input.value = control.text;
    if (answer?.problem) row.problem.scrollIntoView({ block: "nearest" });
  }

  function show() {
    const { scenarios, scenario, query, answer } = form();
    if (awaited && answer.id !== awaited) return; // a later answer is on its way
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
      showRow(rows.get(control.key), control, answer.key === control.key ? answer : null);
    }
    history.replaceState(history.state, "", `?${query}`);
    [awaited, root.ariaBusy] = [null, "false"];
    if (wantsFile) save.onclick();
  }

  el.append(root);
  model.on("change:form", show);
  show();
  return () => model.off("change:form", show);
}

export default { render };
