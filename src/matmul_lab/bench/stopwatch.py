"""Times work on the GPU with events, leaving out what it costs Python to launch it.

A call of cuBLAS takes Python longer than a small product takes the GPU. So the launches of a
sample are recorded once as a CUDA graph, which the GPU then replays with no help from Python.

A card that stays at its power limit lowers its clock, and whichever kernel comes next pays for
that. So the card rests after each sample.
"""

import ctypes
import gc
import random
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from matmul_lab.gpu_setup import call_driver

Work = Callable[[], object]

ROUNDS = 15
SAMPLE_MS = 3.0  # short work is repeated to fill this
MAX_REPEATS = 200
TRIES = 3  # to learn how many repeats that takes
SLOW_MS = 30.0  # longer work is steady enough for fewer samples, and Python's cost is lost in it
SLOW_ROUNDS = 3
REST = 1.5  # times as long as the sample; on an H200, 0.5 is just enough
MAX_REST_SECONDS = 0.1
RELAXED_CAPTURE = 2  # from cuda.h


class Reading(NamedTuple):
    milliseconds: float
    spread: float


def elapsed(work: Work, repeats: int = 1, stream: Any = None) -> float:
    """Milliseconds for each repeat. Any time that the GPU waits for Python is included."""
    import pycuda.driver as cuda

    start, end = cuda.Event(), cuda.Event()
    start.record(stream)
    for _ in range(repeats):
        work()
    end.record(stream)
    end.synchronize()
    return float(start.time_till(end)) / repeats


class Recording:
    """So many repeats of some work, all of which it must queue on this stream."""

    def __init__(self, work: Work, repeats: int, stream: Any) -> None:
        self._repeats, self._stream = repeats, stream
        self._handle, self._replay = ctypes.c_void_p(stream.handle), ctypes.c_void_p()
        graph = ctypes.c_void_p()
        call_driver("cuStreamBeginCapture_v2", self._handle, RELAXED_CAPTURE)
        try:
            for _ in range(repeats):
                work()
        finally:
            call_driver("cuStreamEndCapture", self._handle, ctypes.byref(graph))
        no_flags = ctypes.c_ulonglong(0)
        call_driver("cuGraphInstantiateWithFlags", ctypes.byref(self._replay), graph, no_flags)
        call_driver("cuGraphDestroy", graph)

    def sample(self) -> float:
        """Milliseconds for each repeat, of the GPU's time alone."""
        self._play()  # the GPU is busy with this while the timed replay is queued
        return elapsed(self._play, stream=self._stream) / self._repeats

    def close(self) -> None:
        call_driver("cuGraphExecDestroy", self._replay)

    def _play(self) -> None:
        call_driver("cuGraphLaunch", self._replay, self._handle)


def race(works: Sequence[Work], stream: Any, after_round: Work = lambda: None) -> list[Reading]:
    """The works take turns, in a new order each round.

    So a drifting clock affects them alike, and none always inherits the same rival's cache.
    Each should have run once already, since a first launch also loads the kernel.
    """
    firsts, order = [_then_rest(partial(elapsed, work)) for work in works], random.Random(0)
    samples = [[first] if first >= SLOW_MS else [] for first in firsts]
    gc.collect()  # freeing GPU memory in the middle of a recording would spoil it
    with ExitStack() as stack:
        recordings = {
            index: stack.enter_context(closing(Recording(work, _repeats(work, stream), stream)))
            for index, (work, first) in enumerate(zip(works, firsts, strict=True))
            if first < SLOW_MS
        }
        for _ in range(ROUNDS):
            for index in order.sample(range(len(works)), len(works)):
                if index in recordings:
                    samples[index].append(_then_rest(recordings[index].sample))
                elif len(samples[index]) < SLOW_ROUNDS:
                    samples[index].append(_then_rest(partial(elapsed, works[index])))
            after_round()
    return [reading_of(taken) for taken in samples]


def _then_rest(sample: Callable[[], float]) -> float:
    began = time.perf_counter()
    milliseconds = sample()
    time.sleep(min(REST * (time.perf_counter() - began), MAX_REST_SECONDS))
    return milliseconds


def _repeats(work: Work, stream: Any) -> int:
    """Goes by the GPU's time. With Python's in it, brief work would fill too little of a sample."""
    with closing(Recording(work, 1, stream)) as once:
        milliseconds = min(_then_rest(once.sample) for _ in range(TRIES))
    return ceil(SAMPLE_MS / max(milliseconds, SAMPLE_MS / MAX_REPEATS))


def reading_of(samples: Sequence[float]) -> Reading:
    low, median, high = np.percentile(samples, (25, 50, 75)).tolist()
    return Reading(median, (high - low) / median)
