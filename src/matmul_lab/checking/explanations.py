"""Turns a fault into a finding: what happened, its likely cause, and the lesson to reread."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import ge

from matmul_lab.checking.circumstances import circumstances, what_made_it_fail
from matmul_lab.checking.findings import Repair, already_taught, own_lesson
from matmul_lab.checking.outputs import explain_unwritten, explain_wrong_values
from matmul_lab.checking.trial import Evidence, Trial
from matmul_lab.compiler import code_only
from matmul_lab.course import KernelFile, Shape
from matmul_lab.inspection import causes, declarations
from matmul_lab.inspection.findings import Finding
from matmul_lab.simulator import Fault, Touch
from matmul_lab.simulator.events import WARP_SIZE

Explainer = Callable[[Finding, Fault, Trial, Evidence], Finding]


def explain(trial: Trial, evidence: Evidence, repair: Repair | None = None) -> Finding:
    """With no `repair` that was seen to work, the advice says what to look at, and no more."""
    file, fault, case = evidence.runner.file, trial.faults[0], trial.case
    finding = replace(causes.observed(fault, trial.faults), shape=case.shape, reason=fault.reason)
    finding = EXPLAINERS.get(fault.kind, _from_the_fault)(finding, fault, trial, evidence)
    if repair:
        is_elsewhere = finding.line not in (None, repair.line, *file.given_lines)
        lines_shown = (finding.line, repair.line) if is_elsewhere else (repair.line, finding.line)
        finding = replace(finding, why=repair.why, lesson=repair.lesson)
        finding = replace(finding, line=lines_shown[0], other_line=lines_shown[1])
    else:
        finding = _spare_given_lines(what_made_it_fail(finding, trial, evidence), fault, file)
    return replace(
        finding,
        message=" ".join([finding.message, *circumstances(trial, evidence)]),
        lesson=already_taught(finding.lesson, file.exercise),
        other_line=None if finding.other_line == finding.line else finding.other_line,
    )


def _spare_given_lines(finding: Finding, fault: Fault, file: KernelFile) -> Finding:
    """Harm can be done at a line that the course wrote, but the cause is never there."""
    if fault.line is None and finding.other_line in file.given_lines:
        finding = replace(finding, other_line=None)
    if finding.line not in file.given_lines:
        return finding
    if fault.line is None:
        return replace(finding, line=None)
    code = enumerate(code_only(file.text).split("\n"), 1)
    own = [n for n, text in code if n not in file.given_lines and text.strip(" \t{}")]
    where = f"in the code from line {own[0]} to line {own[-1]}" if len(own) > 1 else "elsewhere"
    note = f"Line {finding.line} is the course's own, and is right: the cause is {where}."
    if removed := file.removed_statement:
        note = (
            f"Line {finding.line} is the course's own, and is right. The starter's "
            f"`{removed[1]}` is gone from after line {removed[0]}: was that meant?"
        )
    elif _is_a_wrong_address(fault):
        for helper, span in declarations.helpers_feeding(file.text, finding.line):
            if lines := [n for n in own if n in span]:
                yours = f"lines {lines[0]} to {lines[-1]}" if lines[1:] else f"line {lines[0]}"
                why = (
                    f"Line {finding.line} is the course's own, and is right. It uses the result "
                    f"of `{helper}`, so look first at your {yours}. {finding.why}"
                )
                if fault.reason == "race":
                    why += " Can a column pass the end of its row, and so land in the next?"
                return replace(finding, why=why, lesson=own_lesson(file.exercise))
    return replace(finding, why=f"{note} {finding.why}")


def _is_a_wrong_address(fault: Fault) -> bool:
    """Rather than a right one at the wrong time."""
    now, before = fault.touch, fault.earlier
    if fault.reason == "race" and now and before:
        return (now.action, now.line) == (before.action, before.line)
    return fault.kind in ("out-of-bounds", "misaligned")


def _from_the_fault(finding: Finding, fault: Fault, trial: Trial, evidence: Evidence) -> Finding:
    file = evidence.runner.file
    alike = [trial, *(each for each in evidence.failed if each.symptom == trial.symptom)]
    scene = causes.Scene(
        file.text,
        trial.faults,
        file.shared_shapes(trial.case.defines),
        "give its bytes in the launch"
        if file.origin and file.origin.grid_is_stated
        else "add a line such as `// launch: shared_bytes = 2048`",
        file.given_lines,
        wrong_in_step=any(each.simulation and each.simulation.wrong.any() for each in alike),
        whole_tiles_fail=evidence.even_sizes_pass is False,
    )
    finding = causes.with_cause(finding, fault, scene)
    return replace(finding, lesson=finding.lesson or own_lesson(file.exercise))


def _always(why: str, lesson: str) -> Explainer:
    return lambda finding, *_: replace(finding, why=why, lesson=lesson)


def _launch(finding: Finding, fault: Fault, trial: Trial, evidence: Evidence) -> Finding:
    if not trial.case.is_small and 0 in fault.fields.get("sizes", ()):
        why = "A division has rounded down to 0. Does a `max(1, ...)` go round the whole of it?"
        finding = replace(finding, why=why)
    return replace(finding, line=evidence.runner.file.launch_line(fault.key), lesson="04")


def _out_of_bounds(finding: Finding, fault: Fault, trial: Trial, evidence: Evidence) -> Finding:
    file, touch = evidence.runner.file, fault.touch
    if touch is None or touch.space in ("local", "shared"):
        return _from_the_fault(finding, fault, trial, evidence)
    if call := declarations.call_site(file.text, fault.line, touch.array):
        why = f"This line is in a helper, so look at the arguments of its call, at line {call}."
        if fault.line in file.given_lines and call not in file.given_lines:
            return replace(finding, why=why, other_line=call, lesson=own_lesson(file.exercise))
        if call not in file.given_lines:
            finding = replace(finding, other_line=call)
    if touch.index < 0 and fault.line not in file.given_lines:
        why = "The index is negative. Which part of it can go below zero? A guard must stop that."
        return replace(finding, why=why, lesson=own_lesson(file.exercise))
    if fault.line in file.given_lines:
        why = "Which of the values that reach it can be too large, or negative?"
        return replace(finding, why=why, lesson=own_lesson(file.exercise))
    if (
        evidence.even_sizes_pass
        and file.exercise.problem.is_judged
        and _overhangs(trial)
        and trial.case.is_small
    ):
        why = (
            "The kernel is right on even sizes, and here the last tile hangs over the end of the "
            "matrix. Does a bounds check hold every index in this access strictly below its own "
            "size? If so, look for a size or a row length that was rounded up."
        )
        return replace(finding, why=why, lesson="04")
    problem = file.exercise.problem
    layout = problem.layout(touch.array) if touch.array in problem.matrices else []
    why = causes.CHECK_THE_INDEX
    if len(layout) == 2:
        height, width = layout
        why = (
            f"{touch.array} has {height} rows of {width} elements. Check that the row stays below "
            f"{height} and the column below {width}, whether they come from a thread's place or "
            "from a loop, and that the row is multiplied by the length of a row."
        )
    if problem.is_judged and _overhangs(trial) and _is_idle(touch, trial):
        why = f"This thread lies beyond the edge of the output: does a bounds check stop it? {why}"
        return replace(finding, why=why, lesson="04")
    return replace(finding, why=why, lesson=own_lesson(file.exercise))


def _is_idle(touch: Touch, trial: Trial) -> bool:
    """A thread beyond the output's edge has nothing to do, unless it helps to load tiles."""
    assert trial.simulation is not None
    if trial.simulation.kernel.shared_bytes or 1 in trial.simulation.launch.block[:2]:
        return False
    sides, launch = trial.simulation.output.shape, trial.simulation.launch
    # x is the column, but in somebody's own file it may be the row.
    orders = [sides[::-1], *[sides] * (trial.simulation.file.origin is not None)]
    place = [
        b * side + t for b, side, t in zip(touch.block, launch.block, touch.thread, strict=True)
    ]
    return all(any(map(ge, place, sizes)) for sizes in orders)


def _ran_into_the_next_row(touch: Touch, trial: Trial) -> bool:
    """Whether a thread to the right of the output used the flat index of its own place."""
    assert trial.simulation is not None
    width, block = trial.simulation.output.shape[-1], trial.simulation.launch.block
    x, y, _ = (b * side + t for b, side, t in zip(touch.block, block, touch.thread, strict=True))
    is_output = (
        touch.array == trial.simulation.data.problem.output and trial.simulation.output.ndim == 2
    )
    return is_output and block[1] > 1 and x >= width and touch.index == y * width + x


def _overhangs(trial: Trial) -> bool:
    """Whether the launch has threads to spare, rather than a block cut to fit the matrix."""
    simulation = trial.simulation
    assert simulation is not None
    larger = Shape(**{name: size + 1 for name, size in simulation.shape._asdict().items()})
    return simulation.launch.block != (1, 1, 1) and (
        simulation.file.launch(larger, trial.case.defines).block == simulation.launch.block
    )


def _race(finding: Finding, fault: Fault, trial: Trial, evidence: Evidence) -> Finding:
    finding = _from_the_fault(finding, fault, trial, evidence)
    if fault.reason != "race":  # with a copy or a product that is still on its way
        return finding
    touches = [each for each in (fault.touch, fault.earlier) if each]
    if any(_ran_into_the_next_row(each, trial) for each in touches):
        return replace(finding, why=causes.INTO_THE_NEXT_ROW, lesson="04")
    blocks = {each.block for each in touches}
    if {"atomic", "store"} == {each.action for each in touches}:
        why = (
            "A plain store can wipe out what others have added atomically, since it may come "
            "later. Where several share an element, all of them must use the atomic."
        )
        return replace(finding, why=why, lesson="12") if len(blocks) > 1 else finding
    if {"atomic", "load"} == {each.action for each in touches} and len(blocks) > 1:
        why = (
            "Another block can change it between a read and the update that follows. Let a "
            "single `atomicAdd` do both."
        )
        return replace(finding, why=why, lesson="12")
    is_split = "split_k" in evidence.runner.file.exercise.technique
    is_plain = all(each.action != "atomic" for each in touches)
    if is_split and is_plain and len(blocks) > len({block[:2] for block in blocks}):
        why = "These blocks share a tile. Whenever `gridDim.z` is above 1, use `atomicAdd`."
        return replace(finding, why=why, lesson="12")
    return replace(finding, why=" ".join([finding.why, *_which_barrier(fault, trial)]))


def _which_barrier(fault: Fault, trial: Trial) -> Iterator[str]:
    """Of a read and a write in one block: where the obvious barrier is not the answer."""
    now, before, simulation = fault.touch, fault.earlier, trial.simulation
    assert now and before and simulation
    if now.block != before.block or now.action == before.action:
        return
    file, (width, height, _) = simulation.file, simulation.launch.block
    warps = {(x + width * (y + height * z)) // WARP_SIZE for x, y, z in (now.thread, before.thread)}
    if len(warps) > 1 and "__syncwarp" in code_only(file.text):
        yield "These two threads are in different warps, which `__syncwarp()` does not order."
    if file.origin is None and "__threadfence" in code_only(file.text):
        yield "A fence waits for nobody, and the checker does not trust a counter of your own."
    if "barriers_per_step" in file.exercise.technique and before.action == "load":
        yield (
            "But this exercise has two buffers in place of a second barrier. Does each phase fill "
            "the one that is not being read?"
        )


EXPLAINERS: dict[str, Explainer] = {
    "launch": _launch,
    "out-of-bounds": _out_of_bounds,
    "input-modified": _always(
        "Other threads, and the caller, still need the inputs as they were. Keep working values "
        "in variables of your own.",
        "03",
    ),
    "race": _race,
    "assertion": _always("The kernel's own check does not hold for this shape.", "06"),
    "unwritten": explain_unwritten,
    "wrong-values": explain_wrong_values,
}
