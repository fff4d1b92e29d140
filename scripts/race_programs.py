"""Build real libraries with and without the plugin, check that their outputs are equal, and race them.

Prints a Markdown table. A run of all libraries also draws the chart of the README.
"""

import argparse
import os
import shlex
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import chart
from bench import PLUGIN, measure
from libraries import LIBRARIES, Unit
from programs import ROOT, download, run

BUILDS = ["plain", "uncast"]
# The two programs take turns on one core, so that they meet the same load. In a turn the workload repeats for about
# this long.
TURNS = 15
SECONDS_OF_A_TURN = 0.15
# Without this, a function that did not change moves within its cache lines, which alone can cost it a tenth.
ALIGNED = "-falign-functions=64"


@dataclass
class Row:
    speeds: dict[str, float]
    compile_time: float


def build(name: str, units: list[Unit], flags: list[str], plugin: Path, work: Path) -> float:
    """Makes the programs `plain` and `uncast` in `work`. Returns the CPU time of the second build over the first."""
    jobs: dict[Path, list[str | Path]] = {
        work / f"{index}-{unit.source.stem}.{way}.o": [*unit.flags, *more, unit.source]
        for index, unit in enumerate(units)
        for way, more in zip(BUILDS, ([], [f"-fpass-plugin={plugin}"]), strict=True)
    }
    clang = ["clang-22", "-w", "-c", "-DNDEBUG", ALIGNED, *flags]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        seconds = list(pool.map(lambda output: measure(*clang, *jobs[output], "-o", output).cpu, jobs))
    (driver,) = (ROOT / "benches/programs").glob(f"{name}.c*")
    run(*clang, *units[0].flags, driver, "-o", work / "driver.o")
    for index, way in enumerate(BUILDS):
        run("clang++-22", work / "driver.o", *list(jobs)[index::2], "-o", work / way)
    return sum(seconds[1::2]) / sum(seconds[::2])


def race(work: Path, workload: str) -> float:
    """The speed of `uncast` over `plain`, from the least time of each. Ends the run if their outputs differ."""
    expected, once = run(work / "plain", workload).split()
    repeats = str(max(2, round(SECONDS_OF_A_TURN / float(once))))
    core = str(min(os.sched_getaffinity(0)))

    def seconds(way: str) -> float:
        checksum, least = run("taskset", "-c", core, work / way, workload, repeats).split()
        if checksum != expected:
            sys.exit(f"error: `{work.name}/{way} {workload}` gives a different output; --keep leaves the programs")
        return float(least)

    turns = [[seconds(way) for way in BUILDS] for _ in range(TURNS)]
    return min(plain for plain, _ in turns) / min(plugged for _, plugged in turns)


def table(rows: dict[str, Row]) -> str:
    lines = ["| Library | Speed with the plugin | By workload | Compile time |", "|---|---|---|---|"]
    means = {title: statistics.geometric_mean(row.speeds.values()) for title, row in rows.items()}
    for title, row in rows.items():
        each = ", ".join(f"{workload} {speed:.2f}" for workload, speed in row.speeds.items())
        lines.append(f"| {title} | {means[title]:.2f} | {each} | {row.compile_time:.2f} |")
    speed, time = map(statistics.geometric_mean, (means.values(), [row.compile_time for row in rows.values()]))
    return "\n".join([*lines, f"| Geometric mean | {speed:.2f} | | {time:.2f} |"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=LIBRARIES, help="race this library, and draw no chart")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave FOLDER/LIBRARY/{plain,uncast} to profile")
    parser.add_argument("--flags", default="-O3 -march=x86-64-v3", help="of both builds (default: %(default)s)")
    parser.add_argument("--plugin", type=Path, default=PLUGIN)
    parser.add_argument("--chart", type=Path, default=ROOT / "docs/images/programs.svg")
    options = parser.parse_args()
    chosen, rows = {name: LIBRARIES[name] for name in options.only or LIBRARIES}, {}
    with tempfile.TemporaryDirectory() as scratch:
        crates = download(Path(scratch), {library.crate: library.version for library in chosen.values()})
        for name, library in chosen.items():
            print(f"Building and racing {library.title}", file=sys.stderr)
            work = (options.keep or Path(scratch)).resolve() / name
            (work / "generated").mkdir(parents=True, exist_ok=True)
            units = library.units(crates[library.crate], work / "generated")
            compile_time = build(name, units, shlex.split(options.flags), options.plugin.resolve(), work)
            speeds = {workload: race(work, workload) for workload in run(work / "plain").decode().split()}
            rows[library.title] = Row(speeds, compile_time)
    print(table(rows))
    if not options.only:
        title = f"Speed with uncast, over clang {options.flags} alone"
        options.chart.write_text(chart.bars(title, {library: row.speeds for library, row in rows.items()}))


if __name__ == "__main__":
    main()
