"""Random kernels must give the same results with the plugin as without optimization.

Each file of kernels is built for the next processor of a list. AArch64 code runs under QEMU, and llvm-mca says whether
it got slower. A kernel that fails or got slower is left in a file of its own, with the command that repeats it.
"""

import argparse
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import assembly
import kernels
from programs import ROOT, run

KERNELS_IN_A_FILE = 20
PRELUDE = (ROOT / "tests/kernels/prelude.h").read_text()
# A row of a small block, a short row, and a long one.
RACED_COUNTS = ["8", "32", "1024"]
# Equal code at another address moves a race by up to a tenth. A simulation does not move.
LEAST_RACED_SPEED = 0.9
LEAST_SIMULATED_SPEED = 0.97


@dataclass(frozen=True)
class Processor:
    flags: list[str]
    # For x86-64, what /proc/cpuinfo must list. For AArch64, what llvm-mca simulates.
    feature: str = ""
    model: str = ""

    @property
    def clang(self) -> list[str]:
        target = ["--target=aarch64-linux-gnu"] if self.model else []
        return ["clang-22", *target, "-fuse-ld=lld", "-Wno-everything", "-fPIC", "-ffp-contract=off"]

    @property
    def emulator(self) -> list[str]:
        return ["qemu-aarch64", "-cpu", "max", "-L", "/usr/aarch64-linux-gnu"] if self.model else []


PROCESSORS = {
    "avx2": Processor(["-march=x86-64-v3"], "avx2"),
    "dotprod": Processor(["-mcpu=neoverse-n1"], model="neoverse-n1"),
    "sse2": Processor(["-march=x86-64"], "sse2"),
    "avx-vnni": Processor(["-march=x86-64-v3", "-mavxvnni"], "avx_vnni"),
    "neon": Processor(["-march=armv8-a"], model="neoverse-n1"),
    "sse4": Processor(["-march=x86-64-v2"], "sse4_2"),
    "avx512": Processor(["-march=x86-64-v4", "-mprefer-vector-width=512"], "avx512bw"),
    "i8mm": Processor(["-march=armv8.6-a"], model="neoverse-v2"),
    "avx512-vnni": Processor(["-march=icelake-server"], "avx512_vbmi2"),
}
# A prime number of them, so that each meets each processor.
LEVELS = ["O3", "O2", "O3", "Os", "O3", "O2", "O3", "O1", "O2", "O3", "Os"]


@dataclass
class Result:
    """Each entry is by the name of a kernel. A failure to compile has no name."""

    changed: list[str] = field(default_factory=list)
    wrong: dict[str, str] = field(default_factory=dict)
    slower: dict[str, str] = field(default_factory=dict)
    speeds: list[float] = field(default_factory=list)


def attempt(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


@dataclass
class Checker:
    plugin: Path
    processor: str
    level: str
    races: bool
    work: Path

    def harness(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        processor = PROCESSORS[self.processor]
        program = self.work / ("harness-aarch64" if processor.model else "harness")
        if not program.exists():
            run(*processor.clang, "-O2", "-rdynamic", ROOT / "tests/kernels/harness.c", "-o", program)
        return attempt(*processor.emulator, program, *arguments)

    def fault(self, build: str, name: str) -> str | None:
        done = self.harness("check", self.work / "traced.so", self.work / f"{build}.so", name)
        cause = "crashes" if done.returncode < 0 else done.stderr.strip()
        return f"{cause}, at {''.join(done.stdout.splitlines()[-1:])}" if done.returncode else None

    def race(self, name: str) -> dict[str, float]:
        """The speed at each count. One that seems slower gets more tries."""
        best = dict.fromkeys(RACED_COUNTS, 0.0)
        for _ in range(3):
            done = self.harness("race", self.work / "plain.so", self.work / "plugged.so", name, *RACED_COUNTS)
            best = {n: max(best[n], float(it)) for n, it in zip(RACED_COUNTS, done.stdout.split(), strict=True)}
            if min(best.values()) >= LEAST_RACED_SPEED:
                break
        return {f"n = {count}": speed for count, speed in best.items()}

    def check(self, text: str) -> Result:
        processor, source, result = PROCESSORS[self.processor], self.work / "kernels.c", Result()
        source.write_text(text)
        optimizing = [*processor.clang, *processor.flags, f"-{self.level}", "-falign-functions=64", *assembly.FLAGS]
        plugin = [f"-fpass-plugin={self.plugin}", "-fverify-intermediate-code", "-Wbackend-plugin"]
        functions = {}
        for build, flags in {"plain": [], "plugged": plugin}.items():
            output = self.work / f"{build}.s"
            done = attempt(*optimizing, *flags, source, "-o", output)
            if done.returncode or done.stderr:
                return Result(wrong={"": f"the {build} build says: {done.stderr[:2000]}"})
            run(*processor.clang, *processor.flags, "-shared", output, "-o", output.with_suffix(".so"))
            functions[build] = assembly.functions(output.read_text())
        run(*processor.clang, "-DTRACE", "-shared", source, "-o", self.work / "traced.so")
        for name, before in functions["plain"].items():
            after = functions["plugged"][name]
            if before == after:
                continue
            result.changed.append(name)
            if fault := self.fault("plugged", name):
                if self.fault("plain", name):
                    print(f"{name}, {self.processor}, -{self.level}: skipped, since it is wrong without the plugin too")
                else:
                    result.wrong[name] = fault
                continue
            if processor.model:
                speeds, least = assembly.simulated_speeds(before, after, processor.model), LEAST_SIMULATED_SPEED
            else:
                speeds, least = self.race(name) if self.races else {}, LEAST_RACED_SPEED
            result.speeds += speeds.values()
            if min(speeds.values(), default=1) < least:
                result.slower[name] = "; ".join(f"{speed:.2f} at {where}" for where, speed in speeds.items())
        return result

    def leave(self, path: Path, text: str, cause: str) -> None:
        words = ["python3", __file__, "--file", path, "--processor", self.processor, "--level", self.level]
        command = shlex.join(map(str, [*words, "--plugin", self.plugin, *(["--race"] if self.races else [])]))
        flags = " ".join([*PROCESSORS[self.processor].flags, f"-{self.level}"])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"// {cause.splitlines()[0]}\n// flags: {flags}\n// repeat: {command}\n\n{text}")
        print(f"{path.stem} ({flags}): {cause}\n  {command}", flush=True)

    def check_all(self, definitions: dict[str, str], folder: Path) -> Result:
        """Checks the kernels as one file, and leaves those that fail or got slower in `folder`."""
        whole = PRELUDE + "\n" + "\n".join(definitions.values())
        result, alone = self.check(whole), {name: f"{PRELUDE}\n{text}" for name, text in definitions.items()}
        for name, cause in result.wrong.items():
            # A fault may need the other kernels, since they share a budget and a cache.
            suspects = (it for it in ([name] if name else alone) if self.check(alone[it]).wrong)
            culprit = next(suspects, None)
            path = folder / f"wrong-{culprit or name or next(iter(alone))}.c"
            self.leave(path, alone[culprit] if culprit else whole, cause)
        for name, speeds in result.slower.items():
            self.leave(folder / f"slower-{name}.c", alone[name], f"speed {speeds}")
        return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("files", type=int, nargs="?", help=f"how many files of {KERNELS_IN_A_FILE} kernels")
    what.add_argument("--file", type=Path, help="check the kernels of this file instead")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--family", action="append", choices=kernels.FAMILIES, help="only kernels of this kind")
    parser.add_argument("--processor", action="append", choices=PROCESSORS, help="default: all that can run here")
    parser.add_argument("--level", action="append", choices=sorted(set(LEVELS)))
    parser.add_argument("--race", action="store_true", help="time the x86-64 kernels, and list those that got slower")
    parser.add_argument("--plugin", type=Path, default=ROOT / "target/release/libuncast_plugin.so")
    parser.add_argument("--failures", type=Path, default=ROOT / "target/kernels", help="where to leave such kernels")
    options = parser.parse_args()
    features = {"", *re.findall(r"\w+", Path("/proc/cpuinfo").read_text())}
    processors = options.processor or [name for name, it in PROCESSORS.items() if it.feature in features]
    levels, families = options.level or LEVELS, options.family or list(kernels.FAMILIES)
    results: list[tuple[bool, Result]] = []
    with tempfile.TemporaryDirectory() as work:
        for seed in range(options.first_seed, options.first_seed + (options.files or 1)):
            processor, level = processors[seed % len(processors)], levels[seed % len(levels)]
            checker = Checker(options.plugin.resolve(), processor, level, options.race, Path(work))
            if options.file:
                result = checker.check(options.file.read_text())
                for name, cause in (result.wrong | result.slower).items():
                    print(f"{name}: {cause}")
            else:
                seeds = range(seed * KERNELS_IN_A_FILE, (seed + 1) * KERNELS_IN_A_FILE)
                definitions = dict(kernels.kernel(each, families) for each in seeds)
                result = checker.check_all(definitions, options.failures.resolve())
            results.append((bool(PROCESSORS[processor].model), result))
    for is_simulated, what_is in ((False, "raced on x86-64"), (True, "simulated for AArch64")):
        if speeds := [speed for kind, result in results if kind == is_simulated for speed in result.speeds]:
            mean = statistics.geometric_mean(speeds)
            print(f"speed of what changed, {what_is}: {mean:.2f}, from {min(speeds):.2f} to {max(speeds):.2f}")
    changed, wrong, slower = (sum(len(getattr(it, of)) for _, it in results) for of in ("changed", "wrong", "slower"))
    count = f"{options.files * KERNELS_IN_A_FILE} kernels, " if options.files else ""
    print(f"{count}{changed} changed, {wrong} wrong, {slower} slower")
    return int(wrong > 0 or (changed == 0 and not options.file))


if __name__ == "__main__":
    sys.exit(main())
