"""Notices an output that is right only in a corner of each tile, or holds right values astray."""

from math import prod

import numpy as np

from matmul_lab.checking.trial import Trial
from matmul_lab.inspection.gaps import label
from matmul_lab.running import Simulation
from matmul_lab.running.cases import tile_of
from matmul_lab.simulator.events import WARP_SIZE
from matmul_lab.simulator.values import Array

NEARLY_ALL = 0.98  # a few wrong sums come close to the right ones by chance
NEIGHBOURS = 4  # so many in a line do not

Sides = tuple[int, int]  # rows and columns


def right_corner(trial: Trial, others: list[Trial]) -> str:
    """The pattern and a question about it, if it holds for `trial` and all the `others`."""
    assert trial.simulation is not None
    runs = [each.simulation for each in (trial, *others) if each.simulation]
    file, defines = trial.simulation.file, trial.case.defines
    if trial.simulation.wrong.ndim != 2 or not trial.case.is_small:
        return ""
    if prod(file.launch(file.exercise.problem.cube(1024), defines).grid) == 1:  # it has no tiles
        return ""
    height, width = tile = tile_of(file, defines)
    first_tiles = (run.wrong[:height, :width] for run in runs)
    whole = next((each for each in first_tiles if each.shape == tile), None)
    if whole is None or whole[0, 0]:
        return ""
    rows, columns = int(whole[:, 0].argmax()) or height, int(whole[0].argmax()) or width
    if (rows, columns) == tile:
        return ""
    if not all(_is_wrong_beyond(run.wrong, (rows, columns), tile) for run in runs):
        return ""

    sides = (("row", rows, height), ("column", columns, width))
    short = [(word, count) for word, count, most in sides if count < most]
    part = " and ".join(f"{count} {word}s" if count > 1 else word for word, count in short)
    pattern = f"Each {height} × {width} tile is right only in its first {part}."
    warps = prod(trial.simulation.launch.block) // WARP_SIZE
    if rows * columns * warps == height * width and rows * columns > WARP_SIZE:
        return (
            f"{pattern} That is one warp's share, so is only the first warp right? Check each "
            "warp's corner, and that a lane is the thread's number modulo 32."
        )
    places = " and ".join(f"{word} {count}" for word, count in short)
    return (
        f"{pattern} What changes at {places}? Does a loop stop there, or a new piece begin? If "
        "so, is that piece's offset added, and in the right unit?"
    )


def borrowed_values(simulation: Simulation, element: tuple[int, ...]) -> str:
    """If this wrong element and its neighbours hold what belongs in other rows, or columns."""
    got, wanted, name = simulation.output, simulation.data.expected, simulation.data.problem.output
    if got.ndim != 2:
        return ""
    allowed = simulation.data.tolerance
    for axis, word in enumerate(("row", "column")):
        # Turned so that the index in question is the first.
        turned, right, within = (each.T if axis else each for each in (got, wanted, allowed))
        at, start = element[axis], element[1 - axis]
        run = slice(start, start + NEIGHBOURS)
        (homes,) = (np.abs(right[:, run] - turned[at, run]) <= within[:, run]).all(axis=1).nonzero()
        if homes.size == 1 and turned[at, run].size == NEIGHBOURS:
            home = (start, int(homes[0])) if axis else (int(homes[0]), start)
            return (
                f"{label(name, element)} holds what belongs in {label(name, home)}, and its "
                f"neighbours are moved alike: {word} {at} was worked out as {word} {homes[0]}."
            )
    return ""


def _is_wrong_beyond(wrong: Array, corner: Sides, tile: Sides) -> bool:
    rows, columns = np.arange(len(wrong))[:, None], np.arange(wrong.shape[1])
    beyond = (rows % tile[0] >= corner[0]) | (columns % tile[1] >= corner[1])
    return not wrong[~beyond].any() and bool(wrong.sum() >= NEARLY_ALL * beyond.sum())
