"""Frames per second in Chromium, against Mesa's matplotlib space, and the server's memory."""

import psutil
from playwright.sync_api import Browser, Page, expect

from benchmarks.browser import PATIENCE_MS, Server, chromium, new_page, serving, viewing
from benchmarks.measure import header, row

SECONDS = 6
RESETS = 50
TABS = 10
# Counts the screen's refreshes at which an element shows something new.
COUNT_FRAMES = """async ([selector, seconds]) => {
    const look = () => (e => e?.src ?? e?.textContent)(document.querySelector(selector));
    let [frames, before, start] = [0, look(), performance.now()];
    while (performance.now() < start + 1000 * seconds) {
        await new Promise(requestAnimationFrame);
        frames += look() !== before;
        before = look();
    }
    return frames / seconds;
}"""
STEP = "#sky-step"  # written in the same call that draws the map and the curves


def opened(browser: Browser, server: Server, selector: str = STEP) -> Page:
    page = new_page(browser)
    page.goto(server.address)
    page.locator(selector).wait_for()
    return page


def frames_per_s(page: Page, selector: str = STEP) -> float:
    page.get_by_role("button", name="▶").click()
    page.evaluate(COUNT_FRAMES, [selector, 2])  # to warm up
    rate = page.evaluate(COUNT_FRAMES, [selector, SECONDS])
    page.get_by_role("button", name="❚❚").click()
    page.get_by_role("button", name="▶").wait_for()
    page.close()
    return rate


def ours(browser: Browser, users: int) -> tuple[float, str]:
    """Return the rate, and what the map says of itself."""
    with viewing("haps_mobile", "--set", f"users.count={users}") as server:
        page = opened(browser, server)
        expect(page.locator("#sky-best")).not_to_have_text("…", timeout=PATIENCE_MS)
        note = page.locator(".sky-note").text_content()
        return frames_per_s(page), note


def speed(browser: Browser) -> None:
    picture = 'img[src^="blob:"]'
    with serving("-m", "benchmarks.stock_page") as server:
        stock = frames_per_s(opened(browser, server, picture), picture)
    (few, _), (many, _), (most, note) = (ours(browser, users) for users in (500, 10**5, 10**6))

    header("Map", "Users", "Frames per second", "Ratio", "Target")
    row("Mesa's matplotlib space, no curves", 500, f"{stock:.1f}", "", "")
    row("Ours, with curves", 500, f"{few:.1f}", f"{few / stock:.1f} times Mesa's", "4")
    row("Ours, with curves", "100,000", f"{many:.1f}", f"{many / few:.2f} of ours at 500", "0.67")
    row("Ours, with curves", "1,000,000", f"{most:.1f}", note, "says so")


def memory(browser: Browser) -> None:
    def reset(times: int) -> float:
        for _ in range(times):
            for button, text in (("Step", "20"), ("Reset", "0")):
                page.get_by_role("button", name=button).click()
                expect(page.locator(STEP)).to_have_text(text, timeout=PATIENCE_MS)
        return process.memory_info().rss / 1e6

    def open_and_close(times: int) -> float:
        for _ in range(times):
            tab = opened(browser, server)
            tab.get_by_role("button", name="▶").click()
            expect(tab.locator(STEP)).not_to_have_text("0", timeout=PATIENCE_MS)
            tab.goto("about:blank")
            tab.close()
        return reset(1)

    with viewing("haps_mobile", "--set", "users.count=20000") as server:
        process, page = psutil.Process(server.pid), opened(browser, server)
        header("At 20,000 users (10 MB a model)", "Before (MB)", "After (MB)", "Target")
        row(f"{RESETS} resets", f"{reset(5):.0f}", f"{reset(RESETS):.0f}", "flat")
        before, after = open_and_close(2), open_and_close(TABS)
        row(f"{TABS} tabs closed while playing", f"{before:.0f}", f"{after:.0f}", "flat")
        page.close()


def main() -> None:
    with chromium() as browser:
        speed(browser)
        print()
        memory(browser)
