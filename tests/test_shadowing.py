"""Drawn line of sight and shadowing, against the distributions that they are drawn from."""

import numpy as np
import pytest
from scipy.stats import norm

import abm
from abm.state import hovering
from abm.world import World
from abm.world.radio import tr38811
from abm.world.service.bounds import link_chances

EARTH_M = 6_371e3


def world_of(radio, altitude_m, users=20_000, size_m=160e3, **stations):
    stations |= {"start_m": [[size_m / 2] * 2], "altitude_m": altitude_m}
    tables = {"area": {"size_m": size_m}, "users": {"count": users}, "stations": stations}
    return World(abm.load(tables | {"radio": radio}, {"users.placement.kind": "uniform"}))


def margin_db(power_w, distance_m, frequency_hz=2e9):
    """Return the loss beyond free space's that leaves 5 dB, in 10 MHz at a noise figure of 9 dB."""
    free_db = 20 * np.log10(distance_m / 1e3 * frequency_hz / 1e9) + 92.45
    return 10 * np.log10(power_w) + 30 + 95 - 5 - free_db


def mean_count(world, stations):
    counts = [world.service.for_seed(seed).value(world.users_m, stations) for seed in range(20)]
    assert len(set(counts)) > 10
    return np.mean(counts)


@pytest.mark.parametrize("environment", list(tr38811.LOS_PROBABILITY))
@pytest.mark.parametrize(("frequency_hz", "band", "power_w"), [(12e9, "S", 1e3), (13e9, "Ka", 9e3)])
def test_ntns_mean_count_is_the_standards(environment, frequency_hz, band, power_w):
    radio = {"kind": "ntn", "environment": environment, "frequency_hz": frequency_hz}
    world = world_of(radio | {"power_w": power_w}, 20e3, free=True, altitude_range_m=[17e3, 22e3])
    angle, altitude_m = np.hypot(*(world.users_m - 80e3).T) / EARTH_M, 18e3
    radius_m = EARTH_M + altitude_m
    distance_m = np.sqrt(radius_m**2 + EARTH_M**2 - 2 * radius_m * EARTH_M * np.cos(angle))
    elevation_deg = np.degrees(np.arccos(radius_m * np.sin(angle) / distance_m))
    row = np.rint(elevation_deg / 10).clip(1, 9).astype(int) - 1
    los = np.array(tr38811.LOS_PROBABILITY[environment])[row]
    sigma_los, sigma_nlos, clutter = np.array(tr38811.FADING[environment, band])[:, row]
    link_budget_db = margin_db(power_w, distance_m, frequency_hz)
    chance = los * norm.cdf(link_budget_db, 0, sigma_los) + (1 - los) * norm.cdf(
        link_budget_db, clutter, sigma_nlos
    )

    stations = hovering(np.array([[80e3, 80e3]]), altitude_m)
    assert mean_count(world, stations) == pytest.approx(chance.sum(), rel=0.01)
    assert link_chances(world.service, world.users_m, stations).sum() == pytest.approx(
        chance.sum(), 1e-3
    )


@pytest.mark.parametrize("sigma_db", [0, 6])
def test_air_to_grounds_mean_count_is_its_mixtures(sigma_db):
    sigmas = {"sigma_los_db": sigma_db / 2, "sigma_nlos_db": sigma_db}
    radio = {"kind": "air_to_ground", "power_w": 2, "shadowing": True} | sigmas
    world = world_of(radio, 900, size_m=12e3)
    ground_m = np.hypot(*(world.users_m - 6e3).T)
    los = 1 / (1 + 9.61 * np.exp(-0.16 * (np.degrees(np.arctan2(900, ground_m)) - 9.61)))
    link_budget_db = margin_db(2, np.hypot(ground_m, 900))
    chance = los * norm.cdf(link_budget_db, 1, sigma_db / 2 + 1e-9)
    chance += (1 - los) * norm.cdf(link_budget_db, 20, sigma_db + 1e-9)
    assert mean_count(world, world.stations) == pytest.approx(chance.sum(), rel=0.015)


@pytest.mark.parametrize(("in_sight", "decorrelation_m"), [(True, 37), (False, 50)])
def test_shadowing_has_the_standards_deviation_and_decorrelation(in_sight, decorrelation_m):
    """In a town, σ is 4 dB in sight and 6 dB out of it, at every elevation."""
    world = world_of({"kind": "ntn", "environment": "urban", "power_w": 1e9}, 20e3, users=1)
    rng = np.random.default_rng(1)
    angle, heading = rng.uniform(0, 2 * np.pi, (2, 40_000))
    here_m = 80e3 + 40e3 * np.column_stack([np.cos(angle), np.sin(angle)])
    here_m, step = here_m + rng.uniform(-900, 900, here_m.shape), [np.cos(heading), np.sin(heading)]
    here, there = (
        10 * np.log10(world.service.sinr(each_m, world.stations))
        for each_m in (here_m, here_m + decorrelation_m * np.column_stack(step))
    )
    between_db = margin_db(1e9, np.hypot(40e3, 20e3)) + 5 - 12
    kept = ((here > between_db) == in_sight) & ((there > between_db) == in_sight)
    assert here[kept].std() == pytest.approx(4 if in_sight else 6, rel=0.04)
    # The joins between squares of the ground take off about 0.015.
    assert np.corrcoef(here[kept], there[kept])[0, 1] == pytest.approx(np.exp(-1), abs=0.04)


def test_the_ground_follows_from_the_seed_and_the_place_alone():
    first, second = (abm.load("haps_mobile", {"radio.kind": "ntn", "seed": n}) for n in (1, 2))
    world, other = World(first), World(second)
    users_m, stations = world.users_m, world.stations
    links = world.service.links(users_m, stations)
    assert (world.service.links(users_m[::-1], stations[::-1].copy()) == links[::-1, ::-1]).all()
    assert (other.service.links(users_m, stations) != links).any()
    assert (World(second, world).server == other.server).all()
    assert (world.service.links(users_m, stations) == links).all()
