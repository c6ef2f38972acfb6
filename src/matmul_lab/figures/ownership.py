"""Who wrote what."""

from itertools import product
from math import prod

import numpy as np
from matplotlib.colors import to_rgba_array

from matmul_lab.errors import LabError
from matmul_lab.figures import lettering, style
from matmul_lab.figures.canvas import MARGIN, ROOM, Canvas
from matmul_lab.figures.grid import Frame, Grid
from matmul_lab.figures.matrices import (
    HEADROOM,
    fault_note,
    fit,
    frame_for,
    in_a_row,
    index_label,
    show_strays,
    who,
)
from matmul_lab.figures.picture import Picture
from matmul_lab.figures.style import INK, OWNERS, Look, plural, times, tint
from matmul_lab.profiling import Trace, require_trace
from matmul_lab.simulator.events import WARP_SIZE
from matmul_lab.simulator.values import Array

CLOSE_UP = 300  # pixels
MOST_TAGS = 64
TAG_HEIGHT = 18  # pixels
QUEUED = Look(style.MUTED)
CONTESTED = Look(style.FAULT)
REPEATED = Look(style.PAPER, "◥")


def writes(trace: Trace, by: str | None = None) -> Picture:
    """The output, coloured by "block", "warp" or "thread": by block if there are several."""
    require_trace(trace)
    by = by or ("block" if prod(trace.launch.grid) > 1 else "thread")
    if by not in ("block", "warp", "thread"):
        raise LabError(f'by is {by!r}. Choose "block", "warp" or "thread".')
    name = trace.problem.output
    usage = trace.usage(name)
    owned = np.flatnonzero((usage.writes > 0) & ~usage.has_several_writers)
    owners = usage.highest_writer[owned]
    most_each = int(np.bincount(owners).max(initial=0))

    frame = frame_for(trace, name, usage.stray_writes)
    idle_rows, idle_columns, idle = idle_places(trace, frame)
    if idle.size:
        frame = frame.reaching(idle_rows, idle_columns)
    wants_close_up = most_each > 1 and np.ptp(owners) > 0 and fit([frame], ROOM, 400, 40) < 14
    cell = fit([frame], ROOM - wants_close_up * (CLOSE_UP + 50), 400, 40)

    canvas = Canvas(f"Who wrote each element of {name}", trace)
    top = canvas.y
    grid = in_a_row(canvas, {name: frame}, cell=cell)[name]
    # With one element each, hues for threads would only suggest groups that do not exist.
    hues = "block" if by == "thread" and most_each == 1 else by
    is_checkered = hues != "thread" and (grid.cell >= 5 or most_each > 1 or hues != by)
    grid.paint(owned, _colours(trace, owners, hues, _checkers(frame, owned, owners) * is_checkered))
    grid.show_at(idle_rows, idle_columns, style.IDLE)
    legend = _show_exceptions(trace, grid)
    if idle.size:
        legend.insert(0, (style.IDLE, "a thread with nothing to write"))

    told = f"Colours tell {by}s apart"
    if wants_close_up and by != "thread":
        told += ", and threads in the close-up"
    meaning = _label_writers(trace, grid, owned, owners) or told
    rows, columns = frame.where(owned)
    shown = frame.holds(idle_rows, idle_columns)
    rows, columns = np.append(rows, idle_rows[shown]), np.append(columns, idle_columns[shown])
    threads = np.append(owners, idle[shown])
    blocks = threads // prod(trace.launch.block)
    grid.outline_at(rows, columns, blocks, INK, 1.5 if grid.cell > 3 else 1)
    grids, marked = {name: grid}, owned[:0]
    if wants_close_up:
        grids["close-up"] = _close_up(trace, grid, owned, owners, top)
        legend.insert(0, (Look(INK), f"written by {_name(trace, int(owners[0]))}"))
        marked = owned[owners == owners[0]]
    _tag_groups(trace, grid, rows, columns, threads, by, marked)  # last, so nothing covers a tag

    canvas.legend(legend)
    summary = _summary(trace, most_each) + (f" {meaning}." if owned.size else "")
    canvas.paragraph(summary)
    return Picture(canvas, summary + fault_note(canvas, trace), grids)


def idle_places(trace: Trace, frame: Frame) -> tuple[Array, Array, Array]:
    """Rows, columns and numbers of the threads that wrote nothing, where they would have written.

    A thread that writes nothing leaves no trace, so this extends the pattern of those that did.
    If they follow no linear pattern, or write several elements each, it places none.
    """
    usage = trace.usage(trace.problem.output)
    cells = np.flatnonzero(usage.writes)
    writers, idle = usage.highest_writer[cells], np.flatnonzero(~trace.wrote)
    one_each = 0 < cells.size == np.unique(writers).size and not usage.has_several_writers.any()
    if one_each and 0 < idle.size <= 2**20:
        is_matrix = len(frame.shape) > 1
        targets = np.column_stack(frame.where(cells) if is_matrix else [cells])
        for row_length in (trace.launch.block[0], 32, 16, 8):  # a 1-D block may be folded
            known = _coordinates(trace, writers, row_length)
            rule = np.linalg.lstsq(known - known[0], targets - targets[0])[0].round()
            if np.array_equal((known - known[0]) @ rule + targets[0], targets):
                offsets = (_coordinates(trace, idle, row_length) - known[0]) @ rule
                places = (offsets + targets[0]).astype(np.int64)
                rows, columns = places.T if is_matrix else frame.where(places)
                inside = Frame(frame.shape).holds(rows, columns)
                free = ~(inside & np.isin(rows * frame.columns + columns, cells))
                return rows[free], columns[free], idle[free]
    return idle[:0], idle[:0], idle[:0]


def _coordinates(trace: Trace, threads: Array, row_length: int) -> Array:
    block, within = np.divmod(threads, prod(trace.launch.block))
    z, y, x = np.unravel_index(within, trace.launch.block[::-1])
    block_index = np.unravel_index(block, trace.launch.grid[::-1])
    return np.column_stack([*np.divmod(x, row_length), y, z, *block_index]).astype(np.float64)


def _label_writers(trace: Trace, grid: Grid, cells: Array, owners: Array) -> str:
    """Writes each threadIdx if there is room, and says how to read it."""
    if not (cells.size and grid.letter_size(["0"])):
        return ""
    block = trace.launch.block
    indices = [index_label(n % prod(block), block).split(", ") for n in owners]
    named = [" ".join(map("".join, zip("xyz", index, strict=False))) for index in indices]
    if len(indices[0]) > 1 and grid.letter_size(named) >= 9:  # "1,0" could pass for row, column
        size = 0.87 * grid.letter_size(named)  # leaves more space between cells than within one
        grid.canvas.labels(*grid.centres(*grid.frame.where(cells)), named, size)
        return "Each cell shows its writer's threadIdx"
    axes = ("threadIdx.x", "threadIdx as x,y", "threadIdx as x,y,z")[len(indices[0]) - 1]
    return f"Each cell shows its writer's {axes}" * grid.write(cells, map(",".join, indices))


def _checkers(frame: Frame, cells: Array, owners: Array) -> Array:
    """0 or 1 for each cell, changing wherever the thread does."""
    table = np.full((frame.rows, frame.columns), -1)
    table[frame.where(cells)] = owners
    changes = sum(np.cumsum(np.diff(table, axis=a, prepend=-2) != 0, axis=a) for a in (0, 1))
    shades: Array = np.asarray(changes)[frame.where(cells)] % 2
    return shades


def _colours(trace: Trace, owners: Array, by: str, shade: Array | int = 0) -> Array:
    """Neighbours differ in hue."""
    block, within = np.divmod(owners, prod(trace.launch.block))
    y, x = np.divmod(within, trace.launch.block[0])
    block_y, block_x = np.divmod(block, trace.launch.grid[0])
    hue = {"block": block_x + 3 * block_y, "warp": within // WARP_SIZE, "thread": x + 3 * y}[by]
    palette = to_rgba_array([tint(colour, part) for part in (0.85, 0.55) for colour in OWNERS])
    colours: Array = palette[shade * len(OWNERS) + hue % len(OWNERS)]
    return colours


def _show_exceptions(trace: Trace, grid: Grid) -> list[tuple[Look, str]]:
    """Cells that were not written exactly once, and the legend for them."""
    usage, legend = trace.usage(trace.problem.output), []
    if (unwritten := np.flatnonzero(usage.writes == 0)).size:
        grid.show(unwritten, style.UNWRITTEN)
        legend.append((style.UNWRITTEN, "never written"))
    several = usage.has_several_writers
    in_turn = several & (usage.writes - usage.atomic_writes <= 1) & (usage.atomic_writes > 0)
    for look, mask, how in (
        (QUEUED, in_turn, ", taking turns"),
        (CONTESTED, several & ~in_turn, ""),
    ):
        if mask.any():
            cells = np.flatnonzero(mask)
            grid.paint(cells, look.fill)
            grid.write(cells, (f"{n}×" for n in usage.writes[cells]), style.PAPER)
            count = times(usage.writes[cells].min(), usage.writes[cells].max())
            legend.append((look, f"written {count} in all, by more than one thread{how}"))
    if (repeated := np.flatnonzero((usage.writes > 1) & ~several)).size:
        x, y = grid.centres(*grid.frame.where(repeated))
        size = min(11, 0.8 * grid.cell)
        corner = (x + grid.across / 2 - 0.42 * size, y - grid.down / 2 + 0.38 * size)
        grid.canvas.labels(*corner, [REPEATED.mark] * repeated.size, size)
        count = times(usage.writes[repeated].min(), usage.writes[repeated].max())
        legend.append((REPEATED, f"written {count} by the same thread"))
    if usage.stray_writes:
        show_strays(grid, usage.stray_writes, style.STRAY_WRITE)
        legend.append((style.STRAY_WRITE, "written outside the matrix"))
    grid.border(style.MUTED)
    return legend


def _tag_groups(
    trace: Trace, grid: Grid, rows: Array, columns: Array, threads: Array, by: str, marked: Array
) -> None:
    """Names each block or warp that has room, clear of the `marked` cells if that can be."""
    blocks, within = np.divmod(threads, prod(trace.launch.block))
    groups = blocks * WARP_SIZE + (within // WARP_SIZE if by == "warp" else 0)
    if by == "thread" or np.unique(groups).size > MOST_TAGS:
        return
    labelled = bool(grid.letter_size(["0,0"]))
    for group in np.unique(groups):
        ours = groups == group
        block, warp = divmod(int(group), WARP_SIZE)
        text = f"warp {warp}" if by == "warp" else who("block", block, trace.launch.grid)
        x, y = grid.centres(rows[ours], columns[ours])
        is_solid = (np.ptp(rows[ours]) + 1) * (np.ptp(columns[ours]) + 1) <= 1.3 * ours.sum()
        if np.ptp(x) + grid.across < lettering.width(text, 10) + 8:
            text = text.partition(" ")[2]
        width = lettering.width(text, 10) + 8
        if not (
            is_solid and np.ptp(x) + grid.across >= width and np.ptp(y) + grid.down >= TAG_HEIGHT
        ):
            continue
        if labelled:
            under_labels = y.max() + min(grid.down / 2, 13)
            grid.canvas.tag((x.min() + x.max()) / 2, under_labels, text, 8.5)
        else:
            grid.canvas.tag(*_clearest_spot(grid, x, y, width, marked), text, 10)


def _clearest_spot(
    grid: Grid, x: Array, y: Array, width: float, marked: Array
) -> tuple[float, float]:
    """Where among these centres a tag hides the fewest marked cells; the middle, in a tie."""
    marked_x, marked_y = grid.centres(*grid.frame.where(marked))

    def hidden(spot: tuple[float, float]) -> int:
        beside = abs(marked_x - spot[0]) < (width + grid.across) / 2
        level = abs(marked_y - spot[1]) < (TAG_HEIGHT + grid.down) / 2
        return int(np.count_nonzero(beside & level))

    shifts = np.array([0, 0.25, -0.25, 0.5, -0.5])  # as parts of the room to spare
    across = (x.min() + x.max()) / 2 + shifts * (np.ptp(x) + grid.across - width)
    down = (y.min() + y.max()) / 2 + shifts * (np.ptp(y) + grid.down - TAG_HEIGHT)
    return min(product(across, down), key=hidden)


def _close_up(trace: Trace, whole: Grid, owned: Array, owners: Array, top: float) -> Grid:
    """The corner of the output, large enough to tell one thread's elements from the next's."""
    canvas, first = whole.canvas, owners == owners[0]
    whole.paint(owned[first], INK)
    rows, columns = whole.frame.where(owned)
    longest_run = np.diff(np.flatnonzero(np.diff(owners, prepend=-1, append=-1))).max()
    side = 32 if longest_run >= 4 else 12
    frame = Frame((min(side, whole.frame.rows), min(side, whole.frame.columns)))
    grid = Grid(canvas, frame, MARGIN + ROOM - CLOSE_UP, top + HEADROOM, CLOSE_UP / side)
    grid.caption("Close up", "each patch shows its writer's threadIdx")
    grid.ticks()
    near = frame.holds(rows, columns)
    rows, columns, owners, first = rows[near], columns[near], owners[near], first[near]
    grid.gap = 0  # lines between one thread's elements would cross its label
    grid.paint_at(rows, columns, _colours(trace, owners, "thread"))
    grid.paint_at(rows[first], columns[first], INK)
    grid.outline_at(rows, columns, owners, style.PAPER, 2)

    table = np.full(frame.shape, -1)
    table[rows, columns] = owners
    for row, column, height, width in _patches(table):
        owner = table[row, column]
        label = index_label(owner % prod(trace.launch.block), trace.launch.block, ",")
        size = min(11, 0.9 * width * grid.across / lettering.width(label, 1), height * grid.down)
        if size >= 6:
            x, y = grid.centres(row + (height - 1) / 2, column + (width - 1) / 2)
            canvas.labels(x, y, [label], size, style.PAPER if owner in owners[first] else INK)
    grid.border(INK)
    whole.outline_at(*frame.where(grid.cells), 0, INK, 0.7)
    canvas.y = max(canvas.y, grid.bottom)
    return grid


def _patches(table: Array) -> list[tuple[int, int, int, int]]:
    """The top, left, height and width of each rectangle of one owner."""
    starts = (np.diff(table, axis=0, prepend=-1) != 0) & (np.diff(table, axis=1, prepend=-1) != 0)
    return [
        (
            row,
            column,
            int(np.cumprod(table[row:, column] == table[row, column]).sum()),
            int(np.cumprod(table[row, column:] == table[row, column]).sum()),
        )
        for row, column in np.argwhere(starts & (table >= 0)).tolist()
    ]


def _name(trace: Trace, thread: int) -> str:
    block, within = divmod(thread, prod(trace.launch.block))
    return (
        f"{who('thread', within, trace.launch.block)} of {who('block', block, trace.launch.grid)}"
    )


def _summary(trace: Trace, most_each: int) -> str:
    usage, launch = trace.usage(trace.problem.output), trace.launch
    written, idle = np.count_nonzero(usage.writes), np.count_nonzero(~trace.wrote)
    part = f"{written:,} of the" if written < usage.writes.size else "all"
    text = (
        f"{plural(prod(launch.grid), 'block')} of {plural(prod(launch.block), 'thread')} wrote "
        f"{part} {plural(usage.writes.size, 'element')}"
    )
    if most_each > 1 and trace.wrote.size > 1:
        is_even = most_each * np.count_nonzero(trace.wrote) == written
        text += f", {'' if is_even else 'at most '}{most_each:,} elements to a thread"
    return f"{text}; {plural(int(idle), 'thread')} wrote nothing." if idle else f"{text}."
