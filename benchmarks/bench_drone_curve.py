"""The drone study's learning curve on its own users, where its data is at hand."""

import numpy as np
import pandas as pd

import abm
from benchmarks.measure import ROOT, header, row

DATA = ROOT.parent / "shared" / "data"
SEEDS = (1, 2, 3)


def main() -> None:
    if not DATA.is_dir():
        print(f"Skipped: fig1_users.csv and fig3_reward.csv are not in {DATA}.")
        return
    published = pd.read_csv(DATA / "fig3_reward.csv")["mean_reward"].to_numpy()
    users = {"kind": "file", "path": str(DATA / "fig1_users.csv"), "outside": "keep"}
    runs = [
        abm.simulate(abm.load("drones_curve", {"seed": seed, "users.placement": users}), full=False)
        for seed in SEEDS
    ]
    curves = np.array([run.episodes["mean_covered"] for run in runs])
    ours = curves.mean(axis=0)
    header("Measure", "Published", "Ours, mean of three seeds", "Target")
    row("Best placement", 16, runs[0].summary["optimum_covered"], 16)
    for episode in (0, 19, 39, 59, 79, 99):
        row(f"Episode {episode}", f"{published[episode]:.2f}", f"{ours[episode]:.2f}", "")
    each = ", ".join(f"{mean:.2f}" for mean in curves[:, -10:].mean(axis=1))
    ends = f"{published[-10:].mean():.2f}", f"{ours[-10:].mean():.2f} ({each})"
    row("The last ten episodes", *ends, "over 14.5")
    row("Mean gap per episode", "", f"{np.abs(ours - published).mean():.2f}", "under 1.5")
