"""The pictures of lessons 13 and 14, from right kernels and from wrong ones."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from test_pictures import AMBER, BLUE, ROOT, assert_painted, kernel, run, where

from matmul_lab import figures
from matmul_lab.course import Course
from matmul_lab.errors import LabError
from matmul_lab.figures import style
from matmul_lab.profiling import record
from matmul_lab.profiling.lane_holdings import first_product
from matmul_lab.profiling.tile_reads import worst_read

WARP = range(32)
NO_SWIZZLE = ("(col / 8 ^ order) * 8", "col")


@cache
def small(name, shape, **defines):
    problem = kernel("gram_wmma" if name.startswith("gram") else "row_sums")
    text = (Path(__file__).parent / f"kernels/{name}.cu").read_text()
    return record(replace(problem, text=text, name=f"{name}.cu"), shape, defines)


@cache
def edited(name, shape, *change, **defines):
    file = kernel(name)
    assert not change or change[0] in file.text
    return record(
        replace(file, text=file.text.replace(*change)) if change else file, shape, defines
    )


def test_fragments_loaded_by_hand_lie_as_the_manual_says():
    picture = figures.fragments(small("gram_by_hand", (16, 32)))
    assert_painted(picture, "A", BLUE, np.ix_([1, 9], [2, 3, 10, 11]))
    assert_painted(picture, "B", AMBER, np.ix_([2, 3, 10, 11], [1]))
    assert_painted(picture, "Sums", style.OUTPUT, np.ix_([1, 9], [2, 3]))
    assert "B: A[1][2], A[1][3], A[1][10], A[1][11];" in picture.alt
    assert "Of the" not in picture.alt


def test_swapped_registers_and_a_wrong_store_are_shown_as_wrong():
    picture = figures.fragments(small("gram_by_hand", (16, 32), BUG=1))
    assert_painted(picture, "A", style.FAULT, np.s_[:8, 8:], np.s_[8:, :8])
    assert_painted(picture, "Sums", style.FAULT)
    picture = figures.fragments(small("gram_by_hand", (16, 32), BUG=2))
    assert_painted(picture, "Sums", style.FAULT, np.s_[:, 1:7])
    assert "Sums: C[1][1], C[1][5], C[9][1], C[9][5]" in picture.alt


def test_every_value_is_traced_through_copies_and_ldmatrix():
    product = first_product(edited("matmul_mma", (128, 256, 64)), 0, range(160, 192))
    parts = product.a, product.b, product.sums
    assert [each.corner for each in parts] == [(64, 0), (0, 64), (64, 64)]
    assert [len(each.found) for each in parts] == [256, 128, 128]
    assert not any(each.misplaced for each in parts)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(16, 16, 16), (40, 24, 72), (19, 13, 35), (131, 264, 40)])
def test_equal_halves_never_make_a_right_kernel_look_wrong(shape):
    product = first_product(edited("matmul_mma", shape), 0, WARP)
    assert not (product.a.misplaced or product.b.misplaced or product.sums.misplaced)
    assert len(product.a.found) == 256


@pytest.mark.slow
def test_fragments_that_do_not_belong_together_are_named():
    trace = edited("matmul_mma", (32, 32, 32), "piece(k + row,", "piece(16 - k + row,")
    assert "A starts at column 0 and B at row 16" in figures.fragments(trace).alt


@pytest.mark.slow
def test_a_right_product_in_a_wrong_run_sends_the_reader_on():
    trace = edited("matmul_mma", (32, 32, 32), "x + 8 * j + col", "x + 4 * j + col")
    assert "Nothing is out of place here" in figures.fragments(trace).alt
    assert "Nothing is out" not in figures.fragments(edited("matmul_mma", (16, 16, 16))).alt


def test_a_swizzle_spreads_one_read_over_the_banks():
    plain, swizzled = (small("gram_tile", (16, 64), ORDERS=n) for n in (1, 8))
    picture = figures.swizzle(plain, swizzled)
    assert_painted(picture, "tile 0", BLUE, np.s_[:, 0])
    assert_painted(picture, "banks 0", style.FAULT, np.s_[1:, 0])
    assert_painted(picture, "tile 1", BLUE, np.eye(8, dtype=bool))
    assert where(picture, "banks 1", BLUE).tolist() == [[True] * 8]
    assert "ORDERS = 1, line 22: 8 wavefronts" in picture.alt


def test_the_examples_of_lesson_13_are_drawn_with_nothing_out_of_place():
    plain, swizzled = (run("gram_swizzled", (16, 64), SWIZZLE=n) for n in (0, 1))
    for trace in run("gram_mma", (16, 16)), plain, swizzled:
        product = first_product(trace, 0, WARP)
        parts = product.a, product.b, product.sums
        assert [(len(each.found), len(each.misplaced)) for each in parts] == [
            (256, 0),
            (128, 0),
            (128, 0),
        ]
    assert [worst_read(each, "A", 0, WARP).wavefronts for each in (plain, swizzled)] == [128, 16]


def test_padding_moves_each_row_along_the_banks():
    picture = figures.swizzle(small("gram_tile", (16, 64), ORDERS=1, PAD=8))
    assert_painted(picture, "tile 0", BLUE, np.eye(8, dtype=bool))


@pytest.mark.parametrize(("matrix", "row_bytes", "conflicts"), [("A", 64, 4), ("B", 512, 8)])
def test_the_rows_of_a_dynamic_tile_are_found_from_what_it_holds(matrix, row_bytes, conflicts):
    read = worst_read(edited("matmul_mma", (128, 256, 64)), matrix, 0, WARP)
    assert (read.row_bytes, read.reads, read.wavefronts) == (row_bytes, 64, 64)
    order = [piece.column // 8 for piece in read.strips[3].pieces.values()]
    assert order == ([1, 0, 3, 2] if matrix == "A" else [3, 2, 1, 0, 7, 6, 5, 4])
    plain = worst_read(edited("matmul_mma", (128, 256, 64), *NO_SWIZZLE), matrix, 0, WARP)
    assert plain.wavefronts == 64 * conflicts


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: figures.fragments(run("gram_wmma", (16, 48))), "WMMA does not say"),
        (lambda: figures.fragments(run("matmul_one_box", (64, 64, 64))), "A wgmma takes"),
        (lambda: figures.swizzle(run("matmul_one_box", (64, 64, 64))), "swizzle by themselves"),
        (lambda: figures.reads(run("matmul_one_box", (64, 64, 64))), "to the copy engine"),
        (lambda: figures.phases(run("matmul_one_box", (64, 64, 64))), "to the copy engine"),
        (lambda: figures.fragments(run("host_loop", (3, 4, 5))), "are float32"),
        (lambda: figures.fragments(small("gram_by_hand", (16, 32)), lane=32), "no lane 32"),
        (lambda: figures.swizzle(small("gram_by_hand", (16, 32))), "runs no ldmatrix"),
        (lambda: figures.swizzle(small("gram_by_hand", (16, 32)), matrix="B"), "no input 'B'"),
        (lambda: figures.swizzle(small("gram_by_hand", (16, 32)), "A"), "this is a str"),
    ],
)
def test_nothing_to_draw_is_explained(draw, message):
    with pytest.raises(LabError, match=message):
        draw()


@pytest.mark.slow
def test_the_starter_is_told_what_to_write_first():
    trace = record(Course(ROOT).starter("matmul_mma"), (16, 16, 32))
    with pytest.raises(LabError, match=r"Call mma\(\) first"):
        figures.fragments(trace)
    with pytest.raises(LabError, match=r"Call load_a\(\)"):
        figures.swizzle(trace)
