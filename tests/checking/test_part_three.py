"""The faults of lessons 13 and 14, made in the solutions, are named at their line."""

from dataclasses import replace

import pytest

from matmul_lab.checking import check
from matmul_lab.course import Course
from matmul_lab.course.material import packaged_root

pytestmark = pytest.mark.slow

COURSE = Course(packaged_root())
FULL, EMPTY = "wait(full[s], round % 2);", "wait(empty[s], (round - 1) % 2);"
RELEASE = "if (threadIdx.x % 32 == 0) arrive(empty[s]);"


def report(name, *edits, **fields):
    text = COURSE.reference(name).text
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert text.count(old) == 1
        text = text.replace(old, new)
    file = COURSE.answer(name, text)
    return check(replace(file, exercise=replace(file.exercise, limits=None, **fields)), gpu=False)


def assert_named(found, reason, code):
    first = found.findings[0]
    assert first.reason == reason, found.text()
    assert code in found.file.text.splitlines()[first.line - 1], found.text()


@pytest.mark.parametrize(
    ("old", "new", "reason", "code"),
    [
        (FULL, "", "stage-not-landed", "wgmma("),
        (EMPTY, ";", "stage-refilled", "copy_box("),
        (EMPTY, "wait(empty[s], round % 2);", "stage-refilled", "copy_box("),
        ("wait_for_products<0>", "wait_for_products<1>", "stage-refilled", "copy_box("),
        (FULL, "wait(full[s], 0);", "deadlock", "wait(full"),
        (FULL, "wait(full[s], step % 2);", "deadlock", "wait(full"),
        (RELEASE, "", "deadlock", "wait(empty"),
        ("A[y][k], 128", "A[y][k], 64", "swizzles-differ", "wgmma("),
        ("begin_products();", "", "wgmma-unfenced", "wgmma("),
    ],
)
def test_one_fault_in_the_ring_is_named_and_keeps_some_points(old, new, reason, code):
    found = report("matmul_hopper", old, new)
    assert_named(found, reason, code)
    assert 0 < found.points < 10


@pytest.mark.parametrize(
    ("expected", "said"),
    [("sizeof(stages[s].A)", "32,768 bytes more"), ("2 * sizeof(Stage)", "lacks 49,152")],
)
def test_a_wrong_byte_count_says_who_waits_for_what(expected, said):
    found = report("matmul_hopper", "full[s], sizeof(Stage)", f"full[s], {expected}")
    assert_named(found, "deadlock", "wait(full")
    message = found.findings[0].message
    assert "threads 0 to 255" in message and "full[0]" in message and said in message


def test_a_block_must_wait_for_its_last_stores():
    found = report("matmul_hopper", "wait_for_stores<0>();  // a block", "//")
    assert_named(found, "store-outlives-block", "store_box(")
    assert "`wait_for_stores<0>();` is gone" in found.findings[0].why


def test_sums_that_are_stored_before_the_last_wait_are_named():
    late_release = "if (k0 > 0 && threadIdx.x % 32 == 0) arrive(empty[(step - 1) % STAGES]);"
    edits = ("wait_for_products<0>", "wait_for_products<1>", RELEASE, late_release)
    assert_named(report("matmul_hopper", *edits), "sums-not-ready", "sum[")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("STAGES - 2>", "STAGES - 1>", "copy-in-flight"),
        ("__syncthreads();  // everybody has read", "//", "copy-of-another"),
        ("row / 2 % 4", "row % 4", "bank_conflicts"),
    ],
)
def test_a_fault_in_the_stages_is_named_at_the_load(old, new, reason):
    assert_named(report("matmul_mma", old, new), reason, "load_a(")


def said(found):
    return " ".join(found.text().split())


def test_a_slip_in_a_later_step_is_not_put_down_to_the_first():
    text = said(report("matmul_mma", "STAGES - 2>", "STAGES - 1>"))
    assert "2. The swizzle (from hint 4) 3. The pipeline (from hint 7) Steps are counted" in text


@pytest.mark.parametrize(
    ("old", "new", "opening"),
    [
        (
            RELEASE,
            "arrive(empty[s]);",
            "This barrier has ended 32 rounds, and waits account for none",
        ),
        (RELEASE, "", "Nothing has ever arrived"),
        (FULL, "wait(full[s], 0);", "Is the parity right?"),
    ],
)
def test_advice_on_a_deadlock_opens_with_what_the_barrier_shows(old, new, opening):
    why = report("matmul_hopper", old, new).findings[0].why
    assert why.startswith(f"On a GPU this never ends. {opening}")
    assert "several tiles" not in why


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("COLS == 32 ? row / 2 % 4 : row % 8", "row % 8", "wrote byte 560 of `stages`"),
        ("order) * 8]", "order)]", "from byte 2 of `stages`"),
    ],
)
def test_a_wrong_swizzle_is_placed_in_bytes_and_traced_to_its_function(old, new, place):
    found = report("matmul_mma", old, new)
    lines = enumerate(found.file.text.split("\n"), 1)
    line = next(number for number, code in lines if "unsigned order" in code)
    assert place in found.findings[0].message
    assert f"`piece`, so look first at your lines {line} to {line + 1}." in found.findings[0].why
    assert "fall back" not in said(found)
    assert {each.lesson for each in found.findings} == {"13"}


def test_a_count_that_starts_again_with_each_tile_is_asked_about():
    producer = "round = step / STAGES;\n        if"
    found = report("matmul_hopper", producer, "round = k0 / BK / STAGES;\n        if")
    assert "only where a block takes several tiles" in found.findings[0].why
    assert "of `memory`" in found.findings[0].message


@pytest.mark.parametrize(
    ("name", "old", "new", "pattern"),
    [
        ("matmul_hopper", ", sizeof(stages[s].B[0]))", ")", "64 columns. What changes"),
        ("matmul_hopper", "sizeof(stages[s].B[0])", "BK * BOX", "64 columns. What changes"),
        ("matmul_mma", " % 32, row = top", ", row = top", "64 rows and 64 columns. That is one"),
    ],
)
def test_an_output_that_is_right_in_one_corner_of_each_tile_is_described(name, old, new, pattern):
    why = report(name, old, new).findings[0].why
    assert why.startswith(f"Each 128 × 256 tile is right only in its first {pattern}")


@pytest.mark.parametrize(
    ("name", "old", "new", "advice"),
    [
        ("matmul_hopper", "A[y][k]", "A[0][k]", "row 64 was worked out as row 0"),
        ("matmul_hopper", "B[0][k][0]", "B[0][0][0]", "the first 16 rows of B's tile"),
        ("matmul_hopper", "B, k0, left + j * BOX", "B, left + j * BOX, k0", "row given before"),
        ("matmul_hopper", "j < BN / BOX", "j < 4", "With the file's own sizes, this shape came"),
        ("matmul_mma", "x + 8 * j + col", "x + 4 * j + col", "16 was worked out as column 8"),
        ("matmul_mma", "row, k + col", "row, col", "the first 16 columns of A's tile"),
    ],
)
def test_a_wrong_corner_is_told_from_what_came_out(name, old, new, advice):
    assert advice in report(name, old, new).findings[0].why


def test_a_wait_for_every_copy_is_told_in_stages():
    found = report("matmul_mma", "wait_for_copies<STAGES - 2>", "wait_for_copies<0>")
    assert found.findings[0].reason == "copies_in_flight"
    assert "stage" in found.findings[0].message and "hold 64 values of k" in found.findings[0].why
