"""Check `matmul-lab bench` against a stopwatch that shares nothing with it but the kernels.

    python tools/confirm_stopwatch.py

Needs an H100 or H200, pycuda, nvidia-ml-py and PyTorch 2.8 or later. Here PyTorch makes the random
numbers, calls cuBLAS, records both sides as CUDA graphs, and times them. Exits with 1 if the two
ratios to cuBLAS differ by more than is allowed.

Both stopwatches let the card rest. A last table shows each side after it has run without a rest.
"""

import gc
import sys
import time
from pathlib import Path

import numpy as np
import pycuda.autoprimaryctx  # noqa: F401  (the context that PyTorch uses too)
import pycuda.driver as cuda
import torch

from matmul_lab.bench.entries import Entry
from matmul_lab.bench.measuring import Session
from matmul_lab.course import Course, Shape
from matmul_lab.running.gpu import Kernels
from matmul_lab.running.tensor_maps import MappedMatrices

KERNELS = ("matmul_tuned", "matmul_wmma", "matmul_mma", "matmul_hopper")
ALLOWED = {4096: 0.02, 1024: 0.10, 512: 0.15}
REPEATS = {4096: 4, 1024: 50, 512: 100}
ROUNDS = 9
REST_SECONDS, SUSTAINED_SECONDS = 0.05, 1.5
NON_BLOCKING = 1  # a stream that does not wait for the default one
MOST_ERROR = 1e-4  # of the result's norm; TF32 would give about 3e-4


def captured(work, stream, repeats):
    ours = torch.cuda.ExternalStream(stream.handle)
    torch.cuda.synchronize()
    with torch.cuda.stream(ours):
        work()  # loading a kernel and making a workspace must not happen in the capture
    torch.cuda.synchronize()
    gc.collect()  # nor must freeing memory
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=ours, capture_error_mode="relaxed"):
        for _ in range(repeats):
            work()
    return graph


def replay_milliseconds(graph):
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    time.sleep(REST_SECONDS)
    graph.replay()  # the GPU is busy with this while the timed replay is queued
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return start.elapsed_time(end)


def sustained(graph, repeats, rested_ms):
    """Milliseconds for a launch over the second half of a long run, and the clock then, in MHz."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    replays = round(1000 * SUSTAINED_SECONDS / 2 / (repeats * rested_ms))
    for event in (start, end):
        for _ in range(replays):
            graph.replay()
        event.record()
    start.synchronize()
    clock = torch.cuda.clock_rate()
    end.synchronize()
    return start.elapsed_time(end) / (replays * repeats), clock


def from_graphs(entry, kernel, shape, stream):
    """For the kernel and for cuBLAS: milliseconds, what `sustained` gives, and the worse error."""
    dtype, repeats = getattr(torch, entry.dtype), REPEATS[shape.M]
    a = torch.randn(shape.M, shape.K, device="cuda", dtype=dtype)
    b = torch.randn(shape.K, shape.N, device="cuda", dtype=dtype)
    c = torch.empty(shape.M, shape.N, device="cuda", dtype=torch.float32)
    launch = entry.file.launch(shape, entry.defines(shape))
    addresses = {"A": a.data_ptr(), "B": b.data_ptr(), "C": c.data_ptr()}
    mapped = MappedMatrices(launch, entry.problem, shape, addresses)
    arguments = (*(addresses | mapped.addresses).values(), shape.M, shape.N, shape.K)
    kernel.set_attribute(cuda.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, launch.shared_bytes)
    kernel.prepare("PPPiii")

    def ours():
        kernel.prepared_async_call(
            launch.grid, launch.block, stream, *arguments, shared_size=launch.shared_bytes
        )

    def theirs():
        if entry.dtype == "float32":
            return torch.mm(a, b)
        return torch.mm(a, b, out_dtype=torch.float32)

    graphs = [captured(work, stream, repeats) for work in (ours, theirs)]
    c.fill_(float("nan"))  # so that only a replay can make it right
    rounds = [[replay_milliseconds(graph) / repeats for graph in graphs] for _ in range(ROUNDS)]
    exact = torch.mm(a.double(), b.double())
    errors = [((each.double() - exact).norm() / exact.norm()).item() for each in (c, theirs())]
    rested = np.median(rounds, axis=0)
    is_heavy = max(ALLOWED) == shape.M
    long_runs = [sustained(graphs[n], repeats, rested[n]) for n in (0, 1) if is_heavy]
    return rested, long_runs, np.max(errors)


def main():
    torch.set_float32_matmul_precision("highest")  # TF32 off
    course = Course(Path(__file__).resolve().parents[1])
    entries = [Entry(name, course.reference(name)) for name in KERNELS]
    session, kernels, stream = Session(), Kernels(), cuda.Stream(NON_BLOCKING)
    if session.cublas is None:
        sys.exit(session.notes[0])
    print(f"{session.gpu}, {session.software}, PyTorch {torch.__version__}")
    print(f"{'':23}{'× cuBLAS':>18}{'kernel, ms':>20}{'cuBLAS, ms':>20}")
    print(f"{'':23}{'bench':>9}{'graphs':>9}" + f"{'bench':>10}{'graphs':>10}" * 2)
    agreed, without_rest = [], {}
    for size, allowed in ALLOWED.items():
        shape = Shape(size, size, size)
        for entry in entries:
            # Beside cuBLAS alone, as PyTorch times it below.
            timed = session.run_heat((shape, [entry]), lambda: None)
            if session.failures or session.notes:
                sys.exit("\n".join([*session.failures, *session.notes]))
            ours, theirs = timed
            kernel = kernels.get(entry.file, entry.defines(shape))
            (kernel_ms, cublas_ms), long_runs, error = from_graphs(entry, kernel, shape, stream)
            if long_runs:
                without_rest[entry.name] = long_runs
            ratio = cublas_ms / kernel_ms
            agreed.append(abs(ours.ratio_to_cublas / ratio - 1) <= allowed)
            print(
                f"{entry.name:17}{size:5}³{ours.ratio_to_cublas:9.3f}{ratio:9.3f}"
                f"{ours.milliseconds:10.4f}{kernel_ms:10.4f}"
                f"{theirs.milliseconds:10.4f}{cublas_ms:10.4f}"
                + ("" if agreed[-1] else f"  not within {allowed:.0%}"),
                flush=True,
            )
            if not error < MOST_ERROR:
                print(f"A result from the graphs is wrong by {error:.1e} of its norm.")
                agreed.append(False)
    print(f"\nWithout a rest, at {max(ALLOWED)}³")
    for name, ((kernel_ms, kernel_clock), (cublas_ms, cublas_clock)) in without_rest.items():
        print(
            f"{name:17}{cublas_ms / kernel_ms:.3f} × cuBLAS: {kernel_ms:.4f} ms at {kernel_clock} "
            f"MHz, and cuBLAS {cublas_ms:.4f} ms at {cublas_clock} MHz"
        )
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
