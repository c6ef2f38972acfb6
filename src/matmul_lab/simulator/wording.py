"""Every fault that a run can show: its reason, its kind, and the words for it.

Code decides by a fault's reason and fields. Only this file turns them into English.
"""

from collections.abc import Callable
from typing import Any

from ..device import Dim3

VERBS = {"load": "read", "store": "wrote", "atomic": "atomically updated"}
JUNK = {
    None: "a variable that had never been given a value",
    "warp": "a value shuffled from a lane that was not taking part",
    "local": "part of a local array or variable that it had never written",
}
OUTCOMES = {
    "store": "was stored in {target}",
    "address": "was used as an index or address",
    "branch": "decided a branch",
}
CROOKED = {
    "tile": "address in shared memory",
    "source": "address in global memory",
    "size": "size",
    "column": "first column",
    "map": "tensor map",
}
MAX_WAITS = 4


def coordinates(index: Dim3, with_z: bool = False) -> str:
    """(x, y), with z only when it matters."""
    x, y, z = index
    return f"(x={x}, y={y}, z={z})" if z or with_z else f"(x={x}, y={y})"


def who(thread: Dim3, block: Dim3, with_z: bool = False) -> str:
    return f"thread {coordinates(thread, with_z)} of block {coordinates(block)}"


def _at(line: int | None) -> str:
    return f" at line {line}" if line else ""


def _race(f: Any) -> str:
    now, before = f.touch, f.earlier
    with_z = now.thread[2] != before.thread[2]  # so that z=0 is not mistaken for the same thread
    also = "also " if now.action == before.action else ""
    return (
        f"{who(now.thread, now.block, with_z)} {VERBS[now.action]} {now.place}, which "
        f"{who(before.thread, before.block, with_z)} {also}{VERBS[before.action]}"
        f"{_at(before.line)}, with nothing to say which comes first"
    )


def _copy_in_flight(f: Any) -> str:
    starter = "it" if f.earlier.thread == f.thread else who(f.earlier.thread, f.earlier.block)
    return (
        f"{f.who} read {f.touch.place} before the asynchronous copy that {starter} started"
        f"{_at(f.earlier.line)} had arrived; a copy arrives only when its thread has committed it "
        "and waited for it"
    )


def _barrier(f: Any, fate: str) -> str:
    cause = f" went another way at line {f.parted_at} and" if f.parted_at else ""
    return (
        f"only {f.arrived} of the block's {f.threads} threads reached this barrier: "
        f"{f.who}{cause} {fate}"
    )


def _threads(numbers: tuple[int, ...]) -> str:
    """As runs: threads 0 to 31, 64 and 96."""
    present = set(numbers)
    firsts = [each for each in numbers if each - 1 not in present]
    lasts = [each for each in numbers if each + 1 not in present]
    runs = [f"{a} to {b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True)]
    if len(runs) > 4:
        runs[3:] = [f"{sum(each >= firsts[3] for each in numbers)} more"]
    listed = f"{', '.join(runs[:-1])} and {runs[-1]}" if len(runs) > 1 else runs[0]
    return f"thread{'s' * (len(numbers) > 1)} {listed}"


def _wait(wait: Any) -> str:
    start = f"{_threads(wait.threads)} wait{'s' * (len(wait.threads) == 1)}{_at(wait.line)}"
    if wait.barrier is None:
        return f"{start} for the rest of the block"
    if wait.is_partial:
        count = f"{wait.arrived} of its {wait.expected} threads"
        return f"{start} on {wait.barrier}, which {count} have reached"
    parity = "" if wait.parity is None else f" (parity {wait.parity})"
    state = f"{wait.arrived:,} of its {wait.expected:,} arrival{'s' * (wait.expected != 1)}"
    if wait.bytes_landed < wait.bytes_expected:
        lack = wait.bytes_expected - wait.bytes_landed
        state += f" but lacks {lack:,} of the {wait.bytes_expected:,} bytes that it expects"
    elif wait.bytes_landed > wait.bytes_expected:
        excess = wait.bytes_landed - wait.bytes_expected
        state += f" and {excess:,} bytes more than the {wait.bytes_expected:,} that it expects"
    return f"{start} on {wait.barrier}, whose round {wait.phase}{parity} has had {state}"


def _deadlock(f: Any) -> str:
    waits = "; ".join(map(_wait, f.waits[:MAX_WAITS]))
    rest = "has finished or is waiting too"
    return f"deadlock in block {coordinates(f.block)}: {waits}. Every other thread {rest}"


def _actor(touch: Any, kind: str) -> str:
    """Who used shared memory: a thread, or something that it started."""
    thread = f"thread {coordinates(touch.thread)}"
    actors = {"thread": thread, "wgmma": f"a wgmma of the warpgroup of {thread}"}
    return actors.get(kind, f"a copy that {thread} started")


def _now(f: Any) -> str:
    return f"in block {coordinates(f.block)}, {_actor(f.touch, f.by)}"


def _not_landed(f: Any) -> str:
    filler = f"{_actor(f.earlier, f.earlier_by)}{_at(f.earlier.line)}"
    if f.earlier_by == "thread":
        return f"{_now(f)} read {f.touch.place} without waiting until {filler} had written it"
    return f"{_now(f)} read {f.touch.place} without waiting for {filler} to land there"


def _refilled(f: Any) -> str:
    doing = "reading" if f.earlier.action == "load" else "filling"
    return (
        f"{_now(f)} overwrote {f.touch.place} while {_actor(f.earlier, f.earlier_by)}"
        f"{_at(f.earlier.line)} could still be {doing} it"
    )


def _swizzles_differ(f: Any) -> str:
    copied, read = (f"a {n}-byte swizzle" if n else "no swizzle" for n in (f.copied, f.described))
    return (
        f"this wgmma's descriptor says that {f.touch.place} has {read}, but the copy"
        f"{_at(f.earlier.line)} laid it out with {copied}"
    )


def _sums(f: Any) -> str:
    used = "read a sum" if f.action == "load" else "overwrote a register"
    return f"{f.who} {used} of the wgmma{_at(f.started_at)}, which could still be running"


def _no_map(f: Any) -> str:
    given = "a null pointer" if f.address == 0 else "a pointer into no array"
    given = f"a pointer into {f.array}, which holds none there" if f.array else given
    return f"{f.who} started a bulk copy that needs a tensor map, but gave it {given}"


def _junk(f: Any) -> str:
    junk = JUNK.get(f.space, f"an element of {f.array} that nothing had written")
    outcome = OUTCOMES[f.outcome].format(target=f.target)
    return f"{f.who} used {junk}, and the result {outcome}{_at(f.then_at)}"


def _outside(f: Any) -> str:
    many = f"{f.count} elements from " if f.count > 1 else ""
    return f"{f.who} {VERBS[f.touch.action]} {many}{f.touch.place}, but {f.extent}"


def _wild(f: Any) -> str:
    cause = "a null pointer" if abs(f.address) < 2**20 else "a pointer that points into no array"
    return f"{f.who} {VERBS[f.action]} through {cause} (address {f.address % 2**64:#x})"


# For each kind, its reasons. The words are a function of the fault, or a template over it.
# Causes come before their effects: a skipped barrier makes races, and a race makes wrong values.
KINDS: dict[str, dict[str, str | Callable[[Any], str]]] = {
    "launch": {
        "launch-side": "The {f.key} is {f.sizes}, but its {f.axis} size must be from 1 to "
        "{f.limit:,}.",
        "block-threads": "A block of {f.sizes} has {f.needed:,} threads, but a GPU allows at most "
        "{f.limit:,}. Use a smaller block.",
        "launch-bounds": "A block of {f.sizes} has {f.needed:,} threads, but __launch_bounds__ "
        "allows at most {f.limit:,}. Use a smaller block.",
        "fixed-shared": "A block needs {f.needed:,} bytes in __shared__ arrays of fixed size, but "
        "a GPU allows at most {f.limit:,}. Use smaller tiles.",
        "all-shared": "A block needs {f.needed:,} bytes of shared memory, but the {f.card}, the "
        "smallest card that this code should run on, allows at most {f.limit:,}. Use smaller "
        "tiles, or fewer of them.",
        "negative-shared": "The launch asks for {f.needed} bytes of shared memory.",
        "arguments": "The arguments do not match the kernel's parameters.",
    },
    "barrier": {
        "barrier-after-exit": lambda f: _barrier(f, "finished without it"),
        "barriers-differ": lambda f: _barrier(f, "waits at a different barrier"),
        "lanes-missing": "{f.who} waited here for lanes of its warp that never came",
        "warp-incomplete": "{f.who} ran this with only {f.lanes} of the 32 lanes of its warp; "
        "tensor cores need them all",
        "mbarrier-unset": "{f.who} used a barrier that had not been initialised",
        "mbarrier-not-shared": "{f.who} used an mbarrier that is not in shared memory",
        "mbarrier-count": "{f.who} initialised a barrier for {f.count:,} arrivals, but the count "
        "must be from 1 to {f.most:,}",
        "mbarrier-overtaken": "{f.who} waited for a round of a barrier after the next round had "
        "ended too; each round ends after {f.expected:,} of the arrivals",
        "mbarrier-full": "{f.who} arrived at {f.barrier} in a round that had already had all of "
        "its arrivals ({f.expected:,}), and was only waiting for bytes",
        "partial-number": "{f.who} used barrier {f.named}, but a block's barriers are 0 to 15",
        "partial-count": "{f.who} gave a barrier a count of {f.count} threads; it must be a "
        "multiple of 32, and not 0",
        "partial-counts-differ": "{f.who} gave {f.barrier} a count of {f.count} threads, but "
        "others gave it {f.expected}",
        "warpgroup-incomplete": "{f.who} ran this wgmma with only {f.threads} of the 128 threads "
        "of its warpgroup",
        "descriptors-differ": "{f.who} gave this wgmma a different descriptor from that of its "
        "warpgroup's first thread",
    },
    "out-of-bounds": {
        "outside-array": _outside,
        "wild-pointer": _wild,
        "constant-written": "{f.who} wrote to the constant {f.array}, which kernels can only read",
        "parameter-written": "{f.who} wrote to a kernel's parameter, which kernels can only read",
        "bad-free": "{f.who} freed a pointer that malloc did not return, or that was already free",
        "wild-call": "{f.who} called through a pointer that points at no function",
        "no-tensor-map": _no_map,
        "tile-not-shared": "{f.who} gave a {f.user} a tile that is not in any shared array",
        "tile-outside": lambda f: (
            f"{f.who} started a {f.user} that reaches from byte {f.first:,} to byte "
            f"{f.end - 1:,} of `{f.array}`, which has only {f.bytes:,} bytes"
        ),
        "box-before-start": "{f.who} stored a box at row {f.row}, column {f.column}; only a box "
        "that is loaded may start before the matrix does",
    },
    "misaligned": {
        "wide-access": lambda f: (
            f"{f.who} {VERBS[f.touch.action]} {f.align} bytes at once from {f.touch.place}, "
            f"whose address is not a multiple of {f.align}"
        ),
        "wmma-lanes-differ": "{f.who} gave {f.action}_matrix_sync a different pointer or stride "
        "from lane 0's; a whole warp must pass the same",
        "wmma-pointer": "{f.who} gave {f.action}_matrix_sync a pointer that is {f.past} bytes "
        "past a multiple of 32; it must be a multiple of 32",
        "wmma-pointer-16": "{f.who} gave {f.action}_matrix_sync a pointer that is 16 bytes past "
        "a multiple of 32; CUDA's guide asks for a multiple of 32",
        "wmma-stride": "{f.who} gave {f.action}_matrix_sync a stride of {f.stride} elements; it "
        "must be a multiple of {f.step}",
        "ldmatrix-row": "{f.who} gave ldmatrix a row whose address is not a multiple of 16",
        "swizzles-differ": _swizzles_differ,
        "bulk-crooked": lambda f: (
            f"{f.who} started a bulk copy whose {CROOKED[f.what]} is {f.past} bytes past a "
            f"multiple of {f.align}"
        ),
    },
    "input-modified": {
        "input-modified": lambda f: f"{f.who} {VERBS[f.touch.action]} {f.touch.place}, an input",
    },
    "race": {
        "race": _race,
        "stage-not-landed": _not_landed,
        "stage-refilled": _refilled,
        "proxy-unfenced": lambda f: (
            f"{_now(f)} read {f.touch.place}, which {_actor(f.earlier, 'thread')} wrote"
            f"{_at(f.earlier.line)}, with no fence.proxy.async between the two"
        ),
        "store-outlives-block": "{f.who} finished while the copy engine could still be reading "
        "shared memory for this store",
        "wgmma-unfenced": lambda f: (
            f"{f.who} started this wgmma with no wgmma.fence "
            + ("before it" if f.is_first else "since it last used the same registers")
        ),
        "wgmma-uncommitted": lambda f: f"{_sums(f)}: it was never committed to a group",
        "sums-not-ready": _sums,
        "copy-in-flight": _copy_in_flight,
        "copy-of-another": lambda f: (
            f"{_race(f)}; a thread waits only for its own copies, so a barrier must follow the wait"
        ),
    },
    "uninitialized": {"junk-used": _junk},
    "assertion": {
        "assert": "{f.who} failed assert({f.claim})",
        "trap": "{f.who} stopped the kernel with a trap",
    },
    "timeout": {
        "endless-loop": "{f.who} had gone round this loop {f.rounds:,} times when the simulator's "
        "step limit stopped it",
        "deadlock": _deadlock,
        "still-running": "{f.who} was still running when the simulator's step limit stopped it",
    },
    "unwritten": {"unwritten": "part of the output was never written"},
    "wrong-values": {"wrong-values": "part of the output is wrong"},
}
KIND_OF = {reason: kind for kind, reasons in KINDS.items() for reason in reasons}


def message(fault: Any) -> str:
    words = KINDS[fault.kind][fault.reason]
    return words.format(f=fault) if isinstance(words, str) else words(fault)
