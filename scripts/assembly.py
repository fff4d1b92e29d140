"""Takes clang's assembly apart, and simulates its loops with llvm-mca."""

import re
import subprocess

# With these flags the assembly names the block of IR that each label stands for.
FLAGS = ["-S", "-fno-discard-value-names"]
LOOP = re.compile(r"^(\.LBB\w+): +// %(\S+)\n(?:[^.].*\n)*?\t[\w.]+\t.*\1\n", re.MULTILINE)


def functions(assembly: str) -> dict[str, str]:
    """The text of each function, with its constants."""
    return dict(re.findall(r"-- Begin function (\w+)\n(.*?)-- End function", assembly, re.DOTALL))


def hot_parts(function: str) -> dict[str, str]:
    """The AArch64 loops of one block, by name. A function without any loop is one part."""
    if "Loop Header" in function:
        return {found[2]: found[0] for found in LOOP.finditer(function)}
    # The copy for pointers that overlap comes last, and does not run.
    function = function.split("// %overlap")[0]
    code = "".join(re.findall(r"^(?:\.LBB\w+:|\t[a-z]).*\n", function, re.MULTILINE))
    # The arguments of the next call must not wait for what this one left in their registers.
    overwritten = sorted(set(re.findall(r"^\t\w+\t[wx]([0-7]),", code, re.MULTILINE)))
    return {"all": code + "".join(f"\tmov\tx{number}, #0\n" for number in overwritten)}


def cycles(code: str, processor: str) -> int:
    """Of a hundred rounds."""
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={processor}", "--all-views=false", "--summary-view"]
    summary = subprocess.run(command, input=code, capture_output=True, text=True, check=True).stdout
    return int(summary.split("Total Cycles:")[1].split()[0])


def simulated_speeds(before: str, after: str, processor: str) -> dict[str, float]:
    """The speed of each part of an AArch64 function that has changed, over its speed before."""
    old, new = hot_parts(before), hot_parts(after)
    changed = [name for name in old if name in new and old[name] != new[name]]
    return {name: cycles(old[name], processor) / cycles(new[name], processor) for name in changed}
