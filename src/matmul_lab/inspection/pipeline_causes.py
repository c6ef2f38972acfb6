"""Causes of the faults of pipelines: stages, mbarriers, bulk copies and wgmma."""

from collections.abc import Callable
from dataclasses import replace

from matmul_lab.inspection.findings import Finding
from matmul_lab.simulator import Fault

HOPPER = "14"
BYTES = (
    "The bytes that a round is told to expect must be exactly those of its copies. A box counts "
    "in full, even where it hangs over the edge of the matrix."
)
ARRIVALS = (
    "The count that a barrier is set up with must be the number of arrivals in each round: one "
    "for each thread that makes the call. A thread that leaves early is still waited for."
)
NO_ARRIVAL = (
    "Nothing has ever arrived at this barrier. Is the arrival missing, or does it go to another "
    "barrier? Or is this wait too early? A producer has nothing to wait for on its first use of a "
    "stage, and the first wait for a full stage names parity 0."
)
PARITY = (
    "Is the parity right? A wait names that of the round whose end it needs: 0 at first, and it "
    "flips only when the same stage is used again. If so, is an arrival missing, or sent to "
    "another stage, or made by too many threads?"
)
OUT_OF_STEP = ("deadlock", "stage-not-landed", "stage-refilled")  # what a miscounted phase causes


def _deadlock(fault: Fault) -> tuple[str, int | None]:
    wait = fault.waits[0]
    if wait.is_partial:
        why = "A barrier's count must be the number of threads that come to it, in whole warps."
    elif wait.bytes_landed != wait.bytes_expected:
        return f"On a GPU this can hang. {BYTES}", wait.expected_at or wait.set_at
    elif wait.phase > 2 * (wait.phases_seen + 1):  # a wrong parity misses only every other round
        why = (
            f"This barrier has ended {wait.phase:,} rounds, and waits account for "
            f"{wait.phases_seen or 'none'} of them. Do too many threads arrive? Each thread that "
            f"makes the call counts as one, and the barrier was set up for {wait.expected:,}."
        )
    elif wait.phase == wait.arrived == 0:
        why = NO_ARRIVAL
    else:
        why = ARRIVALS if wait.arrived or wait.parity is None else PARITY
    return f"On a GPU this never ends. {why}", wait.set_at


def _not_landed(fault: Fault) -> str:
    if fault.earlier_by == "thread":
        return (
            "Each thread that writes must be done before the read starts: let them all arrive at a "
            "barrier after their stores, and wait for it before reading."
        )
    return (
        f"A copy has landed only for threads that have waited for it, at {fault.barrier}. Is there "
        "such a wait before the read, for this stage, and with the right parity? The parity flips "
        "each time that the stage is used again, and a wait with the wrong one returns at once."
    )


def _refilled(fault: Fault) -> str:
    assert fault.earlier is not None
    if fault.earlier_by == "copy-out":
        return (
            "The copy engine reads a tile some time after the store starts. The thread that "
            "started it must wait for it, and the others for that thread, before they reuse it."
        )
    if fault.earlier_by == "wgmma":
        return (
            "A wgmma reads shared memory until it has been committed, and a wait has seen its "
            "group end. Release a stage only after both, from every warpgroup that read it; and "
            "refill it only after waiting for all of those releases, with the right count and "
            "parity."
        )
    if fault.earlier.action == "store":
        return (
            "The stage is being filled a second time, before anybody is known to have used the "
            "first. Wait until its readers have released it: a wait with the wrong parity returns "
            "at once. And give each copy a place of its own."
        )
    return (
        "A copy can land at any moment after it starts, so start it only when every thread has "
        "finished with that stage. Is it the right stage? If so, a barrier must come between the "
        "last read and the copy."
    )


COUNT_ALIKE = "Every thread at a barrier gives the same count: the threads of the warps that come."
WHOLE_WARPGROUP = (
    "A warpgroup is four warps in a row, from a multiple of 128 threads. All of them must make "
    "each wgmma call, with the same descriptors."
)
ADVICE: dict[str, str | Callable[[Fault], str]] = {
    "stage-not-landed": _not_landed,
    "stage-refilled": _refilled,
    "proxy-unfenced": "The copy engine and wgmma reach shared memory by a path of their own, and "
    "can miss ordinary stores. Each thread that writes must call `show_to_copy_engine()` "
    "(`fence.proxy.async`) after its stores, and before it arrives at the barrier.",
    "swizzles-differ": "A swizzle moves the 16-byte pieces of each row, so a reader that expects "
    "another gets numbers from the wrong columns. Give the tensor map and the descriptor the same.",
    "sums-not-ready": "A wgmma only starts the work. Its registers are not yours until a wait has "
    "seen its group end, and a wait that leaves the newest group running is not enough. Wait for "
    "all groups first: `wait_for_products<0>()`, which is `wgmma.wait_group 0`.",
    "wgmma-uncommitted": "A wait covers only groups that have been committed. Put "
    "`commit_products()` (`wgmma.commit_group`) after the wgmma calls, and before the wait.",
    "store-outlives-block": "Another block can get that memory as soon as this one ends. Before "
    "the end, call `wait_for_stores<0>()` (`cp.async.bulk.wait_group.read 0`).",
    "wgmma-unfenced": "The tensor cores must be told that the thread has finished with its "
    "registers. Put `begin_products()` (`wgmma.fence`) before each run of wgmma calls.",
    "warpgroup-incomplete": WHOLE_WARPGROUP,
    "descriptors-differ": WHOLE_WARPGROUP,
    "mbarrier-full": "Either more threads arrive than the barrier was set up for, or its last "
    f"round never got its bytes. Let one thread announce and start the copies. {BYTES}",
    "partial-number": "Number 0 is the one that `__syncthreads()` uses, so choose from 1 to 15.",
    "partial-count": COUNT_ALIKE,
    "partial-counts-differ": COUNT_ALIKE,
    "no-tensor-map": "Make the map on the host, copy its 128 bytes to the card, and pass a pointer "
    "to them, not to the matrix. A map that was made for a GPU does not work on the simulator.",
    "tile-not-shared": "Give it the address of a `__shared__` array. A descriptor holds the low 18 "
    "bits of that address, divided by 16.",
    "tile-outside": "Check the stage's number, where the tile starts, and the sizes in the tensor "
    "map or descriptor. The launch must ask for enough shared memory for every stage.",
    "box-before-start": "Start the box at row 0 and column 0, or later. Its far edges are clipped.",
    "bulk-crooked": "The copy engine needs a box in shared memory to start at a multiple of 128 "
    "bytes (use 1,024 with a swizzle), a tensor map at one of 64, and all else at one of 16.",
}


def with_pipeline_cause(finding: Finding, fault: Fault) -> Finding | None:
    if fault.reason == "deadlock":
        why, other_line = _deadlock(fault)
        return replace(finding, why=why, other_line=other_line)
    if (advice := ADVICE.get(fault.reason)) is None:
        return None
    fields = fault.fields
    other_line = (
        fault.earlier.line if fault.earlier else fields.get("started_at", fields.get("parted_at"))
    )
    return replace(
        finding,
        why=advice if isinstance(advice, str) else advice(fault),
        lesson="13" if fields.get("by") == "cp.async" else HOPPER,
        other_line=other_line,
    )
