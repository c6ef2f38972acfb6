"""Explains an output that is incomplete or wrong although the run itself broke no rule."""

from dataclasses import replace

import numpy as np

from matmul_lab.checking.corners import borrowed_values, right_corner
from matmul_lab.checking.findings import own_lesson
from matmul_lab.checking.guesses import what_it_computed
from matmul_lab.checking.provenance import trace_element
from matmul_lab.checking.trial import Evidence, Trial
from matmul_lab.inspection import gaps
from matmul_lab.inspection.findings import Finding
from matmul_lab.simulator import Fault

WORK_IT_OUT = "Work out that element by hand, and compare each index with the kernel's."
CHECK_THE_CORNERS = (  # tensor cores' sums are too long for that
    "Check the corner of each tile and fragment that you copy, load or store. Is its row given "
    "before its column? A's columns and B's rows must start at the same k."
)


def explain_unwritten(finding: Finding, fault: Fault, trial: Trial, evidence: Evidence) -> Finding:
    simulation, runner = trial.simulation, evidence.runner
    assert simulation is not None
    name, unwritten = runner.file.exercise.problem.output, simulation.unwritten
    if unwritten.all():
        message, why = gaps.nothing_written(name)
        return replace(finding, message=message, why=why, lesson=own_lesson(runner.file.exercise))
    launch, message = simulation.launch, gaps.partly_written(name, unwritten)
    if why := _pattern(trial, evidence):
        return replace(finding, message=message, why=why, lesson=own_lesson(runner.file.exercise))
    why = gaps.why_partly_written(name, simulation.kernel, launch.grid, launch.block)
    return replace(finding, message=message, why=why, lesson="04")


def explain_wrong_values(
    finding: Finding, fault: Fault, trial: Trial, evidence: Evidence
) -> Finding:
    simulation = trial.simulation
    assert simulation is not None
    name, wrong = simulation.file.exercise.problem.output, simulation.wrong
    wrong = wrong & ~simulation.unwritten
    element = tuple(int(index) for index in np.argwhere(wrong)[0])
    got, wanted = _distinguishable(simulation.output[element], simulation.data.expected[element])
    message = f"{gaps.label(name, element)} is {got}, but should be {wanted}"
    if wrong.size > 1:
        message += f" (wrong: {wrong.sum():,} of {wrong.size:,} elements)"
    story = trace_element(simulation, trial, element)
    others = [t.simulation for t in evidence.failed if t.simulation and _is_like(t, trial)]
    right = [t.simulation for t in evidence.trials if t.simulation and _is_counterpart(t, trial)]
    is_usual = trial.case.values == "usual" and not trial.case.sampled
    guess = what_it_computed([simulation, *others], right) if is_usual else None
    moved = borrowed_values(simulation, element) if is_usual else ""
    seen = f"{_pattern(trial, evidence)} {moved}".strip()
    is_half = simulation.data.problem.dtype == "float16"
    why = seen or (CHECK_THE_CORNERS if is_half else WORK_IT_OUT)
    if story.has_right_elements:
        why = "The indexes are right, so look at the arithmetic: operators, constants and types."
    return replace(
        finding,
        message=f"{message}. {story.text}".strip(),
        other_line=story.line,
        thread=story.thread,
        block=story.block,
        why=guess.text if guess else why,
        is_explained=bool(guess and guess.is_exact),
        lesson=(guess and guess.lesson) or own_lesson(evidence.runner.file.exercise),
    )


def _pattern(trial: Trial, evidence: Evidence) -> str:
    """Like a guess, it must fit the runs that passed as well as those that failed alike."""
    same_build = (t for t in evidence.trials if t.case.is_small and _build(t) == _build(trial))
    return right_corner(trial, [t for t in same_build if t.passed or _is_like(t, trial)])


def _is_counterpart(other: Trial, trial: Trial) -> bool:
    """Whether it is a small run of the same build that came out right."""
    return other.passed and other.case.is_small and _build(other) == _build(trial)


def _build(trial: Trial) -> tuple[object, ...]:
    return trial.case.defines, trial.case.arch


def _is_like(other: Trial, trial: Trial) -> bool:
    return (
        other.symptom == trial.symptom and other.case.values == "usual" and not other.case.sampled
    )


def _distinguishable(got: float, wanted: float) -> tuple[str, str]:
    pairs = ((f"{got:.{digits}g}", f"{wanted:.{digits}g}") for digits in range(3, 10))
    return next((pair for pair in pairs if pair[0] != pair[1]), (str(got), str(wanted)))
