"""A learner of your own. Run this file, or give it to any command with --plugin."""

from pydantic import Field

import abm


class Climber(abm.Learner, kind="climber"):
    """Now and then tries a neighbouring site, and goes back if fewer users are covered there."""

    class Settings(abm.Settings):
        try_chance: float = Field(0.05, ge=0, le=1)
        """The chance of a trial at each decision."""

    def begin_episode(self, episode):
        self.before = None

    def choose(self, seen):
        before, self.before = self.before, None
        if before:
            return before.site if seen.covered < before.covered else None
        nearby = [site for site in self.briefing.neighbours[seen.site] if site >= 0]
        if nearby and self.rng.random() < self.settings.try_chance:
            self.before = seen
            return self.rng.choice(nearby)
        return None


if __name__ == "__main__":
    for kind in ("random", "climber"):
        result = abm.simulate(abm.load("haps_mobile", {"learner.kind": kind}))
        print(f"{kind}: {result.summary['optimum_share']:.0%} of the best placement")
