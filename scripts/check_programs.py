"""Real programs must give the same results when uncast has optimized them."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import ROOT, Program, compile_sources, fetch, run, to_module, workload

BUILD = ROOT / "target/release"


def built_with(program: Program, way: str, work: Path) -> bytes:
    """What the program's workload prints."""
    stem = work / f"{program.name}-{way}"
    if way == "command":
        to_module(program, stem.with_suffix(".bc"), raw=True)
        run(BUILD / "uncast", "opt", "-q", stem.with_suffix(".bc"), "-o", stem.with_suffix(".out.bc"))
        run("clang-22", "-O1", "-c", stem.with_suffix(".out.bc"), "-o", stem.with_suffix(".o"))
        return run(*workload(program, [stem.with_suffix(".o")], stem))
    flags = [] if way == "plain" else [f"-fpass-plugin={BUILD}/libuncast_plugin.so"]
    return run(*workload(program, compile_sources(program, flags, stem), stem))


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
