"""Times each step of the stepped exercises, and the tuned kernels without each of their tricks.

On an H100 or H200: python tools/time_variants.py
"""

import sys
import tomllib
from dataclasses import replace
from pathlib import Path

from matmul_lab.bench.entries import Entry
from matmul_lab.bench.measuring import measure
from matmul_lab.bench.results import dumps
from matmul_lab.bench.suite import USUAL_SHAPE
from matmul_lab.bench.variants import RECORDED, SEPARATOR
from matmul_lab.course import Course, KernelFile

ROOT = Path(__file__).resolve().parents[1]
EDITS = tomllib.loads(Path(__file__).with_name("variants.toml").read_text(encoding="utf-8"))


def edited(file: KernelFile, edits: list[list[str]]) -> KernelFile:
    text = file.text
    for old, new in edits:
        if text.count(old) != 1:
            raise ValueError(f"{file.name} has {old!r} {text.count(old)} times, not once.")
        text = text.replace(old, new)
    return replace(file, text=text)


def steps_of(course: Course, name: str) -> list[KernelFile]:
    """The starter, and then the file after each step."""
    files = [course.starter(name)]
    for step in EDITS["step"][name]:
        files.append(edited(files[-1], step["edits"]))
    return [*files, course.reference(name)]


def variants(course: Course) -> dict[str, dict[str, KernelFile]]:
    found = {}
    for name, tricks in EDITS["trick"].items():
        whole = course.reference(name)
        found[name] = {"with every trick": whole}
        found[name] |= {f"without {each['name']}": edited(whole, each["edits"]) for each in tricks}
    for name in EDITS["step"]:
        starter, *steps = steps_of(course, name)
        files = found.setdefault(name, {})
        if starter.exercise.starter_is_right:
            files["the starter"] = starter
        files |= {f"after step {n}": file for n, file in enumerate(steps, 1)}
    return found


def entries(course: Course) -> list[Entry]:
    return [
        Entry(f"{name}{SEPARATOR}{label}", replace(file, whose="file"))
        for name, files in variants(course).items()
        for label, file in files.items()
    ]


def main() -> int:
    results = measure([(USUAL_SHAPE, entries(Course(ROOT)))])
    print(results)
    if results.failures:
        return 1
    RECORDED.write_text(dumps(results), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
