"""The page, in real Chromium."""

import os
import shutil
import tomllib
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import abm
from abm.analysis.optimum import best_placement
from abm.report.style import COLOURS
from benchmarks.browser import PATIENCE_MS, chromium, new_page, viewing

MARKUP = "<img src=x onerror=alert(1)>{{ 7*7 }}"
PLUGIN = f"""
import numpy as np
import abm

class Hop(abm.Learner, kind="hop"):
    values_label = "{MARKUP}"

    class Settings(abm.Settings):
        stride: int = 3
        "{MARKUP}"

    def choose(self, seen):
        return (seen.site + self.settings.stride) % len(self.sites_m)

    def site_values(self):
        return np.arange(len(self.sites_m), dtype=float)
"""
SCENARIO = """
time.steps = 2400
users.placement.kind = "clusters"
users.mobility.kind = "random_walk"
stations.speed_m_s = 30.0
events = [{kind = "failure", station = 1, at_s = 240, for_s = 30000}]
"""
# The number of a canvas's pixels that have a colour.
COUNT_PIXELS = """([selector, colour]) => {
    const canvas = document.querySelector(selector + " canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    let count = 0;
    for (let i = 0; i < data.length; i += 4) count += rgb.every((each, j) => each === data[i + j]);
    return count;
}"""
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    path = tmp_path_factory.mktemp("browser") / f"{MARKUP}.toml"
    path.write_text(SCENARIO)
    path.with_name("hop.py").write_text(PLUGIN)
    return path


@pytest.fixture(scope="module")
def open_tab(scenario):
    """Open a tab. All that go wrong in any, and all requests to other hosts, are its `faults`."""
    if not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")

    def open_tab():
        page = new_page(browser)
        page.faults = []
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("dialog", lambda dialog: page.faults.append(dialog))
        page.on("console", lambda line: line.type == "error" and page.faults.append(line.text))
        for event in ("request", "websocket"):
            page.on(event, lambda asked: is_foreign(asked.url) and page.faults.append(asked.url))
        page.goto(server.address)
        expect(figure(page, "step")).to_have_text("0")
        return page

    def is_foreign(url):
        return urlsplit(url).netloc not in ("", urlsplit(server.address).netloc)

    plugin = scenario.with_name("hop.py")
    with viewing(scenario, "--plugin", plugin) as server, chromium() as browser:
        yield open_tab


@pytest.fixture
def page(open_tab):
    page = open_tab()
    yield page
    page.close()
    assert page.faults == []


def figure(page, name):
    return page.locator(f"#sky-{name}")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def change(page, key, text):
    control = page.locator(f'[name="{key}"]')
    if control.evaluate("control => control.tagName") == "SELECT":
        control.select_option(text)
    else:
        control.fill(text)
        control.press("Enter")
    expect(page.locator(".sky-panel")).to_have_attribute("aria-busy", "false")


def expect_step(page, result, step):
    users, covered = result.summary["users"], result.steps.covered[step]
    expect(figure(page, "step")).to_have_text(f"{result.steps.step[step]:,}")
    expect(figure(page, "covered")).to_have_text(f"{covered:,} of {users:,}")


def simulate(scenario, **overrides):
    return abm.simulate(abm.load(scenario, {"output.optimum_samples": 0, **overrides}))


def test_the_buttons_and_a_typed_seed_give_the_numbers_of_simulate(page, scenario):
    result = simulate(scenario, seed=7)
    page.get_by_label("Best placement").check()
    page.get_by_label("Learnt by").select_option("2")

    change(page, "seed", "7")
    expect_step(page, result, 0)
    best = best_placement(abm.CoverageModel(scenario, seed=7).world)
    expect(figure(page, "best")).to_contain_text(str(best.covered))
    page.get_by_role("slider").press("Home")
    press(page, "Step")
    expect_step(page, result, 1)

    press(page, "▶")
    expect(figure(page, "step")).not_to_have_text("1")
    press(page, "❚❚")
    expect(page.get_by_role("button", name="Step")).to_be_enabled()
    paused_at = figure(page, "step").text_content()
    press(page, "▶")
    expect(figure(page, "step")).not_to_have_text(paused_at)
    press(page, "Reset")
    expect(page.get_by_role("button", name="Step")).to_be_enabled()
    expect_step(page, result, 0)

    page.get_by_role("slider").press("End")
    press(page, "▶")
    expect_step(page, result, 2399)
    expect(figure(page, "mean")).to_have_text(f"{result.summary['mean_covered']:.1f}")
    expect(figure(page, "time")).to_have_text("39:59:00")

    # After the end, a change of settings brings the buttons back.
    expect(page.get_by_role("button", name="Step")).to_be_disabled()
    change(page, "seed", "8")
    press(page, "Step")
    expect_step(page, simulate(scenario, seed=8), 200)


def test_both_worlds_fit_the_screen_and_other_tabs_and_sites_are_kept_apart(page, open_tab):
    other = open_tab()
    for name in ("haps_mobile", "drones_2"):
        change(page, "scenario", name)
        page.get_by_role("slider").press("Home")
        press(page, "Step")
        expect_step(page, simulate(name, **{"time.steps": 2, "time.episodes": 1}), 1)

        for part in page.locator(".sky-sheet canvas, dd, .sky-layers, .sky-legend, footer").all():
            expect(part).to_be_in_viewport(ratio=1)
        assert all(page.evaluate(COUNT_PIXELS, [".sky-map", hue]) > 100 for hue in COLOURS[:2])

    expect(figure(other, "step")).to_have_text("0")
    expect(other.locator('[name="scenario"]')).to_have_value(MARKUP)
    other.close()

    kernel = f"ws://{urlsplit(page.url).netloc}/jupyter/api/kernels/k/channels?session_id=s"
    with pytest.raises(InvalidStatus, match="403"), connect(kernel, origin="null", proxy=None):
        pass


def test_settings_come_from_the_schema_and_a_bad_one_gets_a_message(page, scenario):
    change(page, "users.count", MARKUP)
    row = page.locator(".sky-row", has=page.locator('[name="users.count"]'))
    expect(row.get_by_role("alert")).to_contain_text(f"should be a valid integer, not '{MARKUP}'")
    change(page, "users.count", "120")
    expect(row.get_by_role("alert")).to_be_hidden()

    change(page, "learner.kind", "hop")
    change(page, "learner.stride", "5")
    expect(page.locator(".sky-about")).to_have_text(MARKUP)
    page.get_by_label("Learnt by").select_option("0")
    with page.expect_download() as download:
        press(page, "Download as TOML")

    saved = tomllib.loads(download.value.path().read_text())
    assert saved["learner"] == {"kind": "hop", "stride": 5}
    saved["learner"] = {}
    assert abm.load(saved) == abm.load(scenario, {"users.count": 120})
    assert page.locator("img[src=x]").count() == 0


def test_a_failure_is_marked_on_the_curves_and_takes_its_colour_off_the_map(page):
    def pixels(selector):
        return page.evaluate(COUNT_PIXELS, [selector, COLOURS[1]])

    assert pixels(".sky-global") > 50
    while_up = pixels(".sky-map")
    for step in ("2", "4"):
        press(page, "Step")
        expect(figure(page, "step")).to_have_text(step)

    assert pixels(".sky-map") < while_up / 3
    expect(page.get_by_text("Failed", exact=True)).to_be_visible()
