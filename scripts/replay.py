"""Z3 and cvc5 must find no solution of a query that the normal forms refuted while real code was compiled."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import HELD_OUT, RECIPES, ROOT, Program, compile_sources, fetch

KERNELS = Program("kernels", [ROOT / "benches/kernels.c"], ["-O3", "-march=x86-64-v3", "--target=x86_64-linux-gnu"])
# Each solver's command, with its limit in milliseconds. Without `--fp-exp`, cvc5 knows no `half`.
SOLVERS = {"z3": ["z3", "-t:{}"], "cvc5": ["cvc5", "--fp-exp", "--tlimit-per={}"]}
# A solver that overruns its own limit so many times is stopped.
GRACE = 5


def record(program: Program, plugin: Path, work: Path) -> list[Path]:
    """The distinct queries that the normal forms refute in one program."""
    folder = work / f"{program.name}-queries"
    os.environ["UNCAST_RECORD_QUERIES"] = str(folder)
    compile_sources(program, [f"-fpass-plugin={plugin}"], work / program.name)
    return sorted(folder.glob("*.smt2"))


def answer(solver: str, query: Path, seconds: float) -> str:
    """`unsat`, `sat` or `open`. A query that the solver cannot read is an error."""
    command = [*(word.format(round(1000 * seconds)) for word in SOLVERS[solver]), str(query)]
    try:
        finished = subprocess.run(command, capture_output=True, text=True, timeout=GRACE * seconds)
    except subprocess.TimeoutExpired:
        return "open"
    said = finished.stdout.strip()
    if said in ("unknown", "timeout"):
        return "open"
    if said not in ("sat", "unsat"):
        raise RuntimeError(f"{solver} failed on\n{query.read_text()}{said}{finished.stderr}")
    return said


def replay(name: str, queries: list[Path], sample: int | None, seconds: float) -> bool:
    """Prints the shares of one set of queries. Returns whether some were confirmed and none was refuted."""
    chosen = random.Random(0).sample(queries, min(sample or len(queries), len(queries)))
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = pool.map(lambda query: {solver: answer(solver, query, seconds) for solver in SOLVERS}, chosen)
        for query, answers in zip(chosen, rows, strict=True):
            counts.update(solver for solver, said in answers.items() if said == "unsat")
            if "sat" in answers.values():
                counts["WRONG"] += 1
                print(f"a solver found a solution, {answers}:\n{query.read_text()}", file=sys.stderr)
            else:
                counts["confirmed" if "unsat" in answers.values() else "open"] += 1
    share = {key: f"{counts[key] / max(len(chosen), 1):.1%}" for key in (*SOLVERS, "confirmed", "open")}
    print(
        f"{name}: {len(chosen)} of {len(queries)} queries replayed; {share['confirmed']} confirmed"
        f" (z3 {share['z3']}, cvc5 {share['cvc5']}), {share['open']} open, {counts['WRONG']} wrong",
        flush=True,
    )
    return counts["confirmed"] > 0 and counts["WRONG"] == 0


def main() -> int:
    recipes = RECIPES + HELD_OUT
    names = [KERNELS.name, *(recipe[0] for recipe in recipes)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the code to compile")
    parser.add_argument("--queries", type=Path, help="in place of that, a folder that UNCAST_RECORD_QUERIES filled")
    parser.add_argument("--sample", type=int, help="how many queries of each set to replay [default: all]")
    parser.add_argument("--seconds", type=float, default=10, help="for each solver and query")
    parser.add_argument("--plugin", type=Path, default=ROOT / "target/release/libuncast_plugin.so")
    options = parser.parse_args()
    if options.queries:
        recorded = sorted(options.queries.glob("*.smt2"))
        return int(not replay(str(options.queries), recorded, options.sample, options.seconds))
    with tempfile.TemporaryDirectory() as folder:
        work, wanted = Path(folder), [recipe for recipe in recipes if recipe[0] in options.only]
        programs = fetch(work, wanted) if wanted else []
        sets = {"programs": programs, "kernels": [KERNELS] if KERNELS.name in options.only else []}
        passed = []
        for name, members in sets.items():
            if members:
                found = {query.name: query for it in members for query in record(it, options.plugin.resolve(), work)}
                passed.append(replay(name, sorted(found.values()), options.sample, options.seconds))
        return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
