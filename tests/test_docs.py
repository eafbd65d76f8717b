import re
from pathlib import Path

import pytest

import abm
from abm.scenario import KINDS
from abm.scenario.events import Crowd, Failure

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text("utf-8") for page in PAGES)


def test_every_key_and_every_figure_is_documented():
    scenario = abm.load("drones_2", ["time.steps=4", "time.episodes=1"])
    kinds = [kind for family in KINDS.values() for kind in family.values()]
    built_in = [kind for kind in kinds if kind.__module__.startswith("abm.")]
    names = {key.rpartition(".")[2] for key, _ in scenario.leaves()} | {"events"}
    for settings in (Crowd, Failure, *(kind.Settings for kind in built_in)):
        names |= set(settings.model_fields)
    names |= {kind.kind for kind in built_in} | set(abm.simulate(scenario).summary)

    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", TEXT))))
    assert names - quoted == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
