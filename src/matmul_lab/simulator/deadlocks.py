"""Says who waits for what, in a block where nobody can go on."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .gates import Gate
from .machine import Machine
from .values import Array


@dataclass(frozen=True)
class Wait:
    threads: tuple[int, ...]  # numbered within the block
    line: int | None
    barrier: str | None = None  # None for __syncthreads()
    is_partial: bool = False
    set_at: int | None = None
    phase: int = 0  # the one that has yet to end, counted from 0
    parity: int | None = None  # if that is how the threads named it
    arrived: int = 0
    expected: int = 0
    bytes_landed: int = 0
    bytes_expected: int = 0
    expected_at: int | None = None
    phases_seen: int = 0  # how many of those that have ended were seen to, by a wait
    missed_a_phase: bool = False  # the last one ended, and no wait saw it


def report_deadlock(machine: Machine, at_barriers: Iterable[tuple[int | None, Array]]) -> None:
    batch, refusals = machine.batch, machine.gates.turned_away
    block = min(int(batch.block_of[each.threads[0]]) for each in refusals)
    first = block * batch.block_size
    waiting: dict[tuple[Gate, int | None, bool], set[int]] = {}
    for gate, threads, line, by_parity in refusals:
        if batch.block_of[threads[0]] == block:
            waiting.setdefault((gate, line, by_parity), set()).update((threads - first).tolist())
    waits = sorted((_wait(*key, threads) for key, threads in waiting.items()), key=_innocence)
    for line, mask in at_barriers:
        if held := np.flatnonzero(mask[first : first + batch.block_size]).tolist():
            waits.append(Wait(tuple(held), line))
    main = waits[0]
    counts = {"arrived": main.arrived, "expected": main.expected, "set_at": main.set_at}
    machine.report("deadlock", main.line, first + main.threads[0], waits=tuple(waits), **counts)


def _wait(gate: Gate, line: int | None, by_parity: bool, threads: set[int]) -> Wait:
    return Wait(
        tuple(sorted(threads)), line, gate.name, gate.is_partial, gate.set_at, gate.phase,
        gate.phase % 2 if by_parity else None, gate.expected - gate.pending, gate.expected,
        gate.bytes_landed, gate.bytes_expected, gate.expected_at, len(gate.seen - {-1}),
        by_parity and gate.phase > 0 and gate.phase - 1 not in gate.seen,
    )  # fmt: skip


def _innocence(wait: Wait) -> tuple[bool, bool, bool, int]:
    """A phase that stuck, or was missed, holds up the rest. Otherwise the few hold up the many."""
    has_its_bytes = wait.bytes_landed == wait.bytes_expected
    return has_its_bytes, wait.arrived == 0, not wait.missed_a_phase, len(wait.threads)
