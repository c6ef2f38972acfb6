"""The picture of a ring of stages, and the order of events that it is drawn from."""

import io
import tomllib
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image, ImageColor
from test_pictures import ROOT, run
from test_tensor_pictures import edited

from matmul_lab import figures
from matmul_lab.course import Course
from matmul_lab.errors import LabError
from matmul_lab.figures import ring, style
from matmul_lab.figures.picture import SHARPNESS
from matmul_lab.profiling import record
from matmul_lab.profiling.timeline import timeline

SIX_BOXES = (32, 192)
TWO_WARPGROUPS = {"BM": 128, "BN": 256, "SPEED": 100}


def starter_with(*parts):
    """Part 0 of the lesson's first step is the producer, and part 1 the consumers."""
    steps = tomllib.loads((ROOT / "tools/variants.toml").read_text())["step"]
    file = Course(ROOT).starter("matmul_hopper")
    for part in parts:
        file = replace(file, text=file.text.replace(*steps["matmul_hopper"][0]["edits"][part]))
    return record(file, (128, 256, 192), TWO_WARPGROUPS)


def bars_of(picture, colour):
    """How many patches of this colour the PNG has, of those larger than a key of the legend."""
    pixels = np.array(Image.open(io.BytesIO(picture.png)).convert("RGB"), int)
    painted = np.abs(pixels - ImageColor.getrgb(colour)).max(axis=-1) <= 4
    left, areas = set(map(tuple, np.argwhere(painted).tolist())), []
    while left:
        patch = [left.pop()]
        for y, x in patch:
            touching = left & {(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)}
            left -= touching
            patch += touching
        areas.append(len(patch))
    return sum(area > (14 * SHARPNESS) ** 2 for area in areas)


def test_with_one_stage_copy_and_use_take_turns():
    line = timeline(run("row_sums_fed", SIX_BOXES, RING=1), 0)
    assert [step.stage for step in line.steps] == [0] * 6
    assert all(step.asked == before.uses[0].end for before, step in pairwise(line.steps))
    assert all(step.uses[0].start == step.landed for step in line.steps)


def test_with_three_stages_the_consumer_waits_only_for_the_first():
    line = timeline(run("row_sums_fed", SIX_BOXES, RING=3), 0)
    consumer, producer = line.actors
    assert [step.stage for step in line.steps] == [0, 1, 2] * 2
    assert [bar.barrier for bar in consumer.did("wait")] == ["full[0]"]
    assert [bar.barrier for bar in producer.did("wait")] == ["empty[0]", "empty[1]", "empty[2]"]
    assert consumer.frees == [bar.end for bar in consumer.did("use")]
    assert [step.asked for step in line.steps[3:]] == consumer.frees[:3]


def test_two_runs_are_compared_and_no_time_is_claimed():
    alt = figures.pipeline(*(run("row_sums_fed", SIX_BOXES, RING=n) for n in (1, 3))).alt
    assert "RING = 1: 6 copies go through 1 stage. Copy and use take turns" in alt
    assert "RING = 3: 6 copies go through 3 stages. Copy and use overlap: 5 of" in alt
    assert "not measured time" in alt


@pytest.mark.parametrize("stages", [1, 3])
def test_every_copy_and_every_use_is_painted(stages):
    picture = figures.pipeline(run("row_sums_fed", SIX_BOXES, RING=stages))
    bars = [bars_of(picture, look.fill) for look in (ring.COPY, ring.USE, ring.STUCK)]
    assert bars == [6, 12, 0]  # a use is in its stage's row and in its consumer's


def test_a_block_that_another_one_cut_short_is_not_passed_off_as_finished():
    alt = figures.pipeline(run("row_sums_stuck", (64, 192)), block=1).alt
    assert "this block may not have finished" in alt


def test_of_a_long_run_only_the_start_is_drawn():
    alt = figures.pipeline(run("row_sums_fed", (32, 1024), RING=3)).alt
    assert "32 copies go" in alt and "Only the start of the run is drawn" in alt


@pytest.mark.slow
def test_a_use_that_did_not_wait_is_painted_as_a_fault():
    trace = edited(
        "matmul_hopper", (128, 256, 128), "wait(full[s], round % 2);", "", **TWO_WARPGROUPS
    )
    picture = figures.pipeline(trace)
    assert bars_of(picture, style.FAULT) >= 4  # two uses by each of two warpgroups
    assert bars_of(picture, ring.USE.fill) == 0


@pytest.mark.slow
def test_a_stage_freed_before_its_products_are_done_is_refilled_too_early():
    trace = edited(
        "matmul_hopper", (128, 256, 384), "wait_for_products<0>();", "", **TWO_WARPGROUPS
    )
    line = timeline(trace, 0)
    assert line.actors[0].frees[0] < line.steps[0].end
    assert bars_of(figures.pipeline(trace), style.FAULT) == 2  # copies 4 and 5


@pytest.mark.slow
def test_a_wrong_byte_count_is_given():
    trace = edited("matmul_hopper", (128, 256, 64), "sizeof(Stage));", "sizeof(Stage) + 16);")
    wait = trace.faults[0].waits[0]
    assert wait.bytes_expected - wait.bytes_landed == 16
    said = f"{wait.bytes_landed:,} bytes came, {wait.bytes_expected:,} expected"
    assert f"at full[0] ({said})" in figures.pipeline(trace).alt


def test_a_deadlock_says_who_waits_for_what():
    picture = figures.pipeline(run("row_sums_stuck", SIX_BOXES))
    assert bars_of(picture, style.FAULT) == 2
    alt = picture.alt
    assert "Thread 32 waits for ever at empty[0] (round 0 has 1 of 32 arrivals)" in alt
    assert "Warp 0 waits for ever at full[0] (round 1 has 0 of 1 arrival)" in alt


def test_the_boxes_of_one_round_are_one_copy_that_both_warpgroups_use():
    line = timeline(run("matmul_hopper", (128, 256, 384), **TWO_WARPGROUPS), 0)
    assert [(step.stage, len(step.uses)) for step in line.steps] == [(n % 4, 2) for n in range(6)]
    names = [(actor.noun, actor.number) for actor in line.actors]
    assert names == [("warpgroup", 0), ("warpgroup", 1), ("thread", 256)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ((0, 1), "3 copies go through 1 stage. Copy and use take turns"),
        ((0,), "Thread 256 waits for ever at empty[0] (round 0 has 0 of 8 arrivals)"),
        ((1,), "No copy starts. Warps 0–7 wait for ever at full[0]"),
    ],
)
def test_a_half_written_kernel_is_drawn(parts, said):
    assert said in figures.pipeline(starter_with(*parts)).alt


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: figures.pipeline(run("host_loop", (3, 4, 5))), "There is no mbarrier"),
        (lambda: figures.pipeline(run("row_sums_stuck", SIX_BOXES), block=1), "no block 1"),
        (lambda: figures.pipeline("row_sums_fed"), "this is a str"),
        pytest.param(
            lambda: figures.pipeline(starter_with()), "Call copy_box", marks=pytest.mark.slow
        ),
    ],
)
def test_nothing_to_draw_is_explained(draw, message):
    with pytest.raises(LabError, match=message):
        draw()
