"""The stopwatch, on a made-up card that keeps Python's time and the GPU's apart."""

import itertools
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from matmul_lab.bench import stopwatch

STREAM = SimpleNamespace(handle=0x7F12_3456_7890)


class Card:
    """Times are in milliseconds. What is queued starts once it is launched and the GPU is free."""

    def __init__(self):
        self.python = self.gpu = 0.0
        self.launches, self.graphs, self.capturing, self.alive = 0, [None], None, set()

    def launch(self, cost, duration):
        self.python += cost
        if self.capturing is not None:
            self.capturing.append(duration)
        else:
            self.gpu = max(self.gpu, self.python) + duration

    def sleep(self, seconds):
        self.python += 1000 * seconds

    def work(self, cost, duration, launches=1):
        def work():
            self.launches += 1
            for _ in range(launches):
                self.launch(cost / launches, duration / launches)

        return work

    def driver(self, name, first, *rest):
        if name == "cuStreamBeginCapture_v2":
            assert first.value == STREAM.handle
            self.capturing = []
        elif name == "cuStreamEndCapture":
            self.graphs.append(sum(self.capturing))
            rest[0]._obj.value, self.capturing = len(self.graphs) - 1, None
        elif name == "cuGraphInstantiateWithFlags":
            first._obj.value = rest[0].value
            self.alive.add(rest[0].value)
        elif name == "cuGraphLaunch":
            assert first.value in self.alive
            self.launch(0.02, self.graphs[first.value])
        elif name == "cuGraphExecDestroy":
            self.alive.remove(first.value)

    def event(self):
        def record(stream):
            self.launch(0.002, 0)
            event.at = self.gpu

        event = SimpleNamespace(
            record=record,
            synchronize=lambda: setattr(self, "python", max(self.python, event.at)),
            time_till=lambda end: end.at - event.at,
        )
        return event


class PowerLimitedCard(Card):
    """Like an H200 on tensor cores: once busy for most of 30 ms, it runs a fifth slower."""

    def __init__(self):
        super().__init__()
        self.busy = []

    def launch(self, cost, duration):
        if self.capturing is None:
            start = max(self.gpu, self.python + cost)
            lately = sum(max(0, end - max(began, start - 30)) for began, end in self.busy)
            duration *= 1.2 if lately > 0.7 * 30 else 1
            self.busy.append((start, start + duration))
        super().launch(cost, duration)


@pytest.fixture
def card(monkeypatch, request):
    card = getattr(request, "param", Card)()
    driver = SimpleNamespace(Event=card.event)
    monkeypatch.setitem(sys.modules, "pycuda", SimpleNamespace(driver=driver))
    monkeypatch.setitem(sys.modules, "pycuda.driver", driver)
    monkeypatch.setattr(stopwatch, "call_driver", card.driver)
    clock = SimpleNamespace(perf_counter=lambda: card.python / 1000, sleep=card.sleep)
    monkeypatch.setattr(stopwatch, "time", clock)
    monkeypatch.setattr(stopwatch.gc, "collect", lambda: None)  # slow, among so many tests
    return card


@pytest.mark.parametrize("cost", [0.001, 0.02, 0.1, 0.8])
def test_the_cost_of_launching_counts_against_neither_side(card, cost):
    works = [card.work(0.005, 0.018), card.work(cost, 0.008, launches=4), card.work(cost, 2.7)]
    times = [reading.milliseconds for reading in stopwatch.race(works, STREAM)]
    assert times == pytest.approx([0.018, 0.008, 2.7])
    assert not card.alive


def test_a_slow_launch_does_not_shorten_the_samples(card):
    (reading,) = stopwatch.race([card.work(1.5, 0.0035)], STREAM)
    assert reading.milliseconds == pytest.approx(0.0035)
    assert card.graphs[-1] > 0.4  # far longer than Python takes to queue the next replay


def test_without_the_graph_it_would(card):
    assert stopwatch.elapsed(card.work(0.02, 0.008), 50) == pytest.approx(0.02, rel=0.02)


@pytest.mark.parametrize("card", [PowerLimitedCard], indirect=True)
@pytest.mark.parametrize(("rest", "slowing"), [(stopwatch.REST, 1), (0, 1.2)])
def test_resting_keeps_the_card_at_its_full_clock(card, monkeypatch, rest, slowing):
    monkeypatch.setattr(stopwatch, "REST", rest)
    durations = [0.38, 0.28, 0.18, 2.7]
    readings = stopwatch.race([card.work(0.01, each) for each in durations], STREAM)
    assert [each.milliseconds / slowing for each in readings] == pytest.approx(durations)


def test_work_that_fails_ends_the_recording(card):
    def refuse():
        if card.capturing is not None:
            raise ValueError

    with pytest.raises(ValueError):
        stopwatch.race([card.work(0.01, 1), refuse], STREAM)
    assert card.capturing is None
    assert not card.alive


def test_slow_work_is_launched_three_times(card):
    (reading,) = stopwatch.race([card.work(5, 900)], STREAM)
    assert reading.milliseconds == pytest.approx(900, rel=0.01)
    assert card.launches == 3
    assert card.python < 3 * 1100  # its rests are short


def test_race_takes_turns_in_changing_order_and_ignores_the_warm_up_and_outliers(card, monkeypatch):
    clocks = {
        "quick": itertools.chain([2.0, 90.0, 2.0, 2.0, 90.0], itertools.cycle([1.0, 1.0, 1.5])),
        "rival": itertools.repeat(5.0),
        "slow": iter([500.0, 400.0, 600.0]),
    }
    rounds = [[]]

    def sample(work, repeats=1):
        rounds[-1].append((work(), repeats))
        return next(clocks[work()])

    def recording(work, repeats, stream):
        return SimpleNamespace(sample=lambda: sample(work, repeats), close=lambda: None)

    monkeypatch.setattr(stopwatch, "elapsed", sample)
    monkeypatch.setattr(stopwatch, "Recording", recording)
    readings = stopwatch.race([lambda n=n: n for n in clocks], STREAM, lambda: rounds.append([]))
    assert readings == [(1.0, 0.5), (5.0, 0.0), (500.0, 0.2)]
    quick, rival = ("quick", 2), ("rival", 1)
    assert set(map(tuple, rounds[2:-1])) == {(quick, rival), (rival, quick)}


ON_THE_SIMULATOR = """
import ctypes, types
from cuda import pathfinder
from matmul_lab import backend
backend.activate()
import pycuda.autoinit, pycuda.driver as cuda
import cublas_stand_in
from matmul_lab.bench import cublas
from matmul_lab.course import Problem, Shape
from matmul_lab.running import Data, gpu

library = cublas_stand_in.Library()
pathfinder.load_nvidia_dynamic_lib = lambda name: types.SimpleNamespace(abs_path=name)
ctypes.CDLL = lambda path: library
stream = cuda.Stream()
mark, shape = cublas.Cublas(stream), Shape(5, 9, 7)
assert library.stream == stream.handle
assert (mark.version, library.workspace, library.math_mode) == ("13.1", 32 * 2**20, 0)
for dtype in ("float32", "float16"):
    arrays = gpu.Arrays(Data(Problem(dtype=dtype), shape))
    wrong = arrays.wrong_after(lambda: mark.multiply(*arrays.addresses.values(), shape, dtype))
    assert not wrong.any()
"""


def test_cublas_is_called_as_its_header_says():
    pytest.importorskip("cuda.pathfinder")
    done = subprocess.run(
        [sys.executable, "-c", ON_THE_SIMULATOR],
        cwd=Path(__file__).parent,
        env=os.environ | {"MATMUL_LAB_BACKEND": "simulator"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
