"""Table values of 3GPP TR 38.811, for the elevations 10°, 20°, ... 90°."""

from typing import Final, NamedTuple

Row = tuple[float, ...]


class Fading(NamedTuple):
    sigma_los_db: Row
    sigma_nlos_db: Row
    clutter_db: Row


# Table 6.6.1-1.
LOS_PROBABILITY: Final[dict[str, Row]] = {
    "dense_urban": (0.282, 0.331, 0.398, 0.468, 0.537, 0.612, 0.738, 0.82, 0.981),
    "urban": (0.246, 0.386, 0.493, 0.613, 0.726, 0.805, 0.919, 0.968, 0.992),
    "suburban_rural": (0.782, 0.869, 0.919, 0.929, 0.935, 0.94, 0.949, 0.952, 0.998),
}

# Tables 6.6.2-1 to 6.6.2-3, by environment and band.
FADING: Final = {
    ("dense_urban", "S"): Fading(
        sigma_los_db=(3.5, 3.4, 2.9, 3.0, 3.1, 2.7, 2.5, 2.3, 1.2),
        sigma_nlos_db=(15.5, 13.9, 12.4, 11.7, 10.6, 10.5, 10.1, 9.2, 9.2),
        clutter_db=(34.3, 30.9, 29.0, 27.7, 26.8, 26.2, 25.8, 25.5, 25.5),
    ),
    ("dense_urban", "Ka"): Fading(
        sigma_los_db=(2.9, 2.4, 2.7, 2.4, 2.4, 2.7, 2.6, 2.8, 0.6),
        sigma_nlos_db=(17.1, 17.1, 15.6, 14.6, 14.2, 12.6, 12.1, 12.3, 12.3),
        clutter_db=(44.3, 39.9, 37.5, 35.8, 34.6, 33.8, 33.3, 33.0, 32.9),
    ),
    ("urban", "S"): Fading(
        sigma_los_db=(4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0),
        sigma_nlos_db=(6.0, 6.0, 6.0, 6.0, 6.0, 6.0, 6.0, 6.0, 6.0),
        clutter_db=(34.3, 30.9, 29.0, 27.7, 26.8, 26.2, 25.8, 25.5, 25.5),
    ),
    ("urban", "Ka"): Fading(
        sigma_los_db=(4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0),
        sigma_nlos_db=(6.0, 6.0, 6.0, 6.0, 6.0, 6.0, 6.0, 6.0, 6.0),
        clutter_db=(44.3, 39.9, 37.5, 35.8, 34.6, 33.8, 33.3, 33.0, 32.9),
    ),
    ("suburban_rural", "S"): Fading(
        sigma_los_db=(1.79, 1.14, 1.14, 0.92, 1.42, 1.56, 0.85, 0.72, 0.72),
        sigma_nlos_db=(8.93, 9.08, 8.78, 10.25, 10.56, 10.74, 10.17, 11.52, 11.52),
        clutter_db=(19.52, 18.17, 18.42, 18.28, 18.63, 17.68, 16.5, 16.3, 16.3),
    ),
    ("suburban_rural", "Ka"): Fading(
        sigma_los_db=(1.9, 1.6, 1.9, 2.3, 2.7, 3.1, 3.0, 3.6, 0.4),
        sigma_nlos_db=(10.7, 10.0, 11.2, 11.6, 11.8, 10.8, 10.8, 10.8, 10.8),
        clutter_db=(29.5, 24.6, 21.9, 20.0, 18.7, 17.8, 17.2, 16.9, 16.8),
    ),
}
