"""Race the kernels in benches/ with and without the plugin on this x86-64 machine, and simulate them for AArch64."""

import math
import re
import statistics
import tempfile
from pathlib import Path

import assembly
from programs import ROOT, run

KERNELS = ROOT / "benches/kernels.c"
PLUGIN = f"-fpass-plugin={ROOT / 'target/release/libuncast_plugin.so'}"
X86 = ["clang-22", "-O3", "-march=x86-64-v3", "-falign-loops=64", "-shared", "-fPIC"]
ARM_PROCESSOR = "neoverse-n1"
ARM = ["clang-22", "-O3", "--target=aarch64-linux-gnu", f"-mcpu={ARM_PROCESSOR}", "-ffreestanding"]


def predictions(remarks: str) -> dict[str, float]:
    """The speedup that the cost model expects of each kernel that it changed."""
    predicted = {}
    for remark in remarks.split("\n--- "):
        fields = dict(re.findall(r"\b(Function|CyclesBefore|CyclesAfter): +'?([\w.]+)", remark))
        if "CyclesAfter" in fields:
            predicted[fields["Function"]] = float(fields["CyclesBefore"]) / float(fields["CyclesAfter"])
    return predicted


def simulated_speedups(source: Path) -> dict[str, float]:
    """Of each kernel's main vector loop."""
    builds = (run(*ARM, *assembly.FLAGS, *more, source, "-o", "-").decode() for more in ([], [PLUGIN]))
    plain, plugged = map(assembly.functions, builds)
    speeds = {name: assembly.simulated_speeds(plain[name], plugged[name], ARM_PROCESSOR) for name in plain}
    return {name: parts.get("vector.body", 1.0) for name, parts in speeds.items()}


def race(work: Path) -> None:
    racer, plain, plugged, remarks = (work / name for name in ("race", "plain.so", "plugged.so", "remarks.yaml"))
    run("clang-22", "-O2", KERNELS.with_name("race.c"), "-lm", "-o", racer)
    run(*X86, KERNELS, "-o", plain)
    run(
        *X86,
        PLUGIN,
        f"-foptimization-record-file={remarks}",
        "-foptimization-record-passes=uncast",
        KERNELS,
        "-o",
        plugged,
    )
    predicted, simulated, measured = predictions(remarks.read_text()), simulated_speedups(KERNELS), {}
    print("  measured   predicted     AArch64  speed with the plugin, over without")
    for name in re.findall(r"^KERNEL\((\w+)", KERNELS.read_text(), re.MULTILINE):
        before, after = map(float, run(racer, plain, plugged, name).split())
        measured[name] = before / after
        print(
            "  ".join(f"{each.get(name, 1):10.2f}" for each in (measured, predicted, simulated)), "", name, flush=True
        )
    columns = [[each.get(name, 1) for name in measured] for each in (measured, predicted, simulated)]
    for what, summary in (("geometric mean", statistics.geometric_mean), ("worst", min)):
        print("  ".join(f"{summary(column):10.2f}" for column in columns), "", what)
    logs = [[math.log(each[name]) for name in predicted] for each in (measured, predicted)]
    error = statistics.median(abs(a - b) for a, b in zip(*logs, strict=True))
    print(f"{statistics.correlation(*logs):10.2f}  changed kernels: correlation of measured and predicted logarithms")
    print(f"{math.exp(error):10.2f}  changed kernels: median factor between them")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        race(Path(folder))
