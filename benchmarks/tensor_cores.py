"""Lesson 14's kernel against cuBLAS, on random shapes.

    python benchmarks/tensor_cores.py                   # no GPU: the recorded figures
    python benchmarks/tensor_cores.py --time            # on an H100 or H200: verify, time, record
    python benchmarks/tensor_cores.py --time --seed 7 --save mine.json

Exits with 1 if the kernel could not be timed, or if the target is missed.
"""

import random
import sys
from pathlib import Path
from statistics import geometric_mean

from any_shape import COURSE, run

from matmul_lab.bench import results, suite
from matmul_lab.course import Shape

KERNEL, RECORDED = "matmul_hopper", Path(__file__).with_suffix(".json")
SEED, COUNT = 3, 30  # the kernel was tuned on shapes of seeds 0 and 1
SMALLEST, LARGEST, UNIT = 1024, 8192, 8
LEAST_MEAN = 0.85


def heats(seed):
    rng, entry = random.Random(seed), suite.enter(COURSE, KERNEL, reference=True)
    sides = (rng.randrange(SMALLEST, LARGEST + 1, UNIT) for _ in range(3 * COUNT))
    return [(Shape(*each), [entry]) for each in zip(sides, sides, sides, strict=True)]


def report(found):
    """Prints the figures, and says whether they meet the target."""
    ratios = {shape: found[KERNEL, shape].ratio_to_cublas for shape in found.shapes}
    print(f"{found.label}.\n\n{'M × N × K':>20}  {'tile':>9}  × cuBLAS")
    for shape in sorted(ratios, key=ratios.get):
        defines = COURSE.reference(KERNEL).chosen(shape)
        tile = results.describe([defines["BM"], defines["BN"]])
        print(f"{results.describe(shape):>20}  {tile:>9}  {ratios[shape]:8.3f}")
    mean = geometric_mean(ratios.values())
    print(f"\nThe geometric mean of {len(ratios)} is {mean:.3f}.")
    return mean >= LEAST_MEAN


if __name__ == "__main__":
    sys.exit(run(__doc__, heats, report, RECORDED, SEED))
