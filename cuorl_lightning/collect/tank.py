"""A steam-heated tank under a sluggish PI controller and its operators, and its log as a historian would export it."""

import csv
import random
from collections import deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

OUTLET, SET_POINT, VALVE = "TT-201.PV", "TC-201.SP", "TC-201.OUT"
INLET, FLOW, MODE, PUMP = "TT-200.PV", "FT-200.PV", "TC-201.MODE", "P-200.STATE"
UNITS = {INLET: "degC", FLOW: "m3/h", OUTLET: "degC", SET_POINT: "degC", VALVE: "%", MODE: "", PUMP: ""}
PERIOD = timedelta(seconds=5)

_DEAD_STEPS, _COIL_STEPS, _TANK_STEPS = 4, 4, 30
_USUAL_FLOW, _USUAL_INLET = 20.0, 18.0
_KELVIN_PER_PERCENT = 0.9  # at the usual flow
_GAIN, _RESET = 0.8, 0.025  # of the PI, in percent per K and per K and step
_FAILURES = ("Bad", "I/O Timeout", "", "-9999")


class Tank:
    """Water flows through at a rate that its consumers choose, and steam reaches the coil after a dead time."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self.temperature, self.set_point, self.valve = 58.5, 58.5, 45.0
        self._inlet, self._flow, self._coil = _USUAL_INLET, _USUAL_FLOW, self.valve
        self._pipe = deque([self.valve] * _DEAD_STEPS)
        self.pumping = True

    def read(self) -> dict[str, float]:
        """The tags, with the noise of their sensors."""
        measured = {INLET: self._inlet, FLOW: self._flow * self.pumping, OUTLET: self.temperature}
        return {tag: self._random.gauss(value, 0.04) for tag, value in measured.items()} | {SET_POINT: self.set_point}

    def step(self, valve: float) -> None:
        """Holds the valve at this opening for one period."""
        draw, self.valve = self._random, min(100.0, max(0.0, float(valve)))
        self._pipe.append(self.valve)
        self._coil += (self._pipe.popleft() - self._coil) / _COIL_STEPS
        cooling = (self._flow / _USUAL_FLOW if self.pumping else 0.2) * (self.temperature - self._inlet)
        self.temperature += (_KELVIN_PER_PERCENT * self._coil - cooling) / _TANK_STEPS
        self._inlet += (_USUAL_INLET - self._inlet) / 800 + draw.gauss(0, 0.06)
        if draw.random() < 1 / 200:
            self._flow = draw.uniform(16, 24)
        if draw.random() < 1 / 200:
            self.set_point = draw.randrange(104, 131) / 2


class PI:
    """The tank's own controller. It gives changes of the valve, so it takes over from anyone without a bump."""

    def __init__(self) -> None:
        self._error = 0.0

    def __call__(self, tags: dict[str, float], valve: float) -> float:
        before, self._error = self._error, tags[SET_POINT] - tags[OUTLET]
        return valve + _GAIN * (self._error - before) + _RESET * self._error


def write_log(path: Path, steps: int, seed: int) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["Timestamp", *UNITS])
        writer.writeheader()
        writer.writerow(UNITS)
        writer.writerows(_rows(steps, seed))


def _rows(steps: int, seed: int) -> Iterator[dict[str, str]]:
    """With one stop of the pump, one outage of the historian, and thermometers that fail now and then."""
    tank, controller, draw = Tank(seed), PI(), random.Random(f"people and faults {seed}")
    start, manual_until = datetime(2026, 5, 11, 6), 0
    for step in range(steps):
        tank.pumping = not 0.40 <= step / steps < 0.42
        tags = tank.read()
        valve = controller(tags, tank.valve)
        if step >= manual_until and draw.random() < 1 / 200:
            manual_until = step + draw.randrange(15, 60)
        if step < manual_until:  # an operator, who turns the valve the right way by a guessed amount
            nudge = draw.gauss(min(8, max(-8, 2 * (tags[SET_POINT] - tags[OUTLET]))), 7) if draw.random() < 0.25 else 0
            valve = round(tank.valve + nudge)
        tank.step(valve * tank.pumping)
        row = {tag: f"{value:.2f}" for tag, value in (tags | {VALVE: tank.valve}).items()}
        row |= {tag: draw.choice(_FAILURES) for tag in (INLET, OUTLET) if draw.random() < 0.0005}
        row[MODE] = "MAN" if step < manual_until else "AUTO"
        row[PUMP] = "STOP" if not tank.pumping else "WARM-UP" if 0.42 <= step / steps < 0.43 else "RUN"
        if not 0.75 <= step / steps < 0.76:
            yield {"Timestamp": f"{start + step * PERIOD:%d-%b-%y %H:%M:%S}", **row}
