"""Lesson 12's technique rules: how threads combine their sums, and how blocks share K."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from math import ceil, log2, prod

import numpy as np

from matmul_lab.checking.edits import bare_macros
from matmul_lab.checking.measuring import Measurement, Shortfall
from matmul_lab.compiler import code_only
from matmul_lab.course import KernelFile, LaunchError, Shape
from matmul_lab.device import CARDS
from matmul_lab.running import simulate
from matmul_lab.running.cases import terms_in
from matmul_lab.simulator import Access, Arithmetic, Batch, Observer
from matmul_lab.simulator.events import WARP_SIZE

WARP_SLACK = 1.15
LONGEST_STRETCH = 0.6  # of K: a half, and a phase or so over
THIN, LARGE, SHORT = Shape(64, 64, 16384), Shape(4096, 4096, 4096), Shape(64, 64, 16)
# Seven tiles, which divide few cards' SMs; and then seven that are nearly empty.
UNEVEN = Shape(64, 448, 16384), Shape(1, 448, 16384), Shape(448, 1, 16384)
BLOCKS_PER_SM = 2


class Teamwork(Observer):
    """What each thread and each block did towards the sums."""

    spaces = ("global", "shared")

    def __init__(self, run: Measurement) -> None:
        threads = run.simulation.launch.threads
        self.additions = np.zeros(threads, np.int64)
        self.shared_stores = np.zeros(threads, np.int64)
        self.warps_used = self.warps_needed = 0  # summed over the additions
        self.read_of_b: defaultdict[int, set[int]] = defaultdict(set)  # elements, by block

    def begin(self, batch: Batch) -> None:
        self.batch = batch

    def access(self, access: Access) -> None:
        region = access.region
        if (region.space, access.action) == ("shared", "store"):
            self.shared_stores[self.batch.first_thread + access.threads] += 1
        elif (region.space, region.name) == ("global", "B"):
            blocks = self.batch.block_of[access.threads]
            for block in np.unique(blocks).tolist():
                elements = access.offsets[blocks == block] // access.element_size
                self.read_of_b[self.batch.first_block + block].update(elements.tolist())

    def arithmetic(self, arithmetic: Arithmetic) -> None:
        if arithmetic.name in ("add", "sub", "fma"):
            threads = arithmetic.threads
            self.additions[self.batch.first_thread + threads] += 1
            self.warps_used += self.batch.count_warps(threads)
            in_each_block = np.bincount(self.batch.block_of[threads])
            self.warps_needed += int(np.ceil(in_each_block / WARP_SIZE).sum())


def one_atomic_per_block(run: Measurement, _: float) -> Shortfall:
    blocks = prod(run.simulation.launch.grid)
    if run.total.atomics <= blocks:
        return None
    return (
        None,
        f"The kernel made {run.total.atomics / blocks:,.4g} atomic additions for each block.",
        "Atomics on one address take turns. Let the block add up its own terms, through shared "
        "memory, and then make one.",
    )


def tree(run: Measurement, _: float) -> Shortfall:
    launch = run.simulation.launch
    if (threads := prod(launch.block)) <= WARP_SIZE:
        why = "This exercise is about several warps working together, so give it two or more."
        return None, f"A block has only {threads} threads.", why
    own = ceil(terms_in(run.file.exercise.problem, run.case.shape) / launch.threads)
    levels, most = ceil(log2(threads)), int(run.watched_by(Teamwork).additions.max())
    if most <= own + 2 * levels:
        return None
    return (
        None,
        f"One thread made {most:,} additions, one after another, while others had nothing to do.",
        f"Add the threads' sums in pairs, many pairs at once. That takes {levels} levels, after "
        f"the {own} additions for a thread's own terms.",
    )


def full_warps(run: Measurement, _: float) -> Shortfall:
    work = run.watched_by(Teamwork)
    if work.warps_used <= WARP_SLACK * work.warps_needed:
        return None
    return (
        None,
        f"The additions took {work.warps_used:,} warp instructions. With the busy threads side by "
        f"side they would take {work.warps_needed:,}.",
        "A warp runs an instruction if even one of its lanes needs it. At each level, give the "
        "work to the lowest-numbered threads.",
    )


def shuffles(run: Measurement, _: float) -> Shortfall:
    code, warps = run.simulation.kernel.code, prod(run.simulation.launch.block) / WARP_SIZE
    allowed, most = 1 + ceil(log2(max(warps, 1))), int(run.watched_by(Teamwork).shared_stores.max())
    has_one = any(op.opcode.startswith("shfl") for part in code.blocks for op in part.instructions)
    if has_one and most <= allowed:
        return None
    return (
        None,
        f"One thread stored to shared memory {most} times, and {allowed} would do."
        if has_one
        else "The kernel uses no shuffle.",
        f"Once {WARP_SIZE} sums are left, one warp can hold them all. Its lanes can finish the "
        "tree with `__shfl_down_sync`, with no shared memory and no barrier.",
    )


def split_k(run: Measurement, _: float) -> Shortfall:
    shape = run.case.shape
    read = run.watched_by(Teamwork).read_of_b.values()
    longest = max(len({element // shape.N for element in elements}) for elements in read)
    if longest <= LONGEST_STRETCH * shape.K:
        return None
    return (
        None,
        f"One block went through {longest:,} of the {shape.K:,} values of k.",
        "Here C is small and K is long, so several blocks should share each tile. Give the grid "
        "a z, and each block its own stretch of K.",
    )


def no_zeroing_unless_split(run: Measurement, _: float) -> Shortfall:
    exercise, (x, y, _z) = run.file.exercise, run.simulation.launch.grid
    on_junk = replace(exercise, problem=replace(exercise.problem, starts_as="junk"))
    overrides = {**run.file.overrides, "grid": f"({x}, {y}, 1)"}
    alone = simulate(replace(run.file, exercise=on_junk, overrides=overrides), run.case)
    if not alone.wrong.any():
        return None
    return (
        None,
        "With a grid whose z is 1, and a C that was not zeroed, the result was wrong.",
        "A block that has a tile to itself should go through all of K and simply store its sums. "
        "Then nobody pays for zeros or atomics. `gridDim.z` says how many blocks share the tile.",
    )


def splits_by_shape(run: Measurement, _: float) -> Shortfall:
    if not (shortfall := _badly_split(run.file)):
        return None
    for repair in filter(None, bare_macros(run.file, code_only(run.file.text))):
        with suppress(LaunchError):
            if not _badly_split(repair.file):
                return repair.line, shortfall[1], repair.why
    return shortfall


def _badly_split(file: KernelFile) -> Shortfall:
    fewest_sms = min(card.sms for card in CARDS.values())
    thin, large, short = (file.launch(shape).grid for shape in (THIN, LARGE, SHORT))
    if prod(thin) < fewest_sms:
        shape, seen = THIN, f"the launch has only {prod(thin)} blocks"
        why = f"Even a small card has {fewest_sms} SMs. Split K until all of them have work."
    elif large[2] > 1:
        shape, seen = LARGE, f"K is split {large[2]} ways"
        why = "That shape has enough tiles for every SM, so a split only adds atomics."
    elif short[2] > 1:
        shape, seen = SHORT, f"K is split {short[2]} ways"
        why = "Leave each block a few phases, or it does little but write to C."
    elif crowded := [(each, said) for each in UNEVEN if (said := _too_many_blocks(file, each))]:
        shape, seen = crowded[0]
        why = (
            "More blocks add atomics, and some SMs would get more of them than others. Count the "
            "tiles as the grid does, and round the splits down."
        )
    else:
        return None
    return None, f"When {shape.describe(('M', 'N', 'K'))}, {seen}.", why


def _too_many_blocks(file: KernelFile, shape: Shape) -> str:
    """For the card that the file is written for, if its `SMS` names one."""
    try:
        sms = replace(file, overrides={"grid": "SMS"}).launch(shape).grid[0]
    except LaunchError:
        return ""
    grid, room = file.launch(shape).grid, BLOCKS_PER_SM * sms
    is_over = grid[2] > 1 and prod(grid) > room
    allowed = f"this exercise allows {BLOCKS_PER_SM} for each of {sms} SMs, which is {room}"
    return f"the launch has {prod(grid)} blocks, and {allowed}" * is_over
