"""What set a failing run apart from those that passed: its size, its values, or its build."""

from dataclasses import replace
from math import prod

from matmul_lab.checking.clues import rounds_a_float
from matmul_lab.checking.trial import Evidence, Trial
from matmul_lab.compiler.scan import scan
from matmul_lab.device import SIMULATED
from matmul_lab.inspection import declarations
from matmul_lab.inspection.findings import Finding
from matmul_lab.inspection.pipeline_causes import OUT_OF_STEP
from matmul_lab.running.gpu import nvcc_options

VALUES = {
    "zeros": (
        "These inputs had exact zeros in them; with none, this shape came out right.",
        "Zero is an ordinary value. Is it taken for a sign of something, such as padding or the "
        "end of a row? Or is something divided by it?",
    ),
    "sparse": (
        "These inputs were zero but for the last term of each sum; with no zeros, this shape came "
        "out right.",
        "A whole tile of zeros is ordinary data. Is it taken for the end of the matrix?",
    ),
    "repeats": (
        "These inputs were all 1, -1 or 2; with values that all differ, this shape came out right.",
        "Is a value taken for a sign of something, or are equal values taken for one element?",
    ),
    "extremes": (
        "These inputs were very large and very small; with values near 1, this shape came out "
        "right.",
        "Is a value compared with a fixed threshold, or kept in a type with too small a range?",
    ),
    "fresh": (
        "This was a second launch, on new inputs; the first came out right.",
        "A `__device__` or `static` variable keeps its value from one launch to the next, and "
        "this kernel uses {}. Keep working values in variables of the thread or the block.",
    ),
}
IN_PIECES = "Work along {} in pieces of a fixed size, so that the space needed stays the same."


def circumstances(trial: Trial, evidence: Evidence) -> list[str]:
    """Sentences to follow what happened."""
    case, found = trial.case, []
    if trial.right_at:
        found.append(f"With {case.stretched}={trial.right_at} it is still right.")
    if case.values in VALUES:
        found.append(VALUES[case.values][0])
    if trial.simulation and (scalars := trial.simulation.data.scalars):
        found.append(f"This run had {', '.join(f'{k}={v:g}' for k, v in scalars.items())}.")
    if case.defines:
        found.append(f"This run had `{' '.join(nvcc_options(case.defines))}`.")
    if case.arch != SIMULATED.arch:
        found.append(f"It was compiled for sm_{case.arch}, with `__CUDA_ARCH__` as {case.arch}0.")
    return found


def _passes_with_more_blocks(trial: Trial, evidence: Evidence) -> bool:
    """Of the same size, and on the same shape, so that each has less of the output to do."""
    if trial.simulation is None:
        return False
    ours = trial.simulation.launch
    others = (
        each.simulation.launch
        for each in evidence.trials
        if each.simulation and each.passed and each.case.shape == trial.case.shape
    )
    return any(
        (other.block, other.shared_bytes) == (ours.block, ours.shared_bytes)
        and prod(other.grid) > prod(ours.grid)
        for other in others
    )


def _passes_with_its_own_sizes(trial: Trial, evidence: Evidence) -> bool:
    """On the same shape, and on every other that was tried with them."""
    macros = scan(evidence.runner.file.text, {}).macros
    own = [
        each
        for each in evidence.trials
        if each.case.is_small
        and all(macros.get(name, "").strip() == str(n) for name, n in each.case.defines.items())
    ]
    return all(each.passed for each in own) and trial.case.shape in (t.case.shape for t in own)


def _began_at_the_blocks_size(trial: Trial, name: str) -> bool:
    """And no further thread was launched for the rest."""
    if trial.simulation is None or trial.right_at is None:
        return False
    problem = trial.simulation.data.problem
    if trial.simulation.output.ndim > 1 and name not in problem.layout(problem.output):
        return False  # the threads lie over the output, so that is a coincidence
    launch, smaller = trial.simulation.launch, trial.case.shape._replace(**{name: trial.right_at})
    before = trial.simulation.file.launch(smaller, trial.case.defines)
    is_same = (before.grid, before.block) == (launch.grid, launch.block)
    return is_same and trial.right_at in (*launch.block, prod(launch.block))


def what_made_it_fail(finding: Finding, trial: Trial, evidence: Evidence) -> Finding:
    """Where only the values or the size differ from a run that passed, the advice is about them."""
    case, fault, file = trial.case, trial.faults[0], evidence.runner.file
    if finding.is_explained:
        return finding
    if case.values in VALUES and trial.watcher:
        kept = ", ".join(f"`{name}`" for name in sorted(trial.watcher.kept)) or "one"
        return replace(finding, why=VALUES[case.values][1].format(kept), lesson="06")
    failed = [trial, *(each for each in evidence.trials if each.faults and each.case.is_small)]
    if fault.reason in OUT_OF_STEP and all(_passes_with_more_blocks(t, evidence) for t in failed):
        why = (
            "This shows only where a block takes several tiles: with more blocks, the same shape "
            "came out right. Does the count of phases, which gives the stage and the parity, run "
            "on from tile to tile? The barriers do not start again. And is a tile's last stage "
            "freed too?"
        )
        return replace(finding, why=why)
    is_tuned = case.is_small and not _passes_with_more_blocks(trial, evidence)
    if is_tuned and _passes_with_its_own_sizes(trial, evidence):
        why = (
            "With the file's own sizes, this shape came out right. Is a size or a count written "
            "as a number, where it should be worked out from the names that `-D` sets?"
        )
        return replace(finding, why=f"{why} {finding.why}")
    if case.stretched is not None and trial.simulation and rounds_a_float(trial.simulation.kernel):
        why = "Only some sizes show this. Does an index pass through a `float`, which rounds?"
        return replace(finding, why=f"{finding.why} {why}")
    if not (name := case.stretched):
        return finding
    if fault.kind == "launch" and "one_block" in file.exercise.technique:
        return finding
    if fault.kind == "launch":
        advice = {
            "block": "Keep it fixed, and let the grid grow instead.",
            "shared_bytes": IN_PIECES.format(name),
        }
        why = f"The launch's `{fault.key}` grows with {name}. {advice.get(fault.key, '')}"
        return replace(
            finding, why=why.strip(), lesson="05" if fault.key == "shared_bytes" else "04"
        )

    touch, problem = fault.touch, file.exercise.problem
    if touch and (touch.space != "global" or touch.array not in problem.matrices):
        local = declarations.private_variable(file.text, fault.line, array=True)
        array = (
            (f"`{local[0]}`" if local else "The array")
            if touch.space == "local"
            else f"`{touch.array}`"
        )
        sides = file.shared_shapes(case.defines).get(touch.array, ())
        if fault.kind == "out-of-bounds" or trial.right_at in (*sides, prod(sides) or 0):
            why = f"{array} has a fixed size, but this index grows with {name}. "
            return replace(finding, why=why + IN_PIECES.format(name), lesson="05")
    if _began_at_the_blocks_size(trial, name):
        why = (
            f"{trial.right_at} is also the size of the block. Does each thread take just one step "
            f"along {name}, with no loop or further block for the rest?"
        )
        return replace(finding, why=why, other_line=None)
    why = (
        f"The smaller values of {name} that were tried came out right. Look for something that can "
        "hold or count only so much, that changes after some phases, or that is left over."
    )
    return replace(finding, why=f"{why} {finding.why}" if fault.line else why)
