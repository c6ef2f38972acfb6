"""Which lane holds which element of the fragments of an mma.sync."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from matmul_lab.errors import LabError
from matmul_lab.figures import style
from matmul_lab.figures.canvas import MARGIN, ROOM, Canvas
from matmul_lab.figures.grid import Frame, Grid
from matmul_lab.figures.matrices import GUTTER, HEADROOM, fault_note
from matmul_lab.figures.picture import Picture
from matmul_lab.figures.reading import of_block, warp_threads
from matmul_lab.figures.style import INK, MUTED, Look, ink_on, tint
from matmul_lab.profiling import Trace, require_trace
from matmul_lab.profiling.lane_holdings import Holding, Product, Slot, first_product
from matmul_lab.simulator.events import WARP_SIZE

LEFT = MARGIN + 22
WIDEST, ROW = 25, 17  # pixels for a cell
MOST_COLUMNS = 16
OTHERS = 0.25  # the tint of the lanes that are not chosen
COLOURS = (*style.INPUTS[:2], style.OUTPUT)
FATES = (  # of a value that is misplaced, and of one that was not traced
    ("not where mma expects", "zero, or not copied from an input"),
    ("stored in the wrong place", "zero, or never stored unchanged"),
)


class FlatCells(Frame):
    def pitch(self, cell: float) -> tuple[float, float]:
        return cell, ROW


def fragments(
    trace: Trace, *, lane: int = 5, warp: int = 0, block: Sequence[int] | int = (0, 0)
) -> Picture:
    """The lane that holds each element in a warp's first mma.sync, with one lane picked out."""
    require_trace(trace)
    if not isinstance(lane, int | np.integer) or not 0 <= lane < WARP_SIZE:
        raise LabError(f"There is no lane {lane!r}. A warp's lanes are 0 to {WARP_SIZE - 1}.")
    number = trace.block_number(block)
    product = first_product(trace, number, warp_threads(trace, warp))
    parts = {"A": product.a, "B": product.b, "Sums": product.sums}
    canvas = Canvas(f"Which lane holds what, in warp {warp}{of_block(trace, number)}", trace)

    a, b, sums = map(_frame, parts.values())
    cell = min(WIDEST, (ROOM - 22 - GUTTER) // (a.columns + max(b.columns, sums.columns)))
    right, top = LEFT + a.columns * cell + GUTTER, canvas.y + HEADROOM + 14
    lower = top + max(b.rows, 16) * ROW + HEADROOM + 22
    grids = {
        "A": Grid(canvas, a, LEFT, lower, cell),
        "B": Grid(canvas, b, right, top, cell),
        "Sums": Grid(canvas, sums, right, lower, cell),
    }
    legend = {
        Look(tint(COLOURS[0], OTHERS), "7"): "held by lane 7",
        Look(COLOURS[0], "[n]"): f"held by lane {lane}, in its register n",
    }
    is_wrong = bool(trace.wrong.any())
    for (name, holding), colour in zip(parts.items(), COLOURS, strict=True):
        _draw(grids[name], name, holding, lane, colour, is_wrong, legend)
    held = _list_registers(canvas, parts, lane, top - 40)
    canvas.y = grids["A"].bottom
    canvas.legend(legend.items())
    summary = " ".join(_sentences(product, parts, is_wrong))
    canvas.paragraph(summary)
    return Picture(canvas, f"{summary} {held}{fault_note(canvas, trace)}", grids)


def _frame(holding: Holding) -> Frame:
    """Wider than the fragment if its values lie that way, as they do when it is transposed."""
    rows, columns = holding.shape
    reached = [cell[1] + 1 for cell in map(holding.cell, holding.found) if cell]
    return FlatCells((rows, max([columns, *(n for n in reached if n <= MOST_COLUMNS)])))


def _register(name: str, slot: Slot) -> int:
    return slot[1] if name == "Sums" else slot[1] // 2


def _draw(
    grid: Grid,
    name: str,
    holding: Holding,
    lane: int,
    colour: str,
    is_wrong: bool,
    legend: dict[Look, str],
) -> None:
    canvas, (rows, columns) = grid.canvas, grid.frame.shape
    holders: defaultdict[int, list[Slot]] = defaultdict(list)
    for slot in holding.found:
        if (cell := holding.cell(slot)) and 0 <= cell[0] < rows and 0 <= cell[1] < columns:
            holders[cell[0] * columns + cell[1]].append(slot)
    if (unheld := np.setdiff1d(grid.cells, list(holders))).size:
        grid.show(unheld, style.UNWRITTEN)
        legend[style.UNWRITTEN] = "no lane's value"
    misplaced = holding.misplaced if is_wrong else set()
    fills, labels, chosen = [], [], []
    for at, slots in holders.items():
        own = [slot for slot in slots if slot[0] == lane]
        chosen += [at] * bool(own)
        fills.append(colour if own else tint(colour, OTHERS))
        labels.append(f"[{_register(name, own[0])}]" if own else str(slots[0][0]))
        if misplaced.intersection(slots):
            fills[-1] = style.FAULT
            legend[Look(style.FAULT, "7")] = "belongs in another lane or register"
        if len(slots) > 1:
            labels[-1] = f"×{len(slots)}"
            legend[Look(fills[-1], "×n")] = "held n times"
    if holders:
        cells = list(holders)
        grid.paint(cells, fills)
        lanes = [slots[0][0] for slots in holders.values()]
        grid.outline_at(*grid.frame.where(cells), lanes, style.RULE, 0.8)
        canvas.labels(*grid.centres(*grid.frame.where(cells)), labels, 10, [*map(ink_on, fills)])
    grid.border(MUTED)
    grid.outline(chosen, INK, 1.8)

    grid.caption(name, " × ".join(map(str, holding.shape)), above=40)
    canvas.text(grid.x, grid.y - 24, _whereabouts(name, holding), 11, MUTED)
    across, down = np.arange(columns), np.arange(rows)
    top, left = holding.corner
    canvas.labels(grid.x - 12, grid.centres(down, 0)[1], [str(top + n) for n in down], 9, MUTED)
    canvas.labels(grid.centres(0, across)[0], grid.y - 8, [str(left + n) for n in across], 9, MUTED)


def _whereabouts(name: str, holding: Holding) -> str:
    if holding.matrix is None:
        return "never stored" if name == "Sums" else "not from an input"
    verb = "as stored in" if name == "Sums" else "as loaded from"
    return f"{verb} {holding.matrix}{', transposed' * holding.is_turned}"


def _list_registers(canvas: Canvas, parts: dict[str, Holding], lane: int, y: float) -> str:
    """The chosen lane's registers, in the corner that a product leaves empty."""
    canvas.text(LEFT, y, f"The registers of lane {lane}", 13, bold=True)
    said, y = [], y + 8
    for (name, holding), colour in zip(parts.items(), COLOURS, strict=True):
        registers: defaultdict[int, list[str]] = defaultdict(list)
        for slot in (slot for slot in holding.meant if slot[0] == lane):
            found = holding.found.get(slot)
            label = "{}[{}][{}]".format(*found) if found else "?"
            registers[_register(name, slot)].append(label)
        y += 12
        canvas.text(LEFT, y + 10, name, 12, bold=True)
        for register, labels in registers.items():
            canvas.boxes(LEFT + 50, y + 1, WIDEST, ROW + 1, colour)
            canvas.labels(LEFT + 50 + WIDEST / 2, y + 10, [f"[{register}]"], 10, ink_on(colour))
            verb = "goes to" if name == "Sums" else "holds"
            text = f"{verb} {' and '.join(labels)}" if set(labels) != {"?"} else "–"
            canvas.text(LEFT + 86, y + 10, text)
            y += 23
        said.append(f"{name}: {', '.join(sum(registers.values(), []))}")
    return f"Lane {lane} holds, in order, {'; '.join(said)}."


def _sentences(product: Product, parts: dict[str, Holding], is_wrong: bool) -> list[str]:
    a, b, sums = (len(each.meant) // WARP_SIZE for each in parts.values())
    where = f", on line {product.line}" if product.line else ""
    sentences = [
        f"This is the warp's first mma{where}. Each lane holds {a} halves of A and {b} of B, two "
        f"to a register, and {sums} sums."
    ]
    for name, holding in parts.items():
        whose = "the sums" if name == "Sums" else f"the values in {name}"
        misplaced, untraced = FATES[name == "Sums"]
        if count := len(holding.misplaced):
            fate = misplaced if is_wrong else "in an order of the kernel's own"
            sentences.append(f"Of {whose}, {count} {'is' if count == 1 else 'are'} {fate}.")
        if count := len(holding.meant) - len(holding.found):
            sentences.append(f"Of {whose}, {count} {'is' if count == 1 else 'are'} {untraced}.")
    for one, its_axis, other, axis in (("A", 1, "B", 0), ("A", 0, "Sums", 0), ("B", 1, "Sums", 1)):
        first, second = parts[one], parts[other]
        is_neat = all(each.found and not each.misplaced for each in (first, second))
        if is_wrong and is_neat and first.corner[its_axis] != second.corner[axis]:
            words = ("row", "column")
            sentences.append(
                f"{one} starts at {words[its_axis]} {first.corner[its_axis]} and {other} at "
                f"{words[axis]} {second.corner[axis]}, but those must be equal."
            )
    if is_wrong and len(sentences) == 1:
        sentences.append("Nothing is out of place here, so look at later products and other warps.")
    return sentences
