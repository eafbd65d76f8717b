"""Small scenarios that mix every built-in kind and key, each drawn from its number."""

import json
import random

import abm.loading  # noqa: F401  (enters the built-in kinds)
from abm.scenario import KINDS

BUILT_IN = {
    family: sorted(name for name, kind in kinds.items() if kind.__module__.startswith("abm."))
    for family, kinds in KINDS.items()
}
# As shares of the area's size. All are inside the ellipse, and on the polygon.
PLACES = [(0.2, 0.5), (0.5, 0.3), (0.7, 0.45), (0.4, 0.6), (0.35, 0.2), (0.8, 0.3)]
OF_A_FLEET = "airframe", "radio", "learner"
NOTCHED = [(0, 0), (1, 0), (1, 0.5), (0.6, 0.7), (0.6, 1), (0, 1)]


class Drawn:
    """`tables` is the scenario. The files that it names are written to `folder`."""

    def __init__(self, number, folder):
        self.rng, self.folder = random.Random(number), folder
        pick, maybe = self.pick, self.maybe
        self.width_m, self.step_s = pick(100, 20e3, 500e3), pick(1, 7.5, 60)
        self.size_m = [self.width_m, self.width_m * pick(0.5, 1)]
        self.brisk_m_s = self.width_m / self.step_s / 20
        self.places_m = [[x * self.size_m[0], y * self.size_m[1]] for x, y in PLACES]
        objective = self.in_turn("objective", number)
        self.has_rates = KINDS["objective"][objective].needs_rates or pick(False, True)
        self.people_each = pick(1, 1, 0.5)
        self.on_earth = False

        fleets = {"stations": self.fleet(self.in_turn("airframe", number // 4, but="tower"))}
        if maybe(True, 0.4):
            fleets["towers"] = self.towers()
        if maybe(True, 0.3):
            own = {"radio": maybe(self.radio(), 0.7), "learner": maybe({"kind": self.learner()})}
            fleets["more"] = self.fleet(self.kind("airframe", but="tower")) | own
        self.tables = without_none({
            "seed": number,
            "time": {"step_s": self.step_s, "steps": pick(1, 30, 30, 45), "episodes": pick(1, 2)},
            "area": self.area(),
            "users": self.users(self.in_turn("mobility", number)),
            "events": self.events(list(fleets)),
            "stations": fleets.pop("stations"),
            "fleets": fleets or None,
            "radio": self.radio(),
            "objective": {"kind": objective, "cost_per_w": maybe(1e-6, 0.2)},
            "link": {
                "graph": maybe(pick("ring", "line", "star", "empty")),
                "delay_s": maybe(2 * self.step_s),
                "loss": maybe(0.5),
                "range_m": maybe(self.width_m / 3),
            },
            "learner": {"kind": self.in_turn("learner", number)},
            "output": {
                "users_every_steps": 1,
                "optimum_samples": 4,
                "service": maybe(True),
                "hindsight": number % 6 == 4,
            },
        })  # fmt: skip
        self.add_other_keys()

    def add_other_keys(self):
        """Give each table some of the keys that depend on nothing else in the scenario."""
        tables, users = self.tables, self.tables["users"]
        fleets = [tables["stations"], *tables.get("fleets", {}).values()]
        kinds = [users["mobility"], users.get("placement"), tables["objective"], *tables["events"]]
        kinds += [each.get(key) for each in (tables, *fleets) for key in OF_A_FLEET]
        named = [(name, tables[name]) for name in ("link", "users", "output")]
        for name, table in [*named, *((each.get("kind"), each) for each in kinds if each)]:
            for keys in self.other_keys(name, table):
                if self.maybe(True, 0.35):
                    table |= keys

    def other_keys(self, name, table):
        """Return groups of keys, each of which a table may take or leave."""
        pick, step_s, width_m = self.pick, self.step_s, self.width_m
        walk = [{"turn_every_s": step_s * pick(0.3, 4.5)}, {"fixed_share": pick(0.5, 1)}]
        budget = [
            {"frequency_hz": pick(1.999e9, 2.004e9), "gain_dbi": 3},
            {"bandwidth_hz": pick(1e5, 5e6), "noise_dbm_hz": -175, "noise_figure_db": 0},
        ]
        drawn = [*budget, {"decorrelation_m": pick(width_m / 10, [1, 5])}]
        sigmas = {"sigma_los_db": 4, "sigma_nlos_db": 8} if table.get("shadowing") else {}
        margin = {} if table.get("shadowing") else {"reliability": pick(0.3, 0.6)}
        outside = (
            {"outside": "keep"} if self.tables["users"]["mobility"]["kind"] == "static" else {}
        )
        decay = {"epsilon_decay_s": 9 * step_s} if pick(0, 1) else {"epsilon_decay_episodes": 1}
        learning = [
            {"epsilon": 0.5, "epsilon_min": 0.1, **decay},
            {"epsilon_gain": 1},
            {"actions": pick("go_to_site", "remain_relocate", "move")},
            {"reward": pick("local", "difference"), "gamma": 0.5},
        ]
        tabular = [
            *learning,
            {"state": pick("own", "all", "shared"), "initial_value": 9},
            {"alpha": 0.3, "alpha_min": 0.1},
            {"centre_reward": pick(False, True), "centre_rate": 0.2},
        ]
        return {
            "link": [{"broadcast_every_s": step_s * pick(0.5, 3.5)}, {"forget_after_s": step_s}],
            "users": [{"layout_seed": 5}],
            "output": [{"event_runs": pick(0, 1)}, {"figure_columns": 1}],
            "uniform": [outside],
            "clusters": [
                outside,
                {"clusters": pick(1, 99), "inner_share": 0.3, "sigma_m": width_m / 7},
            ],
            "file": [outside, {"scatter_m": width_m / 20}],
            "random_walk": walk,
            "gauss_markov": [*walk, {"alpha": pick(0, 1), "max_speed_m_s": 10 * self.brisk_m_s}],
            "drift": [*walk, {"group_speed_m_s": self.brisk_m_s, "inner_share": pick(0.2, 1)}],
            "random_waypoint": [
                {"min_speed_m_s": self.brisk_m_s / 20, "pause_s": pick(0, step_s)},
                {"start": pick("steady", "placement")},
            ],
            "commute": [
                pick({"centres": 1}, {"centres_m": self.places_m[:2]}),
                {"sigma_m": width_m / 9, "fixed_share": 0.3},
                {"day_s": 20 * step_s, "leave_s": 9 * step_s, "return_s": 0, "spread_s": step_s},
            ],
            "trace": [{"start_s": 2.5 * step_s}, {"stay": True}, {"max_gap_s": 3 * step_s}],
            "crowd": [{"share": pick(0, 1)}],
            "rotary": [
                {"weight_n": 30, "air_kg_m3": 1, "disc_m2": 0.4, "solidity": 0.04},
                {"profile_w": 60, "induced_w": 70, "induced_m_s": 3},
                {"tip_speed_m_s": 150, "drag_ratio": 0.5},
            ],
            "solar": [
                {"recovered_share": 0.6, "panel_m2": 40, "panel_efficiency": 0.3},
                {"mass_kg": 90, "wing_m2": 25, "lift_coefficient": 0.9},
                {"drag_coefficient": 0.02, "propulsion_efficiency": 0.8},
            ],
            "free_space": [*budget, {"beam_deg": pick(40, 130)}],
            "air_to_ground": [*drawn, sigmas, {"environment": pick("suburban", "dense_urban")}],
            "ntn": [
                *drawn,
                margin,
                {"environment": pick("urban", "dense_urban"), "band": pick("S", "Ka")},
                {"aperture_radius_m": 0.1, "zenith_loss_db": 0.5},
            ],
            "fair_coverage": [{"half_share": 0.01}],
            "log_rate": [{"reference_bit_s": 1e6}],
            "q_learning": pick(tabular, [{"rule": "decomposed"}]),
            "sarsa": tabular,
            "dqn": [
                *learning,
                {"hidden": [8], "learning_rate": 0.01, "batch": 4, "replay": 9},
                {"update_every": 2, "target_every": 3},
            ],
            "cooperative": [{"curiosity": 0}, {"horizon_s": 5 * step_s, "fade_s": 9 * step_s}],
            "log_linear": [
                {"temperature": 1, "final_temperature": 0.5},
                {"trial_chance": 0.9, "far_chance": 0.5, "search_share": 0.1},
            ],
            "swarm": [
                {"inertia": 0.9, "own_pull": 0.5, "swarm_pull": 1},
                {"separation": 0, "wander": 2, "memory_s": 3 * step_s},
            ],
            "kmeans": [{"every_s": 4 * step_s}],
            "replan": [{"every_s": 7 * step_s, "effort": 0.001}],
        }.get(name, [])

    def pick(self, *choices):
        return self.rng.choice(choices)

    def maybe(self, value, chance=0.3):
        return value if self.rng.random() < chance else None

    def kind(self, family, but=None):
        return self.in_turn(family, self.rng.randrange(1000), but)

    def in_turn(self, family, number, but=None):
        kinds = [name for name in BUILT_IN[family] if name != but]
        return kinds[number % len(kinds)]

    def learner(self):
        return self.kind("learner", but="dqn")

    def write(self, name, head, rows):
        lines = [head, *(",".join(map(str, row)) for row in rows)]
        (self.folder / name).write_text("\n".join(lines))
        return str(self.folder / name)

    def area(self):
        area = {"shape": self.pick("ellipse", "rectangle"), "size_m": self.size_m}
        if self.maybe(True):
            width_deg, height_deg = self.size_m[0] / 111_320, self.size_m[1] / 110_574
            ring = [(30 + x * width_deg, (y - 0.5) * height_deg) for x, y in NOTCHED]
            land = json.dumps({"type": "Polygon", "coordinates": [[*ring, ring[0]]]})
            return {"path": self.write("land.geojson", land, [])}
        if self.on_earth or self.maybe(True, 0.1):
            area |= {"latitude_deg": self.pick(-40, 10, 80), "longitude_deg": self.pick(0, 179.9)}
        return area

    def users(self, kind):
        users = {"count": self.pick(1, 40, 40), "mobility": {"kind": kind}}
        if kind == "trace":
            width_m, height_m = self.size_m
            rows = [
                (user, t * self.step_s, width_m * (0.3 + 0.01 * t), height_m * (0.3 + 0.1 * user))
                for user in range(4)
                for t in range(3 * user, 30, 4)
            ]
            users["mobility"]["path"] = self.write("trace.csv", "id,time_s,x_m,y_m", rows)
            users["count"] = None
        else:
            users["placement"] = {"kind": self.kind("placement")}
            if users["placement"]["kind"] == "file":
                rows = [(*place_m, 1 + n) for n, place_m in enumerate(self.places_m)]
                users["placement"]["path"] = self.write("users.csv", "x_m,y_m,population", rows)
            if kind != "static":
                users["mobility"]["speed_m_s"] = self.brisk_m_s * self.pick(0.1, 1, 10)
        if self.people_each != 1 or users.get("placement", {}).get("path"):
            users |= {"people": (users["count"] or 4) * self.people_each * 10, "active_share": 0.1}
        return users | {"demand_bit_s": self.maybe(self.pick(1e3, 2e5)) if self.has_rates else None}

    def radio(self):
        kind = self.kind("radio", but="footprint" if self.has_rates else None)
        if kind == "footprint":
            return {"semi_axes_m": [self.width_m / 5, self.width_m / self.pick(5, 8)]}
        return {
            "kind": kind,
            "interference": self.pick(False, True),
            "min_sinr_db": self.pick(-3, 10),
            "power_w": (self.width_m / 15e3) ** 2 * (5 if kind == "ntn" else 1),
            "beams": self.maybe(3),
            "shadowing": None if kind == "free_space" else self.pick(False, True),
        }

    def fleet(self, airframe):
        pick, maybe = self.pick, self.maybe
        altitude_m = min(self.width_m / 5, 25e3) if airframe == "solar" else self.width_m / 5
        speed_m_s = pick(2, 9) * self.brisk_m_s
        if airframe == "ideal":
            speed_m_s = maybe(speed_m_s, 0.6)
        elif airframe == "solar":
            speed_m_s = None
        fleet = {
            "count": pick(1, 2, 3, 5),
            "altitude_m": altitude_m,
            "speed_m_s": speed_m_s,
            "climb_m_s": speed_m_s and maybe(speed_m_s / 3),
            "decide_every_s": self.step_s * pick(0.5, 1, 2.5),
            "capacity": maybe(pick(1, 4)),
            "free": maybe(True, 0.4),
            "sites": {"spacing_m": self.width_m / pick(5, 7)},
            "airframe": {"kind": airframe} | self.power(airframe, speed_m_s),
        }
        if maybe(True, 0.25):
            fleet["sites"] = {"path": self.write("sites.csv", "x_m,y_m", self.places_m)}
        fleet["sites"]["altitudes_m"] = maybe([altitude_m * 0.7, altitude_m], 0.25)
        if fleet["free"]:
            fleet["altitude_range_m"] = maybe([altitude_m * 0.6, altitude_m * 1.1], 0.6)
        if maybe(True):
            fleet["start_m"] = self.rng.choices(self.places_m, k=fleet["count"])
            if fleet.get("altitude_range_m"):
                fleet["start_altitudes_m"] = [altitude_m * 0.8] * fleet["count"]
        return fleet

    def power(self, airframe, speed_m_s):
        """A battery lasts some 10 or 40 steps, so that stations leave, charge and land."""
        if airframe == "ideal":
            return {}
        pick, maybe = self.pick, self.maybe
        draw_w = 170 + 0.01 * speed_m_s**3 if airframe == "rotary" else 800
        power = {
            "battery_wh": maybe(min(draw_w * self.step_s * pick(10, 40) / 3600, 1e12), 0.8),
            "reserve_share": maybe(pick(0, 0.3)),
            "payload_w": maybe(20),
            "wind_m_s": maybe([0.3 * (speed_m_s or 5), -0.2 * (speed_m_s or 5)], 0.4),
        }
        if airframe == "solar":
            self.on_earth = True
            power |= {"start_hour": pick(0, 6, 12), "date": maybe("2027-12-21")}
        elif power["battery_wh"] and maybe(True, 0.8):
            power |= {
                "chargers_m": pick(self.places_m[:2], [[-self.width_m / 10, 0]]),
                "charge_w": min(draw_w * 8, 1e12),
                "charger_places": maybe(1, 0.5),
                "staggered": maybe(True, 0.4),
            }
        return power | {"start_share": None if power.get("staggered") else maybe(pick(0.05, 0.5))}

    def towers(self):
        places_m = self.rng.sample(self.places_m, self.pick(1, 3))
        file = {"path": self.write("towers.csv", "x_m,y_m", places_m)}
        return self.pick(file, {"start_m": places_m}) | {
            "airframe": {"kind": "tower"},
            "altitude_m": self.width_m / 10,
            "capacity": self.maybe(2),
            "radio": self.maybe(self.radio(), 0.7),
        }

    def events(self, fleets):
        disc = {"centre_m": self.places_m[1], "radius_m": self.width_m / 3}
        crowd = {"centre_m": self.places_m[3], "sigma_m": self.width_m / 9}
        events = [
            {"kind": "failure", "station": 0},
            {"kind": "failure", "fleet": self.pick(*fleets)},
            {"kind": "failure", "fleet": None if "towers" in fleets else "stations", **disc},
            {"kind": "crowd", "speed_m_s": self.brisk_m_s, **crowd},
        ]
        return [
            event | {"at_s": self.step_s * self.pick(0, 4), "for_s": self.maybe(8 * self.step_s)}
            for event in events
            if self.maybe(True, 0.2)
        ]


def without_none(value):
    if isinstance(value, dict):
        return {key: without_none(each) for key, each in value.items() if each is not None}
    return [without_none(each) for each in value] if isinstance(value, list) else value
