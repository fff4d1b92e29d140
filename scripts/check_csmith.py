"""Random C programs must keep their checksums, optimized straight from the front end and after -O2."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import ROOT, run

# Some random programs never end. One that ran within the first limit gets the second once it is optimized.
SECONDS, PATIENT_SECONDS = 1, 60


def checksum(module: Path, seconds: int) -> bytes | None:
    try:
        return subprocess.run(["lli-22", "-O0", module], capture_output=True, timeout=seconds, check=False).stdout
    except subprocess.TimeoutExpired:
        return None


def check(uncast: Path, seed: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source, raw, optimized, output = (Path(folder, name) for name in ("p.c", "raw.bc", "o2.bc", "out.bc"))
        subprocess.run(["csmith", "--seed", str(seed), "--max-funcs", "3", "-o", source], cwd=folder, check=True)
        front_end = ["-O2", "-w", "-I/usr/include/csmith", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]
        run("clang-22", *front_end, source, "-o", raw)
        run("opt-22", "-passes=sroa,early-cse", raw, "-o", raw)
        expected = checksum(raw, SECONDS)
        if not expected:
            return "endless"
        run("opt-22", "-O2", raw, "-o", optimized)
        for module, effort in ((raw, "fast"), (optimized, "full")):
            run(uncast, "opt", "-q", "-j1", "--effort", effort, module, "-o", output)
            if checksum(output, PATIENT_SECONDS) != expected:
                print(f"seed {seed}: the checksum of {module.name} differs", flush=True)
                return "different"
        return "same"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="how many programs that end")
    parser.add_argument("--uncast", type=Path, default=ROOT / "target/release/uncast")
    options = parser.parse_args()
    outcomes: Counter[str] = Counter()
    seeds = itertools.count(1)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        while (missing := options.count - outcomes["same"] - outcomes["different"]) > 0:
            outcomes.update(pool.map(check, [options.uncast] * missing, itertools.islice(seeds, missing)))
            if outcomes["endless"] > 20 + options.count:
                sys.exit("hardly any program printed a checksum in time")
    print(f"{outcomes['same']} same, {outcomes['different']} different, {outcomes['endless']} skipped as endless")
    return int(outcomes["different"] > 0)


if __name__ == "__main__":
    sys.exit(main())
