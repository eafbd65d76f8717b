import tracemalloc

import numpy as np
import pytest

import abm

# Fast users, so that every count changes often; a decision and a broadcast in every step.
BUSY = {"users.mobility.speed_m_s": 300, "stations.decide_every_s": 60, "learner.kind": "stay"}


def rewards(steps=200, edit=None, **overrides):
    """Return the coverage that station 0 learnt from, and all true counts, from step 1 on."""
    model, heard = abm.CoverageModel("haps_mobile", **BUSY, **overrides), []
    model.stations[0].learner.learn = lambda seen: heard.append(seen.covered)
    if edit:
        edit(model.link.graph)
        model.link.rewire()
    served = model.advance(steps)[:, :, 2]
    assert served[:, 1:].std(axis=0).min() > 1
    return np.array(heard), served[1:]


def test_on_the_default_link_the_reward_is_the_global_coverage():
    heard, served = rewards()
    assert np.array_equal(heard, served.sum(axis=1))


def test_a_delay_gives_the_others_old_counts():
    heard, served = rewards(**{"link.delay_s": 180})
    assert np.array_equal(heard[:2], served[:2, 0])
    assert np.array_equal(heard[3:], served[3:, 0] + served[:-3, 1:].sum(axis=1))


@pytest.mark.parametrize("cut", [{"link.loss": 1}, {"link.graph": "empty"}, {"link.delay_s": 1e9}])
def test_with_nothing_delivered_the_reward_is_the_local_count(cut):
    heard, served = rewards(**cut)
    assert np.array_equal(heard, served[:, 0])


def test_broadcasts_are_lost_at_the_set_rate_and_forgotten_on_time():
    model = abm.CoverageModel("haps_mobile", **BUSY, **{"link.loss": 0.4})
    ages_s = []
    model.stations[0].learner.learn = lambda seen: ages_s.extend(seen.ages_s[1:])
    model.advance(3_000)

    ages, counts = np.unique(ages_s, return_counts=True)
    assert ages.tolist() == [0, 60, 120, 180, np.inf]
    geometric = [0.6, 0.6 * 0.4, 0.6 * 0.4**2, 0.6 * 0.4**3, 0.4**4]
    assert counts / len(ages_s) == pytest.approx(geometric, abs=0.02)


def test_only_neighbours_in_the_graph_are_heard():
    heard, served = rewards(**{"link.graph": "ring"})
    assert np.array_equal(heard, served[:, [0, 1, 3]].sum(axis=1))


def test_an_edge_can_have_its_own_loss():
    heard, served = rewards(edit=lambda graph: graph.add_edge(0, 2, loss=1))
    assert np.array_equal(heard, served[:, [0, 1, 3]].sum(axis=1))


def test_a_rare_broadcast_is_held_until_the_next():
    heard, served = rewards(**{"link.broadcast_every_s": 300})
    last_sent = np.arange(5, 200) // 5 * 5 - 1
    assert np.array_equal(heard[4:], served[4:, 0] + served[last_sent, 1:].sum(axis=1))


def test_a_drone_learns_from_the_coverage_after_its_own_move():
    model, pairs = abm.CoverageModel("drones_4", **{"learner.kind": "random"}), []
    for station in model.stations:
        station.learner.learn = lambda seen: pairs.append((seen.covered, model.covered))
    model.advance(100)
    assert len(pairs) == 400
    assert all(heard == true for heard, true in pairs)


def test_a_delayed_message_holds_only_the_stations_that_spoke():
    overrides = {"stations.count": 100, "stations.sites.spacing_m": 5, "link.delay_s": 50}
    model = abm.CoverageModel("drones_2", **overrides, **{"learner.kind": "random"})
    model.advance(1)
    tracemalloc.start()
    model.advance(10)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # About 1,000 moves are on their way, and a copy of the whole fleet for each would be 4 MB.
    assert held < 2_000_000
