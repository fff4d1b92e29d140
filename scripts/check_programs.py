"""Real programs must give the same results when uncast has optimized them."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import ROOT, Program, compile_sources, fetch, run, to_module

BUILD = ROOT / "target/release"


def results(program: Program, objects: list[Path], work: Path) -> bytes:
    """What the program's workload prints."""
    executable, workloads = work / program.name, ROOT / "tests/programs"
    headers = [f"-I{folder}" for folder in (program.sources[0].parent, program.sources[0].parent.parent)]
    run("clang-22", "-w", *headers, workloads / f"{program.name}.c", *objects, "-lm", "-o", executable)
    return run(executable, workloads / "workload.lua", *program.sources)


def built_with(program: Program, way: str, work: Path) -> bytes:
    stem = work / f"{program.name}-{way}"
    if way == "command":
        to_module(program, stem.with_suffix(".bc"), raw=True)
        run(BUILD / "uncast", "opt", "-q", stem.with_suffix(".bc"), "-o", stem.with_suffix(".out.bc"))
        run("clang-22", "-O1", "-c", stem.with_suffix(".out.bc"), "-o", stem.with_suffix(".o"))
        return results(program, [stem.with_suffix(".o")], work)
    flags = [] if way == "plain" else [f"-fpass-plugin={BUILD}/libuncast_plugin.so"]
    return results(program, compile_sources(program, flags, stem), work)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        work, failures = Path(folder), 0
        programs = fetch(work)
        expected = list(pool.map(built_with, programs, ["plain"] * len(programs), [work] * len(programs)))
        for way in ("command", "fast", "full"):
            os.environ["UNCAST_OPTIONS"] = "full" if way == "full" else "fast"
            actual = pool.map(built_with, programs, [way] * len(programs), [work] * len(programs))
            for program, plain, optimized in zip(programs, expected, actual, strict=True):
                is_same = bool(plain) and plain == optimized
                failures += not is_same
                print(f"{program.name}, {way}: {'same' if is_same else 'DIFFERENT'} ({len(plain)} bytes)", flush=True)
        return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
