"""What holds in any scenario, whatever its kinds."""

import numpy as np
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import abm
import abm.loading  # enters the built-in kinds
from abm.scenario import KINDS

BUILT_IN = {
    family: sorted(name for name, kind in kinds.items() if kind.__module__.startswith("abm."))
    for family, kinds in KINDS.items()
}
SLACK = 1 + 1e-6  # for rounding


@st.composite
def scenarios(draw, folder):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    width_m, step_s, stations = pick(100, 20e3, 500e3), pick(1, 7.5, 60), pick(1, 2, 3, 5)
    size_m, brisk_m_s = [width_m, width_m * pick(0.5, 1)], width_m / step_s / 20
    mobility, radio = {"kind": pick(*BUILT_IN["mobility"])}, {"kind": pick(*BUILT_IN["radio"])}
    users = {"count": pick(1, 40), "mobility": mobility}
    if mobility["kind"] == "trace":
        rows = [
            f"{user},{t * step_s},{width_m * (0.3 + 0.01 * t)},{size_m[1] * (0.3 + 0.1 * user)}"
            for user in range(4)
            for t in range(3 * user, 30, 4)
        ]
        (folder / "trace.csv").write_text("\n".join(["id,time_s,x_m,y_m", *rows]))
        mobility["path"], users["count"] = str(folder / "trace.csv"), None
    else:
        users["placement"] = {"kind": pick(*BUILT_IN["placement"])}
        if users["placement"]["kind"] == "file":
            rows = [f"{width_m * x},{size_m[1] / 2},{x * 10}" for x in (0.1, 0.5, 0.7)]
            (folder / "users.csv").write_text("\n".join(["x_m,y_m,population", *rows]))
            users["placement"]["path"] = str(folder / "users.csv")
        if mobility["kind"] != "static":
            mobility["speed_m_s"] = brisk_m_s * pick(0.1, 1, 10)
    if radio["kind"] == "footprint":
        radio["semi_axes_m"] = [width_m / 5, width_m / pick(5, 8)]
    else:
        radio |= {"interference": pick(False, True), "min_sinr_db": pick(-3, 10)}
        radio["power_w"] = (width_m / 15e3) ** 2

    when = {"at_s": step_s * pick(0, 4), "for_s": pick(None, 8 * step_s)}
    crowd = {"centre_m": [width_m / 2, size_m[1] / 2], "sigma_m": width_m / 9}
    events = [{"kind": "failure", "station": 0, **when}]
    events += [{"kind": "crowd", "speed_m_s": brisk_m_s, **crowd, **when}]
    return {
        "seed": draw(st.integers(0, 99)),
        "time": {"step_s": step_s, "steps": pick(1, 30, 30, 45), "episodes": pick(1, 2)},
        "area": {"shape": pick("ellipse", "rectangle"), "size_m": size_m},
        "users": users,
        "stations": {
            "count": stations,
            "altitude_m": width_m / 5,
            "speed_m_s": pick(None, 2 * brisk_m_s, 9 * brisk_m_s),
            "decide_every_s": step_s * pick(0.5, 1, 2.5),
            "sites": {"spacing_m": width_m / pick(4, 6)},
        },
        "radio": radio,
        "link": {"delay_s": pick(0, 2 * step_s), "loss": pick(0, 0.5)},
        "learner": {"kind": pick(*BUILT_IN["learner"])},
        "events": [event for event in events if pick(False, False, True)],
        "output": {"users_every_steps": 1, "optimum_samples": 45},
    }


def top_speed_m_s(scenario):
    own = dict(scenario.users.mobility)
    speed_m_s = own.get("max_speed_m_s") or own.get("speed_m_s", 0) + own.get("group_speed_m_s", 0)
    if own["kind"] == "trace":
        speed_m_s = 0.01 * scenario.area.size_m[0] / scenario.time.step_s
    return max([speed_m_s, *(getattr(event, "speed_m_s", 0) for event in scenario.events)])


def longest_step_m(table, who):
    moves = table.groupby(["episode", who])[["step", "x_m", "y_m"]].diff().query("step == 1")
    return np.hypot(moves["x_m"], moves["y_m"]).to_numpy().max(initial=0)


@settings(max_examples=120)
@given(data=st.data())
def test_every_scenario_keeps_the_rules(tmp_path, data):
    try:
        scenario = abm.load(data.draw(scenarios(tmp_path)))
    except abm.InputError as error:
        if error.key == "stations.count":
            reject()
        raise
    run, world = abm.simulate(scenario), abm.CoverageModel(scenario).world
    instant, step_s = ["episode", "step"], scenario.time.step_s
    covered = run.steps.set_index(instant)["covered"]

    assert run.stations.groupby(instant)["served"].sum().tolist() == covered.tolist()
    served = run.users[run.users["station"] >= 0].groupby(instant).size()
    assert served.reindex(covered.index, fill_value=0).tolist() == covered.tolist()

    for table in (run.users, run.stations):
        assert world.area.contains(table[["x_m", "y_m"]].to_numpy()).all()

    assert longest_step_m(run.users, "user") <= top_speed_m_s(scenario) * step_s * SLACK
    if speed_m_s := scenario.stations.speed_m_s:
        assert longest_step_m(run.stations, "station") <= speed_m_s * step_s * SLACK

    sites = set(map(tuple, world.sites.positions_m))
    places = run.stations.set_index(instant)[["x_m", "y_m"]]
    assert len(run.optimum) > 0
    for sample in run.optimum.itertuples():
        assert sample.covered <= sample.bound
        if set(map(tuple, places.loc[[(sample.episode, sample.step)]].to_numpy())) <= sites:
            assert covered[sample.episode, sample.step] <= sample.bound

    folder = run.save(tmp_path / f"run{len(list(tmp_path.iterdir()))}")
    again = abm.simulate(folder / "scenario.toml")
    assert again.summary == run.summary
    assert again.stations.equals(run.stations) and again.users.equals(run.users)
