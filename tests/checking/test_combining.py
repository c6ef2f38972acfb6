"""Lesson 12's exercises: each step's report names the next, and no short cut passes."""

from dataclasses import replace

import pytest

from matmul_lab.checking.steps import follow_steps
from matmul_lab.checking.technique import Judge
from matmul_lab.checking.trial import Runner
from matmul_lab.course import Course
from matmul_lab.course.material import packaged_root
from matmul_lab.estimating import estimate
from matmul_lab.running import Case

COURSE = Course(packaged_root())
TREE = "if (me < half) partial[me] += partial[me + half];"
FINISH = "warp_sum(partial[me])"
NO_TREE, WHOLE_TREE = ("half >= WARP", "false"), ("half >= WARP", "half >= 1")
ALONE = "0; if (me == 0) for (int i = 0; i < THREADS; ++i) total += partial[i]"
SPREAD = "if (me % (2 * GAP) == 0) partial[me] += partial[me + GAP];"
RULE = "max(1, min(SPLITS_WITH_ROOM, SPLITS_WITH_WORK))"
ALWAYS_ADD = ("gridDim.z == 1", "false")


def verdict(name, edits):
    """The steps done, and what the next lacks, after edits that must leave the solution right."""
    file = COURSE.reference(name)
    for old, new in edits:
        assert old in file.text
        file = replace(file, text=file.text.replace(old, new))
    trial = Runner(file).once(Case(file.exercise.even[0], part="even"))
    assert trial.passed
    judge = Judge(file, [trial])
    shortfalls = judge.shortfalls(file.exercise.technique)
    if not shortfalls:
        return len(file.exercise.steps), ""
    done, (lacking,) = follow_steps(judge, {}, shortfalls)
    return done, lacking.message


@pytest.mark.parametrize(
    ("edits", "steps", "seen"),
    [
        ([("partial[me] = mine;", "partial[me] = 0; atomicAdd(C, mine);")], 0, "129 atomic"),
        ([NO_TREE, ("me < WARP", "true"), ("me == 0", "me % WARP == 0")], 0, "4 atomic"),
        ([NO_TREE, (FINISH, ALONE)], 1, "One thread made 132 additions"),
        ([("THREADS = 128", "THREADS = 32")], 1, "only 32 threads"),
        (
            [WHOLE_TREE, (TREE, SPREAD), ("GAP", "(THREADS / 2 / half)"), (FINISH, "partial[0]")],
            1,
            "warp instructions",
        ),
        ([WHOLE_TREE, (FINISH, "partial[0]")], 2, "no shuffle"),
        ([WHOLE_TREE, (FINISH, "warp_sum(me ? 0 : partial[0])")], 2, "shared memory 8 times"),
    ],
)
def test_a_dot_product_that_misses_a_step(edits, steps, seen):
    done, message = verdict("dot", edits)
    assert done == steps
    assert seen in message


@pytest.mark.parametrize(
    "edits",
    [
        [("THREADS = 128", "THREADS = 512")],
        [("TERMS = 4", "TERMS = 16")],
        [("__shfl_down_sync", "__shfl_xor_sync")],
        [  # shuffles at both levels, and one barrier
            NO_TREE,
            (
                "partial[me] = mine;",
                "mine = warp_sum(mine); if (!(me % 32)) partial[me / 32] = mine;",
            ),
            (FINISH, "warp_sum(me < THREADS / WARP ? partial[me] : 0.0f)"),
        ],
    ],
)
def test_other_good_reductions_pass(edits):
    assert verdict("dot", edits) == (3, "")


@pytest.mark.parametrize(
    ("edits", "steps", "seen"),
    [
        ([(RULE, "1")], 0, "512 of the 512"),
        ([("= (phases + gridDim.z - 1) / gridDim.z", "= phases")], 0, "512 of the 512"),
        ([(RULE, "4"), ALWAYS_ADD], 1, "only 4 blocks"),
        ([(RULE, "max(1, SPLITS_WITH_WORK)")], 1, "split 64 ways"),
        ([(RULE, "max(1, SPLITS_WITH_ROOM)")], 1, "split 264 ways"),
        ([("(2 * SMS / TILES)", "ceil_div(2 * SMS, TILES)")], 1, "132 SMs, which is 264"),
        ([ALWAYS_ADD], 2, "not zeroed"),
        ([("*element = sum", "*element += sum")], 2, "not zeroed"),
        ([("SMS 132", "SMS 28")], 3, ""),
    ],
)
@pytest.mark.slow
def test_split_k_a_step_at_a_time(edits, steps, seen):
    done, message = verdict("matmul_split", edits)
    assert done == steps
    assert seen in message


@pytest.mark.slow
def test_the_estimate_moves_at_each_step_of_split_k():
    added = COURSE.reference("matmul_split").text.replace(*ALWAYS_ADD)
    texts = (added.replace(RULE, "4"), added, COURSE.reference("matmul_split").text)
    files = [COURSE.starter("matmul_split"), *(COURSE.answer("matmul_split", t) for t in texts)]
    thin, flat = (
        [estimate(file, shape).milliseconds for file in files]
        for shape in ((256, 256, 16384), (4096, 4096, 128))
    )
    assert thin[0] > 2 * thin[1] > 4 * thin[2]
    assert flat[1] > 1.05 * flat[2] > 1.1 * flat[3]
