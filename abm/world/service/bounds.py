"""What the search for the optimum needs to know of one station at a time."""

import numpy as np

from abm.kernels import Floats
from abm.state import States
from abm.world.radio.budget import ShadowedRadio
from abm.world.radio.channel import signal
from abm.world.service.service import Service
from abm.world.service.terms import SLACK


def link_chances(service: Service, users_m: Floats, stations: States) -> Floats:
    """Return each link's chance, over all seeds, of what `Service.links` calls able to serve."""
    chances, (laws, tables, _) = np.sign(service.links(users_m, stations)), service.channel
    x_m, y_m = np.ascontiguousarray(users_m.T, np.float64)
    for row, station in zip(chances, stations, strict=True):
        law, radio = laws[station["fleet"]], service.radios[station["fleet"]]
        if station["up"] and law["fades"] and isinstance(radio, ShadowedRadio):
            signal(row, x_m, y_m, station, law, tables)
            ground_m = np.nan_to_num(np.hypot(x_m - station["x_m"], y_m - station["y_m"]))
            margin_db = 10 * np.log10(np.maximum(row / law["min_sinr"], 1e-300))
            row[:] = radio.mixture(ground_m, station["altitude_m"]).chance_below(margin_db)
    return chances


def upper_bounds(
    service: Service, users_m: Floats, stations: States, weights: Floats | None = None
) -> Floats:
    """Bound each station's part of the objective, wherever the others are.

    At best it serves its strongest links, with no interference, until it has no room.
    """
    counts, throughputs_bit_s, heaviest = np.zeros((3, len(stations)))
    for number, given in enumerate(service.terms[stations["fleet"]]):
        snr = service.links(users_m, stations[number : number + 1])[0]
        bit_s_hz, beam_hz = np.log2(1 + np.sort(snr[snr > 0])[::-1]), given["band_hz"]
        needs_hz = np.cumsum(service.people * service.demand_bit_s / bit_s_hz)
        fit = np.count_nonzero(needs_hz <= beam_hz * given["beams"] * SLACK)
        counts[number] = count = int(min(fit, given["max_users"]))
        used_hz = beam_hz * min(given["beams"], count * service.people)
        throughputs_bit_s[number] = used_hz * bit_s_hz.max(initial=0)
        if weights is not None and count:
            heaviest[number] = np.sort(weights[snr > 0])[-count:].mean()
            if service.objective.needs_rates:  # then one user may hold most of the worth
                heaviest[number] = weights[snr > 0].max()
    bounds = service.objective.most(counts, throughputs_bit_s, service.people)
    return bounds if weights is None else bounds * heaviest
