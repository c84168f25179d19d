"""The geometry of D4RL's three mazes."""

from collections import deque

import numpy as np

from cuorl_lightning.envs.floor_plan import FloorPlan

CELL = 4.0
GOAL_RADIUS = 0.5
LAYOUTS = {
    "UMaze": """
        #####
        #S..#
        ###.#
        #G..#
        #####""",
    "Medium": """
        ########
        #S.##..#
        #..#...#
        ##...###
        #..#...#
        #.#..#.#
        #...#.G#
        ########""",
    "Large": """
        ############
        #S...#.....#
        #.##.#.#.#.#
        #......#...#
        #.####.###.#
        #..#.#.....#
        ##.#.#.#.###
        #..#...#.G.#
        ############""",
}
Cell = tuple[int, int]  # column and row, counted from the start


class Maze:
    def __init__(self, name: str) -> None:
        marks = {
            (column - 1, row - 1): mark
            for row, line in enumerate(LAYOUTS[name].split())
            for column, mark in enumerate(line)
        }
        self.walls = [cell for cell, mark in marks.items() if mark == "#"]
        self.free = [cell for cell, mark in marks.items() if mark != "#"]
        self.goal = next(cell for cell, mark in marks.items() if mark == "G")

    @staticmethod
    def centre(cell: Cell) -> np.ndarray:
        return CELL * np.array(cell)

    @staticmethod
    def cell_at(position: np.ndarray) -> Cell:
        return round(position[0] / CELL), round(position[1] / CELL)

    def floor_plan(self) -> FloorPlan:
        walls = tuple((CELL * column, CELL * row) for column, row in self.walls)
        return FloorPlan(walls, CELL, (("S", (0, 0)), ("G", (CELL * self.goal[0], CELL * self.goal[1]))))

    def draw_goal(self, cell: Cell, rng: np.random.Generator) -> np.ndarray:
        return self.centre(cell) + rng.uniform(0, 1, 2) + rng.uniform(0, 0.5, 2)

    def neighbours(self, cell: Cell) -> list[Cell]:
        return [other for other in self.free if abs(other[0] - cell[0]) + abs(other[1] - cell[1]) == 1]

    def routes_to(self, goal: Cell) -> dict[Cell, Cell]:
        """The next cell on a shortest path, from each free cell."""
        routes, frontier = {goal: goal}, deque([goal])
        while frontier:
            cell = frontier.popleft()
            for neighbour in self.neighbours(cell):
                if neighbour not in routes:
                    routes[neighbour] = cell
                    frontier.append(neighbour)
        return routes
