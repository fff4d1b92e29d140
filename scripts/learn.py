"""Learns rules for the fast effort, and keeps those that pay on code that was set aside.

Half of the corpus is studied: `uncast discover` generalizes what the full effort still finds there after the rules.
The other half only judges.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import zlib
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import libraries
import programs
import small_functions as small
from programs import ROOT, run
from small_functions import Functions

RUST_CRATES = {
    "miniz_oxide": "0.8.9",
    "data-encoding": "2.12.0",
    "ryu": "1.0.23",
    "num-bigint": "0.4.8",
    "jpeg-decoder": "0.3.2",
    "regex-syntax": "0.8.12",
}
RECIPES = {recipe[0]: recipe for recipe in programs.RECIPES + programs.HELD_OUT}
# They are studied and set aside in turn, so that each half has every language.
LIBRARIES = [*RECIPES, "jpeg", "ggml", "openh264", *RUST_CRATES]
# A rule that helps one function may be a coincidence, and every rule costs time in every search.
LEAST_FUNCTIONS_HELPED = 2


@dataclass
class Part:
    functions: Functions = field(default_factory=dict)
    modules: list[Path] = field(default_factory=list)


@dataclass
class Effect:
    """The lasting size of each function, those that LLVM turned back, and the rules that changed each."""

    sizes: dict[str, int] = field(default_factory=dict)
    turned_back: set[str] = field(default_factory=set)
    rules: dict[str, set[str]] = field(default_factory=dict)


def compile_crate(name: str, work: Path, module: Path) -> None:
    programs.download(work, {name: RUST_CRATES[name]})
    cargo = ["cargo", "rustc", "-q", "--release", "--manifest-path", str(work / "Cargo.toml"), "-p", name]
    environment = os.environ | {"CARGO_TARGET_DIR": str(work / "target")}
    subprocess.run([*cargo, "--", f"--emit=llvm-bc={module}", "-Ccodegen-units=1"], env=environment, check=True)


def compile_library(name: str, work: Path) -> Path:
    """The library as one module after `-O2`. A module that an earlier run left is used again."""
    module, folder = work / f"{name}.bc", work / name
    if module.exists():
        return module
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if name in RUST_CRATES:
        compile_crate(name, folder, folder / "all.bc")
    elif name in RECIPES:
        programs.to_module(programs.fetch(folder, [RECIPES[name]])[0], folder / "all.bc", raw=False)
    else:
        library = libraries.LIBRARIES[name]
        units = library.units(programs.download(folder, {library.crate: library.version})[library.crate], folder / "b")
        outputs = [folder / f"{index}.bc" for index in range(len(units))]
        for unit, output in zip(units, outputs, strict=True):
            run("clang-22", "-O2", "-w", "-c", "-emit-llvm", *unit.flags, unit.source, "-o", output)
        run("llvm-link-22", outputs[0], *(f"--override={it}" for it in outputs[1:]), "-o", folder / "all.bc")
    return (folder / "all.bc").rename(module)


def corpus(options: argparse.Namespace) -> tuple[Part, Part]:
    """The part to study and the part to set aside. All mutations of one function are in the same part."""
    parts, rng = (Part(), Part()), random.Random(options.seed)
    examples = [function for path in options.examples for function in small.read(path)]
    for index, part in enumerate(parts):
        own = [it for it in examples if zlib.crc32(it.encode()) % 2 == index]
        chosen = rng.choices(own, k=options.functions // 4) if own else []
        functions = [small.mutated(small.mutated(it, rng) if rng.random() < 0.5 else it, rng) for it in chosen]
        functions += islice(small.invented(rng), options.functions // 2 - len(functions))
        part.functions = {f"f{at}": small.renamed(it, f"f{at}") for at, it in enumerate(functions)}
    for index, name in enumerate(options.libraries):
        parts[index % 2].modules.append(compile_library(name, options.work / "libraries"))
    return parts


def discover(study: Part, fast: list[str], options: argparse.Namespace) -> dict[str, str]:
    """The candidate rules by name. They come from what the rules leave, so none of them is known."""
    folder, found = options.work / "study", options.work / "found"
    for old in (folder, found):
        shutil.rmtree(old, ignore_errors=True)
    folder.mkdir()
    left = small.optimized(study.functions, fast)
    by_full = small.compared(left, small.optimized(left, [*fast, "--effort", "full"]))
    # The smallest functions give the most general rules.
    missed = sorted((name for name, it in by_full.items() if it.lasting < it.before), key=lambda it: by_full[it].before)
    (folder / "small.ll").write_text(small.module_of(left[name] for name in missed[: options.most_studied]))
    beyond = [name for name, it in by_full.items() if it.llvm < min(it.before, it.uncast)]
    (options.work / "only-llvm.ll").write_text(small.module_of(left[name] for name in beyond))
    print(f"the full effort shrinks {len(missed)} of {len(left)} small functions further, and only LLVM {len(beyond)}")
    for module in study.modules:
        run(*fast, "-q", module, "-o", folder / module.name)
    run(options.uncast, "discover", folder, "-o", found, *options.jobs)
    findings = json.loads((found / "findings.json").read_text())["findings"]
    return {f"found-{it['id']}": it["rule"] for it in findings if it["status"] != "not-canonical"}


def measure(aside: Part, command: list[str], work: Path) -> Effect:
    effect = Effect()
    all_sizes = small.compared(aside.functions, small.optimized(aside.functions, command, effect.rules))
    print(f"  small functions: {small.summary(all_sizes.values())}")
    effect.sizes = {name: sizes.lasting for name, sizes in all_sizes.items()}
    effect.turned_back = {name for name, sizes in all_sizes.items() if sizes.is_turned_back}
    for module in aside.modules:
        output, report = work / "output.ll", work / "report.json"
        run(*command, "-q", module, "-o", output, "--report", report)
        cleaned = small.definitions(run(*small.CLEAN_UP, output).decode())
        effect.sizes |= {f"{module.stem}:{name}": small.size(function) for name, function in cleaned.items()}
        for change in json.loads(report.read_text())["changes"]:
            effect.rules.setdefault(f"{module.stem}:{change['function']}", set()).update(change["rules"])
    print(f"  instructions after another InstCombine: {sum(effect.sizes.values())}")
    return effect


def paying(before: Effect, after: Effect) -> dict[str, int]:
    """The rules that pay, with the instructions saved in the functions that they took part in."""
    saved: Counter[str] = Counter()
    helped: Counter[str] = Counter()
    turned_back: set[str] = set()
    for function, rules in after.rules.items():
        gain = before.sizes.get(function, 0) - after.sizes.get(function, 0)
        saved.update(dict.fromkeys(rules, gain))
        helped.update(dict.fromkeys(rules, int(gain > 0)))
        if function in after.turned_back - before.turned_back:
            turned_back |= rules
    return {
        rule: gain
        for rule, gain in saved.most_common()
        if gain > 0 and helped[rule] >= LEAST_FUNCTIONS_HELPED and rule not in turned_back
    }


def is_proved(name: str, rule: str, options: argparse.Namespace) -> bool:
    command = [options.uncast, "prove", "-", "--proofs", options.work / "proofs"]
    result = subprocess.run(command, input=f"({name} {rule})", text=True, capture_output=True)
    if result.returncode != 0:
        print(result.stderr, end="")
    return result.returncode == 0


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uncast", default=str(ROOT / "target/release/uncast"))
    parser.add_argument("--work", type=lambda path: Path(path).resolve(), default=ROOT / "target/learn")
    parser.add_argument("--libraries", nargs="*", choices=LIBRARIES, default=LIBRARIES, metavar="NAME")
    examples = sorted((ROOT / "tests/ir").glob("*.ll"))
    parser.add_argument("--examples", nargs="*", type=Path, default=examples, help="files of functions to mutate")
    parser.add_argument("--functions", type=int, default=20_000, help="how many to mutate and invent")
    parser.add_argument("--most-studied", type=int, default=500, help="small functions to generalize, seconds each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=lambda count: ["-j", count], default=[])
    return parser.parse_args()


def main() -> None:
    options = arguments()
    options.work.mkdir(parents=True, exist_ok=True)
    # A rule is for every module, and only a small one gets the closer look.
    fast = [options.uncast, "opt", "--no-closer-look"]
    study, aside = corpus(options)
    candidates = discover(study, fast, options)
    trial, learned = options.work / "candidates.rules", options.work / "learned.rules"
    trial.write_text("".join(f"({name} {rule})\n" for name, rule in candidates.items()))
    print("set aside, with the shipped rules")
    before = measure(aside, fast, options.work)
    print(f"with {len(candidates)} candidates")
    gains = paying(before, measure(aside, [*fast, "--rules", str(trial)], options.work))
    kept = [name for name in gains if name in candidates and is_proved(name, candidates[name], options)]
    learned.write_text("".join(f"; Saves {gains[it]} instructions.\n({it} {candidates[it]})\n\n" for it in kept))
    print(f"with the {len(kept)} that pay and are proved, which are in {learned}")
    measure(aside, [*fast, "--rules", str(learned)], options.work)


if __name__ == "__main__":
    main()
