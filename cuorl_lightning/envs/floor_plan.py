"""What an environment may tell about its layout, as its attribute `floor_plan`, so that paths can be drawn in it."""

from dataclasses import dataclass

Point = tuple[float, float]


@dataclass(frozen=True)
class FloorPlan:
    """In the plane of the first two observation values."""

    walls: tuple[Point, ...]  # the centres of square blocks
    cell: float  # their side
    marks: tuple[tuple[str, Point], ...] = ()
