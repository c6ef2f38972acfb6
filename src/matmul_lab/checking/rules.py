"""Technique rules, judged from what the kernel did, whatever its text declares."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod
from operator import sub

import numpy as np

from matmul_lab.analysis.counters import Counts
from matmul_lab.checking.measuring import Measurement, Shortfall
from matmul_lab.checking.trial import Runner
from matmul_lab.compiler import CompileError, code_only
from matmul_lab.compiler.scan import scan
from matmul_lab.course import KernelFile, LaunchError
from matmul_lab.course.material import packaged_root
from matmul_lab.inspection.findings import sentence
from matmul_lab.running.cases import terms_in
from matmul_lab.running.gpu import nvcc_options

COALESCING_SLACK = 1.5
PREFETCH_SHARE = 0.4  # the last phase has nothing to fetch, and the shapes are short
NAMES = re.compile(r"(?<![\w.])(?:(?!threadIdx|blockIdx|blockDim)[A-Za-z_]\w*\s*)+")
VECTOR_ACCESS = re.compile(r"(?:ld|st)\.(?:\w+\.)*global\b.*?(?:\.v(\d))?\.[a-z]+(\d+)")


def keeps(run: Measurement, names: list[str]) -> Shortfall:
    """The one rule that reads the text: a kernel pasted over a faulty one does just the same."""
    gone = [f"`{name}`" for name in names_gone(run.file.text, names)]
    if 2 * len(gone) <= len(names) or only_renamed(run.file):
        return None
    return (
        None,
        f"This is not the kernel that was handed out: it has no {' or '.join(gone[:3])}.",
        "The exercise is to find the fault in that kernel, so keep its names and change only what "
        f"is wrong. `matmul-lab reset {run.file.exercise.name}` brings it back, and saves yours.",
    )


def names_gone(text: str, names: list[str]) -> list[str]:
    words = set(re.findall(r"\w+", scan(text, {}).code))
    return [name for name in names if name not in words]


def only_renamed(file: KernelFile) -> bool:
    """Whether nine in ten of the course's statements are still there, but for their names."""
    if not (packaged_root() / "solutions" / f"{file.exercise.name}.cu").is_file():
        return False  # a hand-out lacks a private one's, and `check` must agree with `grade`
    given = _nameless_statements("\n".join(file.given))
    return 10 * (given - _nameless_statements(file.text)).total() < given.total()


def _nameless_statements(text: str) -> Counter[str]:
    code = NAMES.sub("_", re.sub(r"(?m)^\s*#.*", "", code_only(text)))
    return Counter(filter(None, re.split(r"[;{}]", "".join(code.split()))))


def one_block(run: Measurement, _: float) -> Shortfall:
    if (blocks := prod(run.simulation.launch.grid)) == 1:
        return None
    why = "This exercise is about what one block can do, so its grid is (1, 1)."
    return run.file.launch_line("grid"), f"The launch has {blocks:,} blocks.", why


def threads_share_work(run: Measurement, _: float) -> Shortfall:
    accesses = filter(None, map(VECTOR_ACCESS.fullmatch, run.simulation.kernel.opcodes))
    widest = max((int(each[1] or 1) * int(each[2]) // 8 for each in accesses), default=0)
    vector = max(widest // run.simulation.output.itemsize, 1)
    if run.most_owned < 2 * vector:  # a float4 is one, and its thread may take what is left over
        return None
    seen = f"One thread wrote {run.most_owned:,} elements of {run.habits.output}."
    return None, seen, "Here each thread should own one element, so that they all work at once."


def one_store_per_element(run: Measurement, _: float) -> Shortfall:
    times = run.habits.stores.total() / run.simulation.output.size
    if times <= 1:
        return None
    return (
        run.habits.stores.most_common(1)[0][0],
        f"Each element of {run.habits.output} was written {times:.3g} times.",
        "Global memory is slow. Keep the sum in a variable, which lives in a register, and store "
        "it once.",
    )


def reuse(run: Measurement, wanted: float) -> Shortfall:
    simulation = run.simulation
    problem = simulation.file.exercise.problem
    reads = run.total.global_load_bytes // problem.input_dtype.itemsize
    plain = len(problem.inputs) * problem.terms(simulation.shape) * simulation.output.size
    if reads * wanted <= plain:
        return None
    return (
        run.worst_line(lambda counts: counts.global_load_bytes),
        f"The kernel read {reads:,} elements from global memory; "
        f"one with no reuse reads {plain:,}.",
        f"Each element that is fetched should serve at least {wanted:g} multiplications. "
        "Fetch a tile once, and compute from the copy.",
    )


def shared_memory(run: Measurement, _: float) -> Shortfall:
    shared, fetched = run.habits.shared_load_bytes, run.total.global_load_bytes
    if shared >= fetched:
        return None
    return (
        run.worst_line(lambda counts: counts.global_load_bytes),
        f"The kernel read {shared:,} bytes from shared memory, and {fetched:,} from global memory.",
        "The multiplications should take their values from tiles in shared memory.",
    )


def coalesced_loads(run: Measurement, allowed: float) -> Shortfall:
    return _scattered(run, allowed, "loads", _load_sectors)


def coalesced(run: Measurement, allowed: float) -> Shortfall:
    return coalesced_loads(run, allowed) or _scattered(run, allowed, "stores", _all_sectors)


def _load_sectors(counts: Counts) -> tuple[int, int]:
    """Those touched, and those needed."""
    return counts.global_load_sectors, counts.global_load_ideal_sectors


def _all_sectors(counts: Counts) -> tuple[int, int]:
    touched, needed = _load_sectors(counts)
    return touched + counts.global_store_sectors, needed + counts.global_store_ideal_sectors


def _scattered(
    run: Measurement, allowed: float, what: str, sectors: Callable[[Counts], tuple[int, int]]
) -> Shortfall:
    touched, needed = sectors(run.total)
    if touched <= (COALESCING_SLACK if allowed is True else allowed) * needed:
        return None
    if what == "stores":  # the loads have passed
        touched, needed = run.total.global_store_sectors, run.total.global_store_ideal_sectors
    return (
        run.worst_line(lambda counts: sub(*sectors(counts))),
        f"The {what} touched {touched:,} sectors. If each request's data lay side by side, "
        f"{needed:,} would do.",
        "Neighbouring threads, those with consecutive `threadIdx.x`, should use neighbouring "
        "addresses.",
    )


def outputs_per_thread(run: Measurement, wanted: float) -> Shortfall:
    if run.most_owned >= wanted:
        return None
    return (
        None,
        f"No thread wrote more than {run.most_owned} of the elements of {run.habits.output}.",
        f"Each thread should compute at least {wanted:g}, so that one load serves several sums.",
    )


def no_local_memory(run: Measurement, _: float) -> Shortfall:
    if run.total.local_accesses == 0:
        return None
    return (
        run.worst_line(lambda counts: counts.local_accesses),
        f"The kernel used local memory {run.total.local_accesses:,} times.",
        "An array stays in registers only if every index is known when compiling. Give its loops "
        "constant bounds, and `#pragma unroll`.",
    )


def wide_loads(run: Measurement, _: float) -> Shortfall:
    share = run.total.global_wide_load_bytes / max(run.total.global_load_bytes, 1)
    if share > 0.75:
        return None
    return (
        run.worst_line(lambda counts: counts.global_load_bytes - counts.global_wide_load_bytes),
        f"Only {share:.0%} of the bytes read from global memory came 16 at a time.",
        "When the rows are aligned, as here, fetch both tiles with `float4` loads.",
    )


def bank_conflicts(run: Measurement, allowed: float) -> Shortfall:
    def wavefronts(counts: Counts) -> int:
        return counts.shared_load_wavefronts + counts.shared_store_wavefronts

    def ideal(counts: Counts) -> int:
        return counts.shared_load_ideal_wavefronts + counts.shared_store_ideal_wavefronts

    if wavefronts(run.total) <= allowed * ideal(run.total):
        return None
    return (
        run.worst_line(lambda counts: wavefronts(counts) - ideal(counts)),
        f"In all, shared memory took {wavefronts(run.total):,} wavefronts. With no conflicts it "
        f"would take {ideal(run.total):,}, and up to {int(allowed * ideal(run.total)):,} pass.",
        "Threads of a warp are queueing for the same bank. Change which thread takes which "
        "element or, if they run down a column, pad the rows.",
    )


def barriers_per_step(run: Measurement, allowed: float) -> Shortfall:
    steps = np.flatnonzero(run.habits.computed_between_barriers)
    barriers = float(np.diff(steps).mean()) if steps.size > 1 else 0
    if barriers <= allowed:
        return None
    return (
        run.worst_line(lambda counts: counts.barriers),
        f"Each step along K waited at {barriers:.2g} barriers.",
        f"With two sets of tiles {allowed:g} is enough: "
        "fill one set while computing from the other.",
    )


def prefetch(run: Measurement, _: float) -> Shortfall:
    share = run.habits.overlapped_operations / max(run.habits.operations, 1)
    if share >= PREFETCH_SHARE:
        return None
    return (
        None,
        f"Only {share:.0%} of the arithmetic was done while tiles were on their way.",
        "Storing a value waits for it. Ask for the next tiles, compute from the present ones, "
        "and only then put the new ones in shared memory.",
    )


def tensor_cores(run: Measurement, _: float) -> Shortfall:
    needed = 2 * terms_in(run.file.exercise.problem, run.case.shape)
    # A faulty kernel may do too little, and still do all of it on tensor cores.
    if run.total.tensor_flops >= (needed if run.total.flops else 1):
        return None
    return (
        None,
        f"Tensor cores did {run.total.tensor_flops:,} of the {needed:,} operations.",
        "The multiplications should go through `wmma::mma_sync`.",
    )


def fragments_loaded_once(run: Measurement, _: float) -> Shortfall:
    if not run.habits.reloads.total():
        return None
    return (
        run.habits.reloads.most_common(1)[0][0],
        "A warp loaded the same fragment more than once between two barriers.",
        "Load each fragment of A and of B once for a step along K, before the loops that multiply "
        "them, and use it for every product that needs it.",
    )


def right_with(run: Measurement, choices: list[Mapping[str, int]]) -> Shortfall:
    for defines in choices:
        if not run.file.takes(defines):
            continue
        case = replace(run.case, defines={**run.case.defines, **defines})
        try:
            runner = Runner(run.file)
            trial = runner.once(case)
            trial = runner.unoptimised(trial) if trial.faults else trial
            if trial.passed:
                continue
            line, seen = None, "It would take too long on the simulator."
            if trial.faults:
                line, seen = trial.faults[0].line, trial.faults[0].message
        except CompileError as error:
            line, seen = error.diagnostics[0].line, error.diagnostics[0].message
        except LaunchError as error:
            line, seen = error.line, str(error)
        names = ", ".join(f"`{name}`" for name in defines)
        options = " ".join(nvcc_options(defines))
        return (
            _line_with_a_number_for(run.file, defines)
            or (None if line in run.file.given_lines else line),
            f"It is right with the file's own sizes, but not with `{options}`. {sentence(seen)}",
            f"Write {names} by name wherever a size is meant, each in its own place, and never the "
            "number that it stands for.",
        )
    return None


def _line_with_a_number_for(file: KernelFile, defines: Mapping[str, int]) -> int | None:
    macros = scan(file.text, {}).macros
    usual = {macros.get(name, "").strip() for name in defines}
    for number, line in enumerate(code_only(file.text).split("\n"), 1):
        if (
            number not in file.given_lines
            and "#" not in line
            and usual & set(re.findall(r"\w+", line))
        ):
            return number
    return None
