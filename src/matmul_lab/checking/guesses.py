"""Recognises what a kernel computed instead, by trying the usual mistakes on its inputs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from matmul_lab.checking.formula_guesses import formula_mistakes
from matmul_lab.course import Problem
from matmul_lab.inspection.gaps import label
from matmul_lab.running.simulation import Simulation
from matmul_lab.simulator.values import Array

MAX_WEIGHED_TERMS = 600
BEYOND_CHANCE = 16  # so many elements do not agree by coincidence
SAME = 1e-4  # how near equal elements are, as a share of a typical one
FRAGMENT_DEPTH, PHASE_DEPTHS = 16, (32, 64, 128)  # on tensor cores
NEARLY = 0.02  # of a typical element, for the worst one


class Guess(NamedTuple):
    text: str
    lesson: str = ""  # if not the exercise's own
    is_exact: bool = False  # making this mistake gave the kernel's very output


def what_it_computed(simulations: list[Simulation], passed: list[Simulation]) -> Guess | None:
    """A guess must explain every failed run. It is best if it allows those that passed too."""
    verdicts = [_verdicts(each) for each in simulations]
    fitting = [guess for guess in verdicts[0] if all(each.get(guess) for each in verdicts)]
    for guess in fitting:
        if all(_verdicts(each).get(guess, True) for each in passed):
            return guess._replace(is_exact=True)
    problem = simulations[0].file.exercise.problem
    outputs = np.concatenate([each.output.ravel() for each in simulations])
    if not np.isfinite(outputs).all():
        return Guess("NaN and infinity come from dividing by zero, or from an overflow.")
    if (
        not passed
        and problem.dtype != "int32"
        and outputs.dtype.kind == "f"
        and (outputs == np.round(outputs)).all()
    ):
        return Guess(
            "Every result is a whole number, so values are being truncated to integers. "
            "Is the sum, or a tile, declared as `int`?"
        )
    longest = max((each.shape.K for each in passed), default=0)
    weighable = [each for each in simulations if _weighable(each) == each.shape.K > 1]
    shortfalls = [_missing_terms(each, longest) for each in weighable or simulations[:1]]
    if shortfalls and all(shortfalls):
        return shortfalls[0]
    if fitting and outputs.size >= BEYOND_CHANCE:
        text = f"{fitting[0].text} That is so only on some shapes: what differs at these sizes?"
        return fitting[0]._replace(text=text)
    if outputs.dtype.kind == "f" and (
        shuffled := next(filter(None, map(_misplaced, simulations)), None)
    ):
        return shuffled
    if outputs.dtype.kind == "f" and all(map(_is_nearly_right, simulations)):
        return Guess(
            "The results are close, but further off than float32 rounding can explain. "
            "Is something kept in lower precision, or rounded?"
        )
    return None


def _verdicts(simulation: Simulation) -> dict[Guess, bool]:
    """For each mistake that could be made on this shape, whether it gives the kernel's output."""
    verdicts: dict[Guess, bool] = {}
    for guess, values in _mistakes(simulation):
        verdicts[guess] = verdicts.get(guess, False) or _close(simulation, values)
    return verdicts


def _misplaced(simulation: Simulation) -> Guess | None:
    """One shape is enough, since so many values do not agree by chance."""
    got, wanted, problem = simulation.output, simulation.data.expected, simulation.data.problem
    error = np.abs(np.sort(got, axis=None) - np.sort(wanted, axis=None)).max()
    if got.size < BEYOND_CHANCE or not error <= SAME * np.abs(wanted).mean():
        return None
    element = tuple(map(int, np.argwhere(simulation.wrong)[0]))
    home = tuple(map(int, np.unravel_index(np.abs(wanted - got[element]).argmin(), got.shape)))
    return Guess(
        f"With {simulation.shape.describe(problem.sizes, '=')}, all the right values are there, "
        f"but some have changed places: {label(problem.output, element)} holds what belongs in "
        f"{label(problem.output, home)}. Work out which element each sum is for."
    )


def _is_nearly_right(simulation: Simulation) -> bool:
    expected = simulation.data.expected
    return bool(np.abs(simulation.output - expected).max() <= NEARLY * np.abs(expected).mean())


def _close(simulation: Simulation, values: Array) -> bool:
    if values.size != simulation.output.size:
        return False
    error = np.abs(simulation.output - values.reshape(simulation.output.shape))
    return bool((error <= 8 * simulation.data.tolerance.max()).all())


def multiplies_by_transpose(problem: Problem) -> bool:
    return problem.is_formula(" @ ".join(problem.inputs) + ".T")


def _factors(simulation: Simulation) -> tuple[Array, Array] | None:
    """The two matrices as they should be multiplied, if the problem is a product."""
    problem = simulation.file.exercise.problem
    values = [each.astype(np.float64) for each in simulation.data.inputs.values()]
    if problem.is_matmul:
        return values[0], values[1]
    if multiplies_by_transpose(problem):
        return values[0], values[1].T
    return None


def _mistakes(simulation: Simulation) -> Iterator[tuple[Guess, Array]]:
    problem, expected = simulation.file.exercise.problem, simulation.data.expected
    out = problem.output
    inputs = {name: each.astype(np.float64) for name, each in simulation.data.inputs.items()}
    yield (
        Guess(f"Every element of {out} is zero: nothing is added, or the sum is not stored."),
        0 * expected,
    )
    yield Guess("Every result has the wrong sign."), -expected
    yield (
        Guess(f"The kernel stored {out} transposed: its row and column are exchanged."),
        expected.T,
    )
    yield Guess("Every result is 1 too large: a sum must start from zero."), expected + 1
    yield Guess("The results have lost their signs."), np.abs(expected)
    text = "Each result includes those before it: the sum is not set back to zero for each element."
    yield from ((Guess(text), np.cumsum(expected, axis)) for axis in (None, -1, 0))
    for name, values in inputs.items():
        yield Guess(f"The kernel copied {name} into {out} unchanged."), values
        if values.ndim == 2:
            misread = {name: values.reshape(values.shape[::-1]).T}
            height, width = problem.layout(name)
            text = (
                f"The kernel read {name} transposed from how it is stored: as {width} × {height}, "
                f"but it is {height} × {width}."
            )
            yield Guess(text), simulation.data.answer(**misread)
    if problem.starts_as == "input":
        yield Guess(f"The kernel left {out} as it was."), simulation.data.start
    yield from ((Guess(text), values) for text, values in formula_mistakes(simulation))
    if len(inputs) != 2:
        return
    (a_name, a), (b_name, b) = inputs.items()
    factors = _factors(simulation)
    if factors is None and a.shape == b.shape and not problem.scalars:
        for symbol, values in (("+", a + b), ("-", a - b), ("*", a * b)):
            yield (
                Guess(f"The kernel computed {a_name} {symbol} {b_name}, element by element."),
                values,
            )
    if factors is None:
        return
    left, right = factors
    text = f"The kernel added elements of {a_name} and {b_name} where it should multiply them."
    yield Guess(text), left.sum(axis=1)[:, None] + right.sum(axis=0)
    text = "Only the last term, k = K - 1, counts. Is the sum replaced rather than added to?"
    yield Guess(text), left[:, -1:] @ right[-1:]
    yield (
        Guess("Only the first term, k = 0, counts: there is no loop, or it ends at once."),
        left[:, :1] @ right[:1],
    )
    if problem.dtype == "float16":
        yield from _stuck_at_a_phases_start(left, right, a_name, b_name)
    both = simulation.data.answer(**{n: v.reshape(v.shape[::-1]).T for n, v in inputs.items()})
    yield Guess(f"The kernel read both {a_name} and {b_name} transposed."), both
    text = (
        "The kernel treats all three matrices as column-major, that is, transposed. "
        "Here they are stored one row after another."
    )
    yield Guess(text), both.T
    side = min(simulation.launch.block[0], 32)
    for name, tiled in ((a_name, (True, False)), (b_name, (False, True))):
        pairs = zip(factors, tiled, strict=True)
        x, y = (_padded(values, side, transpose_tiles=flip) for values, flip in pairs)
        text = f"Each tile of {name} is used transposed: its two indexes are exchanged."
        yield Guess(text, "05"), (x @ y)[: len(left), : right.shape[1]]
    text = (
        "Threads with no element of the output loaded zeros into cells that do exist. A load's "
        "guard must test the element being loaded, not the thread's own place in the output."
    )
    for values in _without_idle_loaders(left, right, side):
        yield Guess(text, "05"), values
    for name, values in inputs.items():
        for size in set(problem.sizes) - {problem.layout(name)[-1]}:
            rows, columns = np.indices(values.shape)
            flat = rows * getattr(simulation.shape, size) + columns
            if flat.max() < values.size:
                text = (
                    f"The kernel stepped through {name} as if each row held {size} elements, "
                    f"but each holds {problem.layout(name)[-1]}."
                )
                yield Guess(text), simulation.data.answer(**{name: values.ravel()[flat]})


def _stuck_at_a_phases_start(
    left: Array, right: Array, a_name: str, b_name: str
) -> Iterator[tuple[Guess, Array]]:
    """One factor's fragments move along k within a phase, and the other's do not."""
    k = np.arange(len(right))
    for depth in PHASE_DEPTHS:
        stuck = k // depth * depth + k % FRAGMENT_DEPTH
        for name, side, values in (
            (a_name, "column", left[:, stuck] @ right),
            (b_name, "row", left @ right[stuck]),
        ):
            text = (
                f"Every product in a phase took the first {FRAGMENT_DEPTH} {side}s of {name}'s "
                f"tile. Add k to the {side} of its corner."
            )
            yield Guess(text), values


def _without_idle_loaders(left: Array, right: Array, side: int) -> Iterator[Array]:
    """The product if threads beyond the edge load zeros: into one tile, the other, or both."""
    in_tile = np.arange(len(right)) % side
    rows, columns = (np.arange(size) // side * side for size in (len(left), right.shape[1]))
    loses_left = right * (columns + in_tile[:, None] < right.shape[1])
    loses_right = left * (rows[:, None] + in_tile < len(left))
    yield from (left @ loses_left, loses_right @ right, loses_right @ loses_left)


def _padded(values: Array, side: int, transpose_tiles: bool) -> Array:
    whole = np.pad(values, [(0, -length % side) for length in values.shape])
    tiles = whole.reshape(len(whole) // side, side, -1, side)
    return tiles.swapaxes(1, 3).reshape(whole.shape) if transpose_tiles else whole


def _weighable(simulation: Simulation) -> int:
    """How many terms. There must be more outputs than unknowns, and something in them."""
    most = min(simulation.output.size - 3, MAX_WEIGHED_TERMS, simulation.shape.K)
    return most if simulation.output.any() else 0


def _missing_terms(simulation: Simulation, longest_right: int) -> Guess | None:
    """Solve for how many times each k was counted; of too many, for the last ones."""
    factors, depth, unknowns = _factors(simulation), simulation.shape.K, _weighable(simulation)
    if factors is None or unknowns < 2:
        return None
    (left, right), known = factors, depth - unknowns
    rest = simulation.output - left[:, :known] @ right[:known]
    a, b = left[:, known:], right[known:]
    fitted = np.linalg.lstsq((a.T @ a) * (b @ b.T), ((a.T @ rest) * b).sum(axis=1))[0]
    counts: Array = np.concatenate([np.ones(known), np.round(fitted)])
    if not _close(simulation, (left * counts) @ right) or not counts.any():
        return None
    used = np.flatnonzero(counts)
    first, last = int(used[0]), int(used[-1])
    span = f"k = {first}" if first == last else f"k = {first} to {last}"
    if counts.max() > 1:
        return _repeated_terms(simulation, counts)
    if counts.min() < 0 or used.size == depth:
        return None
    if used.size != last - first + 1:
        sample = ", ".join(map(str, used[:4]))
        return Guess(
            f"Tried with K = {depth}, the sum skips terms: it uses k = {sample}, ... "
            "Check the step of each loop."
        )
    if first and longest_right > depth:
        return Guess(
            f"Tried with K = {depth}, the sum holds only {span}, yet with K = {longest_right} it "
            "is right. Look at how the terms that are left over at the end are handled."
        )
    if first == 0:
        return Guess(
            f"The sum over K is cut short: tried with K = {depth}, it holds only {span}. "
            "Check the loop's bound, that a count of tiles is rounded up, and the last tile.",
        )
    if last == depth - 1 and first > 1:
        return Guess(
            f"Only the last tile counts: tried with K = {depth}, the sum holds only {span}. "
            "Is it set back to zero, or stored afresh, for each tile?",
            "05",
        )
    return Guess(f"Tried with K = {depth}, the sum holds only {span}. It should start at k = 0.")


def _repeated_terms(simulation: Simulation, counts: Array) -> Guess:
    text = (
        f"Tried with K = {len(counts)}, some terms were added {counts.max():.0f} times over, "
        f"from k = {np.argmax(counts > 1)} on"
    )
    if not counts.all():
        return Guess(
            f"{text}, and some never, from k = {np.argmax(counts == 0)} on. Does a phase use what "
            "was fetched for another? Each needs its own values, even a short last one."
        )
    if simulation.launch.grid[2] > 1 and counts.min() == 1:
        return Guess(
            f"{text}. The blocks' stretches of K overlap. A block works in whole phases, so does "
            "each stretch begin and end at one?"
        )
    return Guess(f"{text}.")
