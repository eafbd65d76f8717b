"""What service needs to know of a radio, be it built in or a user's own."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from abm.kernels import Floats, points
from abm.world.radio import Radio
from abm.world.radio.budget import SinrRadio
from abm.world.radio.channel import Law
from abm.world.service import own


def has_sinr(radio: Radio) -> bool:
    """Whether a radio has a link budget, or its own `sinr` and a bandwidth."""
    return own.has_sinr(radio) if radio.serves_itself else isinstance(radio, SinrRadio)


def law_of(radio: Radio, demand_bit_s: float) -> Law | None:
    """Return a radio's law, with the threshold at which one beam meets one person's demand."""
    if radio.serves_itself or not (law := radio.law):
        return None
    if not demand_bit_s:
        return law
    least = 2 ** min(demand_bit_s / radio.settings.bandwidth_hz, 1000) - 1
    return replace(law, min_sinr=max(law.min_sinr, least))


def leaks_of(radios: Sequence[Radio]) -> Floats:
    """Return what turns the SNR of each column's fleet into interference with each row's."""
    leaks = np.zeros((len(radios), len(radios)))
    for (fleet, other), _ in np.ndenumerate(leaks):
        hearer, sender = radios[fleet], radios[other]
        if fleet != other and isinstance(hearer, SinrRadio) and isinstance(sender, SinrRadio):
            leaks[fleet, other] = hearer.settings.leak_from(sender.settings)
    return leaks


def typical_snr(radio: Any) -> float:
    """Return a lone station's SNR half way out to its reach."""
    ground_m = radio.reach_m[0] / 2
    if isinstance(radio, SinrRadio):
        return max(radio.snr(np.array([ground_m])).item(), radio.min_sinr)
    station_m = [0, 0, radio.altitude_m][: 3 if radio.takes_altitudes else 2]
    return float(radio.sinr(points([[ground_m, 0]]), points([station_m]))[0])


def typical_throughput_bit_s(radio: Radio) -> float:
    band_hz = radio.settings.bandwidth_hz * getattr(radio.settings, "beams", 1)
    return band_hz * math.log2(1 + typical_snr(radio))
