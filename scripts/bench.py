"""Measure the release build beside LLVM in one run, and print ratios."""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import shapes
from programs import HELD_OUT, RECIPES, ROOT, Program, compile_sources, fetch, run, to_module, workload

UNCAST = ROOT / "target/release/uncast"
PLUGIN = ROOT / "target/release/libuncast_plugin.so"
INSTCOMBINE = ["opt-22", "-passes=instcombine<no-verify-fixpoint>"]
CAST = rb"= (?:zext|sext|trunc) "
# The flags of each column in the tables of docs/performance.md.
EFFORTS = {"greedy": ["--greedy"], "fast": ["--effort", "fast"], "full": ["--effort", "full"]}

Command = list[str | Path]


@dataclass
class Usage:
    cpu: float
    wall: float
    memory: int


def measure(*command: str | Path) -> Usage:
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return Usage(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss)


def on_one_core(*commands: Command) -> list[float]:
    """CPU times of commands that take turns, and so meet the same load. Run apart, equal ones differ by a tenth."""
    core = str(min(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda command: measure("taskset", "-c", core, *command).cpu, commands))


def cpu_ratio(plain: Command, plugged: Command, runs: int) -> float:
    """The median CPU time of `plugged` over that of `plain`."""
    return statistics.median(after / before for before, after in (on_one_core(plain, plugged) for _ in range(runs)))


def uncast(module: Path, *flags: str | Path) -> Usage:
    return measure(UNCAST, "opt", "-q", module, "-o", module.with_suffix(".out.bc"), *flags)


def count(module: Path, pattern: bytes) -> int:
    return len(re.findall(pattern, run("opt-22", "-S", module), re.MULTILINE))


def cpu_of(action: Callable[[], object]) -> float:
    before = os.times()
    action()
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def text_bytes(*objects: Path) -> int:
    return sum(map(int, re.findall(rb"^\.text\S*\s+(\d+)", run("llvm-size-22", "-A", *objects), re.MULTILINE)))


def code_bytes(module: Path) -> int:
    run("llc-22", "-O2", "-filetype=obj", "-function-sections", module, "-o", module.with_suffix(".o"))
    return text_bytes(module.with_suffix(".o"))


def plugin_over_plain(source: Path, runs: int) -> float:
    """The CPU time of `clang -O2` with the plugin over that without. A short compile needs several runs."""
    clang: Command = ["clang-22", "-O2", "-w", "-c", source, "-o", os.devnull]
    return cpu_ratio(clang, [*clang, f"-fpass-plugin={PLUGIN}"], runs)


def show(what: str, value: float) -> None:
    print(f"{value:10.3f}  {what}", flush=True)


def before_optimization(programs: list[Program], work: Path) -> None:
    totals: Counter[str] = Counter()
    cpu = [0.0, 0.0]
    for program in programs:
        module, peer = work / f"{program.name}-raw.bc", work / "peer.bc"
        to_module(program, module, raw=True)
        cpu[0] += uncast(module).cpu
        cpu[1] += measure(*INSTCOMBINE, module, "-o", peer).cpu
        for name, path in {"input": module, "uncast": module.with_suffix(".out.bc"), "peer": peer}.items():
            totals[name] += count(path, CAST)
    removed = [totals["input"] - totals[name] for name in ("uncast", "peer")]
    show("front-end IR: casts removed, over InstCombine's", removed[0] / removed[1])
    show("front-end IR: CPU time, over InstCombine's", cpu[0] / cpu[1])


def after_optimization(programs: list[Program], work: Path) -> None:
    modules = [work / f"{program.name}.bc" for program in programs]
    sizes: list[int] = []

    def compile_all() -> None:
        for program, module in zip(programs, modules, strict=True):
            to_module(program, module, raw=False)
            sizes.append(code_bytes(module))

    def lasting(module: Path) -> int:
        run(*INSTCOMBINE, module, "-o", work / "peer.bc")
        return count(work / "peer.bc", rb"^  [%a-z]")

    compile_cpu = cpu_of(compile_all)
    instructions = sum(map(lasting, modules))
    show("after -O2: thousands of instructions", instructions / 1000)
    for effort, flags in EFFORTS.items():
        cpu = sum(uncast(module, *flags).cpu for module in modules)
        outputs = [module.with_suffix(".out.bc") for module in modules]
        show(f"after -O2, {effort}: CPU time, % of clang and llc", 100 * cpu / compile_cpu)
        show(f"after -O2, {effort}: % of IR that stays removed", 100 - 100 * sum(map(lasting, outputs)) / instructions)
        show(f"after -O2, {effort}: % of machine code removed", 100 - 100 * sum(map(code_bytes, outputs)) / sum(sizes))


def built_programs(programs: list[Program], work: Path) -> None:
    for program in programs:
        sizes, commands = [], []
        for way, flags in {"plain": [], "plugged": [f"-fpass-plugin={PLUGIN}"]}.items():
            objects = compile_sources(program, flags, stem := work / f"{program.name}-{way}")
            sizes.append(text_bytes(*objects))
            commands.append(workload(program, objects, stem))
        show(f"{program.name}: machine code with the plugin, over without", sizes[1] / sizes[0])
        show(f"{program.name}: CPU time of its workload", cpu_ratio(commands[0], commands[1], 21))


def resources(programs: list[Program], work: Path) -> None:
    sqlite, module = programs[0], work / "sqlite.bc"
    if not module.exists():
        to_module(sqlite, module, raw=False)
    show("SQLite: % of CPU time that the plugin adds to clang", 100 * plugin_over_plain(sqlite.sources[0], 1) - 100)
    (small := work / "small.c").write_text(shapes.fixed_point_filter(2))
    show("a file of one small function: CPU time of clang with the plugin, over without", plugin_over_plain(small, 30))
    fast, peer = uncast(module), measure(*INSTCOMBINE, module, "-o", work / "peer.bc")
    show("SQLite: peak memory, over opt's", fast.memory / peer.memory)
    one = uncast(module, "--effort", "full", "-j1")
    two = uncast(module, "--effort", "full", "-j2", "--cache", work / "cache")
    warm = [uncast(module, "--effort", "full", "--cache", work / "cache").wall / uncast(module).wall for _ in range(7)]
    show("SQLite, full: speed on two threads, over one", one.wall / two.wall)
    show("SQLite, full with a warm cache: time, over fast", statistics.median(warm))


def places(programs: list[Program], work: Path) -> None:
    """The pass at several places in the text of the -O2 pipeline."""
    plain = run("opt-22", "-O2", "-print-pipeline-passes", "-disable-output", os.devnull).decode()
    own = "uncast<leave-ties>"
    pipelines = {
        "before inlining": plain.replace("mem2reg,", f"mem2reg,{own},"),
        "after each InstCombine": re.sub(r"\binstcombine<[^>]*>", rf"\g<0>,{own}", plain),
        "before the vectorizer": plain.replace("loop-vectorize<", f"{own},loop-vectorize<"),
        "last": plain.replace("globaldce,constmerge", f"function({own}),globaldce,constmerge"),
    }
    assert plain not in pipelines.values(), "the pipeline has changed"
    cpu: defaultdict[str, float] = defaultdict(float)
    sizes: Counter[str] = Counter()
    for program in programs:
        to_module(program, module := work / "front-end.bc", raw=True)
        outputs = {place: work / f"{place}.bc" for place in ["nowhere", *pipelines]}
        opt: Command = ["opt-22", f"-load-pass-plugin={PLUGIN}", module]
        commands = [[*opt, f"-passes={pipelines.get(at, plain).strip()}", "-o", path] for at, path in outputs.items()]
        for place, seconds in zip(outputs, on_one_core(*commands), strict=True):
            cpu[place] += seconds
            sizes[place] += code_bytes(outputs[place])
    for place in pipelines:
        show(f"{place}: % of machine code removed", 100 - 100 * sizes[place] / sizes["nowhere"])
        show(f"{place}: % of CPU time added to opt -O2", 100 * cpu[place] / cpu["nowhere"] - 100)


def scaling(work: Path) -> None:
    """Code that is large in one dimension. Linear growth is a ratio of 10, or less where starting up counts."""
    module, growths = work / "scale.ll", []

    def optimize(text: str) -> Usage:
        module.write_text(text)
        return min((uncast(module, "-j1") for _ in range(3)), key=lambda usage: usage.cpu)

    for what, shape in shapes.SHAPES.items():
        small, large = optimize(shape(1000)), optimize(shape(10_000))
        growths.append(large.cpu / small.cpu)
        show(f"ten times the {what}: CPU time", growths[-1])
        show(f"ten times the {what}: memory", large.memory / small.memory)
    show("worst growth of CPU time", max(growths))
    optimize(shapes.chain(100))
    show("casts left in a chain of 100 steps, which needs none", count(module.with_suffix(".out.bc"), CAST))
    (source := work / "filter.c").write_text(shapes.fixed_point_filter(300))
    show(
        "fixed-point filter of 300 lines: CPU time of clang with the plugin, over without", plugin_over_plain(source, 5)
    )


def main() -> None:
    def on_both_sets(part: Callable[[list[Program], Path], None], work: Path) -> None:
        for recipes in (RECIPES, HELD_OUT):
            print(", ".join(name for name, *_ in recipes), flush=True)
            part(fetch(work, recipes), work)

    parts: dict[str, Callable[[Path], None]] = {
        "raw": lambda work: on_both_sets(before_optimization, work),
        "optimized": lambda work: on_both_sets(after_optimization, work),
        "built": lambda work: built_programs(fetch(work), work),
        "resources": lambda work: resources(fetch(work), work),
        "scaling": scaling,
        "places": lambda work: places(fetch(work), work),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().only or list(parts):
            print(f"== {name}", flush=True)
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
