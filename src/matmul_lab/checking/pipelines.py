"""Rules for kernels that copy several stages ahead of their tensor cores."""

import numpy as np

from matmul_lab.checking.measuring import Measurement, Shortfall
from matmul_lab.running.cases import roles, tile_of
from matmul_lab.simulator import Access, Batch, Observer
from matmul_lab.simulator.events import Fragments
from matmul_lab.simulator.gates import Meeting
from matmul_lab.simulator.operations import Operation
from matmul_lab.simulator.values import Array


class Lookahead(Observer):
    """How far the first block's copies ran ahead of its products."""

    spaces = ("global", "shared")

    def __init__(self, run: Measurement) -> None:
        self._problem, self._shape = run.file.exercise.problem, run.case.shape
        self.in_flight = 0  # bytes of cp.async
        self.in_flight_at_products: list[int] = []
        # For each input, the values of k that bulk copies held, until their thread first waited.
        self.head_start: dict[str, set[int]] = {}
        self._producers: set[int] = set()
        self._has_multiplied = self._has_waited = False

    def begin(self, batch: Batch) -> None:
        self._watched = batch.block_size * (batch.first_block == 0)  # threads below this number

    def access(self, access: Access) -> None:
        if access.region.space == "global":
            is_early = access.threads[0] < self._watched and not self._has_waited
            if is_early and access.opcode.startswith("cp.async.bulk"):
                self._note_depth(access)
        elif access.opcode.startswith("cp.async") and access.action == "store":
            moved = access.width * int(np.count_nonzero(access.threads < self._watched))
            self.in_flight += moved if access.is_request else -moved

    def _note_depth(self, access: Access) -> None:
        problem, name = self._problem, access.region.name
        if name in problem.inputs and (depth := roles(problem)[2]) in problem.layout(name):
            size = problem.dtype_of(name).itemsize
            elements = (access.offsets[:, None] + np.arange(0, access.width, size)) // size
            places = np.unravel_index(elements.ravel(), problem.dimensions(name, self._shape))
            along_k = np.unique(places[problem.layout(name).index(depth)])
            self.head_start.setdefault(name, set()).update(along_k.tolist())

    def multiplied(self, fragments: Fragments) -> None:
        if fragments.threads[0] < self._watched:
            self.in_flight_at_products.append(self.in_flight)

    def issued(self, operation: Operation) -> None:
        thread = int(operation.threads[0])
        if thread < self._watched and operation.kind == "wgmma":
            self._has_multiplied = True
        elif thread < self._watched and operation.kind == "copy-in" and not self._has_waited:
            self._producers.add(thread)

    def waited(self, meetings: list[Meeting], line: int | None) -> None:
        # A wait for the round before the first holds nobody up.
        waiting = (threads for (*_, number), threads in meetings if number >= 0)
        self._has_waited |= any(self._producers.intersection(each.tolist()) for each in waiting)

    def barrier(self, blocks: Array, line: int | None) -> None:
        self._has_waited |= self._has_multiplied


def _depth(run: Measurement, tile_bytes: float) -> int:
    """How many values of k so many bytes of A's and B's tiles hold."""
    rows, columns = tile_of(run.file, run.case.defines)
    return int(tile_bytes / ((rows + columns) * run.file.exercise.problem.input_dtype.itemsize))


def multiplies_with(run: Measurement, instruction: str) -> Shortfall:
    others = sorted(run.simulation.kernel.tensor_core_families - {instruction})
    if not others and run.total.tensor_flops >= max(run.total.flops, 1):
        return None
    seen = f"The kernel uses `{others[0]}`." if others else "Tensor cores did little or no work."
    return None, seen, f"This exercise is about `{instruction}`, so every product goes through it."


def copies_in_flight(run: Measurement, wanted: int) -> Shortfall:
    depth = _depth(run, float(np.median(run.watched_by(Lookahead).in_flight_at_products or [0])))
    if depth >= wanted:
        return None
    seen = f"the stages on their way held only {depth} values of k"
    return (
        None,
        f"During a typical product, {seen if depth else 'no stage was on its way'}.",
        "Later stages should be loading while this one is multiplied: enough of them to hold "
        f"{wanted} values of k, at one phase's worth each. Are there enough stages? Start several "
        "stages' copies before the loop. In the loop, wait only for the oldest group, since a wait "
        "for all leaves none.",
    )


def producer_ahead(run: Measurement, wanted: int) -> Shortfall:
    depth = min(map(len, run.watched_by(Lookahead).head_start.values()), default=0)
    if depth >= wanted:
        return None
    return (
        None,
        f"The copy engine was asked for {depth} values of k before its thread first had to wait.",
        f"The producer should get at least {wanted} ahead. Let it fill each stage in turn, and "
        "wait only when it comes back to a stage that it has filled before.",
    )
