"""Mesa's own batch runner, over two learners and three seeds."""

import mesa
import pandas as pd

import abm

if __name__ == "__main__":
    parameters = {
        "scenario": "haps_mobile",
        "time.steps": 1000,
        "learner.kind": ["stay", "random"],
        "seed": range(1, 4),
    }
    rows = mesa.batch_run(
        abm.CoverageModel, parameters, data_collection_period=1, display_progress=False
    )
    for kind, covered in pd.DataFrame(rows).groupby("learner.kind")["covered"].mean().items():
        print(f"{kind}: {covered:.0f} users")
