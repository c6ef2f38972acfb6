"""Tensor maps, which tell Hopper's copy engine about a matrix. pycuda has no call for them."""

import ctypes
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from matmul_lab import simulated_pycuda
from matmul_lab.analysis.warps import SECTOR_BYTES
from matmul_lab.course import Launch, Problem, Shape
from matmul_lab.course.launch import LaunchError
from matmul_lab.gpu_setup import call_driver
from matmul_lab.simulator import TensorMap
from matmul_lab.simulator.tensor_maps import CHUNK, MAP_BYTES

ROW_UNIT = CHUNK  # a matrix's rows must start at multiples of this
# From cuda.h. The engine only moves bytes, so unsigned integers stand for every type.
DATA_TYPES = {1: 0, 2: 1, 4: 2}
SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
FETCH_128_BYTES = 2


def padded_row_bytes(problem: Problem, name: str, shape: Shape) -> int:
    row_bytes = problem.dimensions(name, shape)[-1] * problem.dtype_of(name).itemsize
    if row_bytes % ROW_UNIT == 0:
        return row_bytes
    return -(-row_bytes // SECTOR_BYTES) * SECTOR_BYTES  # rows that start a sector copy faster


def maps_for(
    launch: Launch, problem: Problem, shape: Shape, addresses: Mapping[str, int]
) -> dict[str, TensorMap]:
    """Those that the launch lines ask for, of matrices at these addresses with padded rows."""
    maps = {}
    for name, (rows, columns, swizzle, line) in launch.boxes.items():
        try:
            if name not in problem.matrices or len(problem.layout(name)) != 2:
                raise ValueError(f"the kernel has no matrix called {name}.")
            height, width = problem.dimensions(name, shape)
            maps[name] = TensorMap(
                addresses[name], (height, width), (rows, columns), problem.dtype_of(name).itemsize,
                swizzle, padded_row_bytes(problem, name, shape),
            )  # fmt: skip
        except ValueError as error:
            raise LaunchError(f"Line {line}: cannot make `map_{name}`: {error}", line) from None
    return maps


class MappedMatrices:
    """A launch's tensor maps, on the card. A matrix whose rows do not suit one is copied first."""

    def __init__(
        self, launch: Launch, problem: Problem, shape: Shape, addresses: Mapping[str, int]
    ) -> None:
        import pycuda.driver as cuda
        from pycuda.compiler import SourceModule

        self._inward: list[tuple[int, ...]] = []  # rows, and then the arguments of copy_rows
        self._outward: list[tuple[int, ...]] = []
        self._padded, self._maps = [], {}
        for name, tensor_map in maps_for(launch, problem, shape, addresses).items():
            rows, columns = tensor_map.shape
            row_bytes, wider = columns * tensor_map.itemsize, tensor_map.stride
            if wider != row_bytes:
                self._padded.append(cuda.mem_alloc(rows * wider))
                tensor_map = replace(tensor_map, address=int(self._padded[-1]))
                given, padded = (addresses[name], row_bytes // 2), (tensor_map.address, wider // 2)
                if name in problem.filled or problem.starts_as != "junk":
                    self._inward.append((rows, *padded, *given))
                if name == problem.output:
                    # NaN, or a result left by an earlier launch could pass for this one's.
                    cuda.memset_d8(tensor_map.address, 0xFF, rows * wider)
                    self._outward.append((rows, *given, *padded))
            self._maps[name] = to_device(tensor_map)
        self.addresses = {name: int(each) for name, each in self._maps.items()}
        if self._padded:
            source = Path(__file__).with_name("padding.cu").read_text(encoding="utf-8")
            self._copy_rows = SourceModule(source, no_extern_c=True).get_function("copy_rows")
            self._copy_rows.prepare("PiPi")

    def pad(self, stream: Any) -> None:
        self._copy(self._inward, stream)

    def unpad(self, stream: Any) -> None:
        self._copy(self._outward, stream)

    def _copy(self, copies: list[tuple[int, ...]], stream: Any) -> None:
        for rows, *arguments in copies:
            self._copy_rows.prepared_async_call((rows, 1), (256, 1, 1), stream, *arguments)


def to_device(tensor_map: TensorMap) -> Any:
    """An allocation that holds the map. A kernel takes it by pointer."""
    import pycuda.driver as cuda

    is_simulated = simulated_pycuda.is_installed()
    return cuda.to_device(tensor_map.to_bytes() if is_simulated else encoded_on_gpu(tensor_map))


def encoded_on_gpu(tensor_map: TensorMap) -> bytes:
    """The driver's own format, which is not published. It lists columns before rows."""
    room = ctypes.create_string_buffer(2 * MAP_BYTES)
    aligned = ctypes.addressof(room) + -ctypes.addressof(room) % MAP_BYTES
    long_pair, pair = ctypes.c_uint64 * 2, ctypes.c_uint32 * 2
    call_driver(
        "cuTensorMapEncodeTiled", ctypes.c_void_p(aligned), DATA_TYPES[tensor_map.itemsize], 2,
        ctypes.c_void_p(tensor_map.address), long_pair(*tensor_map.shape[::-1]),
        long_pair(tensor_map.stride), pair(*tensor_map.box[::-1]), pair(1, 1),
        0, SWIZZLES[tensor_map.swizzle], FETCH_128_BYTES, 0,
    )  # fmt: skip
    return ctypes.string_at(aligned, MAP_BYTES)
