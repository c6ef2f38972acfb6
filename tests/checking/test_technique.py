"""Each rule fails a kernel that is right but misses the point."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from matmul_lab.checking import check
from matmul_lab.checking.technique import ENFORCERS
from matmul_lab.course import Course, Exercise, KernelFile, Shape, Tuning
from matmul_lab.course.material import packaged_root
from matmul_lab.course.rules import RULES
from matmul_lab.running.cases import choose_cases, tile_of

COURSE = Course(packaged_root())
ONE_SHAPE = {"even": (Shape(32, 32, 96),), "ragged": ()}


def test_every_rule_of_the_catalogue_is_enforced():
    assert ENFORCERS.keys() == RULES.keys()


def test_the_manual_lists_each_rule_and_marks_the_polish():
    page = (Path(__file__).parents[2] / "docs" / "catalogue.md").read_text(encoding="utf-8")
    listed = {name: bool(mark) for name, mark in re.findall(r"(?m)^\| `(\w+) = .*?`( †)? \|", page)}
    assert listed == {name: rule.polish for name, rule in RULES.items()}


def test_other_sizes_that_could_not_be_run_have_not_passed():
    file = COURSE.reference("matmul_tiled_even")
    text = file.text.replace("M / TILE)", "M / TILE, TILE == 32 ? 1 : 60000)")
    report = check(replace(file, text=text), gpu=False)
    assert [finding.reason for finding in report.findings] == ["right_with"]


def test_tiles_that_are_declared_and_filled_but_not_reused_fail(plain):
    text = plain(
        "if (row >= M",
        "__shared__ volatile float tile[32][32]; tile[threadIdx.y][threadIdx.x] = 0;\n"
        "__syncthreads(); if (row >= M",
        "sum = 0.0f",
        "sum = tile[0][0]",
    )
    report = check(replace(COURSE.reference("matmul_tiled"), text=text), gpu=False)
    assert [finding.kind for finding in report.findings] == ["technique"]
    assert "no reuse" in report.findings[0].message
    assert report.parts == {"even": True, "ragged": True, "technique": False}


@pytest.mark.parametrize(
    ("technique", "edits", "seen"),
    [
        ({"shared_memory": True}, (), "0 bytes from shared memory"),
        ({"outputs_per_thread": 4}, (), "more than 1"),
        ({"wide_loads": True}, (), "Only 0%"),
        ({"tensor_cores": True}, (), "Tensor cores did 0"),
        (
            {"coalesced": True},
            ("+ threadIdx.y", "+ threadIdx.w", "threadIdx.x", "threadIdx.y", ".w", ".x"),
            "sectors",
        ),
        (
            {"one_store_per_element": True},
            ("float sum = 0.0f", "volatile float& sum = C[row * N + col]; sum = 0",
             "C[row * N + col] = sum;", ""),
            "written 97 times",
        ),
        (
            {"no_local_memory": True},
            ("0.0f;", "0; float kept[96]; for (int k = 0; k < K; ++k) kept[k] = A[row * K + k];",
             "A[row * K + k] *", "kept[k] *"),
            "local memory",
        ),
        (
            {"threads_share_work": True},
            ("float sum", "if (col == 0) for (; col < N; ++col) { float sum", "sum;\n", "sum; }"),
            "One thread wrote 32 elements",
        ),
    ],
)  # fmt: skip
def test_a_rule_reports_what_it_saw(plain, check_text, technique, edits, seen):
    (finding,) = check_text(plain(*edits), technique=technique, **ONE_SHAPE).findings
    assert (finding.kind, [finding.reason]) == ("technique", list(technique))
    assert seen in finding.message


def test_bank_conflicts_and_barriers_are_counted(check_text):
    tiled = COURSE.reference("matmul_tiled").text
    assert check_text(tiled, technique={"bank_conflicts": 1.1}, **ONE_SHAPE).passed
    (finding,) = check_text(tiled, technique={"barriers_per_step": 1}, **ONE_SHAPE).findings
    assert "2 barriers" in finding.message

    conflicting = tiled.replace("B[tile_row][tile_col]", "B[tile_col][tile_row]")
    conflicting = conflicting.replace("B[k][tile_col]", "B[tile_col][k]")
    (finding,) = check_text(conflicting, technique={"bank_conflicts": 1.1}, **ONE_SHAPE).findings
    assert "wavefronts" in finding.message


@pytest.mark.slow
def test_a_tile_copied_in_runs_fails_where_only_the_loads_must_coalesce():
    file = COURSE.reference("matmul_registers")
    only = replace(file.exercise, technique={"coalesced_loads": True}, steps=(), tunings=())
    file = replace(file, exercise=replace(only, ragged=(), limits=None))
    assert check(file, gpu=False).passed  # although its stores are scattered
    runs = "threadIdx.x * (ROWS * COLS / THREADS) + turn"
    text, count = re.subn(r"turn \* THREADS \+ threadIdx.x", runs, file.text)
    (finding,) = check(replace(file, text=text), gpu=False).findings
    assert count and finding.reason == "coalesced_loads"


def test_the_tile_is_read_off_the_launch():
    launch = "// launch: grid = (ceil_div(N, 128) * ceil_div(M, 48))\n"
    assert tile_of(KernelFile(Exercise("x"), launch, "x.cu", "yours"), {}) == (48, 128)


def test_a_tuning_is_tried_only_on_shapes_that_could_choose_it():
    tunings = (Tuning("N % 4 == 0 && N > 2000", {"WIDE": 1}), Tuning("1", {"WIDE": 0}))
    cases = choose_cases(KernelFile(Exercise("x", tunings=tunings), "", "x.cu", "yours"))
    assert {case.shape.N % 4 for case in cases if case.defines["WIDE"]} == {0}
    assert {case.shape.N % 4 for case in cases if not case.defines["WIDE"]} == {0, 1, 2, 3}


def test_two_buffers_without_fetching_early_fail():
    file = COURSE.starter("matmul_pipelined")
    one_barrier = (
        file.text.replace("Tiles tiles;", "Tiles both[2];")
        .replace("copy_tiles(tiles,", "Tiles& tiles = both[k0 / BK % 2]; copy_tiles(tiles,")
        .replace("__syncthreads();  // nobody refills", "//")
    )
    exercise = replace(file.exercise, ragged=(), tunings=())
    (finding,) = check(replace(file, exercise=exercise, text=one_barrier), gpu=False).findings
    assert "Only 0% of the arithmetic" in finding.message
