"""Agents and a model of your own. Run this file, or use --plugin and --set model.kind=churn."""

import mesa
from pydantic import Field

import abm


class Customer(abm.User):
    """Leaves for good after too long without service."""

    unserved_steps = 0

    def step(self):
        self.unserved_steps = self.unserved_steps + 1 if self.station < 0 else 0
        if self.unserved_steps > self.model.settings.model.patience_steps:
            self.remove()


class Churn(abm.CoverageModel, kind="churn"):
    """Counts its customers at every step, and notes the best hour so far by a SimPy process."""

    user_class = Customer

    class Settings(abm.Settings):
        patience_steps: int = Field(600, ge=0)

    def setup(self):
        self.customers, self.best_hourly = len(self.users), 0
        self.datacollector = mesa.DataCollector({n: n for n in ("customers", "best_hourly")})
        self.clock.process(self.survey())

    def step(self):
        super().step()
        self.customers = len(self.agents_by_type[Customer])

    def survey(self):
        while True:
            yield self.clock.timeout(self.settings.time.step_at(3600))
            self.best_hourly = max(self.best_hourly, self.covered)


if __name__ == "__main__":
    for learner in ("stay", "q_learning"):
        own = {"model.kind": "churn", "learner.kind": learner, "time.steps": 1500}
        last = abm.simulate(abm.load("haps_mobile", own)).table("model_vars").iloc[-1]
        print(f"{learner}: {last.customers} customers left, at most {last.best_hourly} served")
