"""Small functions of LLVM IR: reads, mutates and invents them, and measures uncast on them beside InstCombine."""

import json
import random
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

# The text of each function, by its name.
Functions = dict[str, str]

INSTCOMBINE = "instcombine<no-verify-fixpoint>"
CLEAN_UP = ["opt-22", "-S", f"-passes={INSTCOMBINE},aggressive-instcombine,{INSTCOMBINE}"]
# uncast has one budget for a module, so each holds about as many functions as a file of tests does.
FUNCTIONS_PER_MODULE = 12

DEFINITION = re.compile(r"^define [^@\n]*@\"?([^\"(\n]+)\"?\(.*?^}\n", re.M | re.S)
CAST = re.compile(r"= (zext|sext|trunc) ")
# Whatever is no arithmetic on integers, or would need more of its module than the function itself.
FOREIGN = re.compile(r"\b(ptr|half|bfloat|float|double|fp128|bitcast|reduce)\b|[ ,]!|@(?!llvm\.|use\()")
# Each of these words can stand for the others of its group.
ALIKE = [
    ["add", "sub", "mul", "and", "or", "xor"],
    ["shl", "lshr", "ashr"],
    ["udiv", "sdiv", "urem", "srem"],
    ["zext", "sext"],
    ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"],
    ["umin", "umax", "smin", "smax"],
]
FLAGS = re.compile(r" (nuw|nsw|exact|disjoint|nneg|samesign)\b")
BINARY = re.compile(r"(  \S+ = (?:icmp|add|sub|mul|and|or|xor)[a-z ]* i\d+) (\S+), (\S+)$")
WIDTHS = [8, 16, 32, 64]


def definitions(module: str) -> Functions:
    return {match[1]: re.sub(r" #\d+", "", match[0]) for match in DEFINITION.finditer(module)}


def module_of(functions: Iterable[str]) -> str:
    return "declare void @use(...)\n" + "".join(functions)


def renamed(function: str, name: str) -> str:
    return re.sub(r"@[-\w$.]+", f"@{name}", function, count=1)


def size(function: str) -> int:
    """The instructions that give a value."""
    return function.count("\n  %")


def read(path: Path) -> list[str]:
    """The functions of a file that have an integer cast and can stand alone."""
    text = re.sub(r"call void @(?!llvm\.)[\w.]+\(", "call void (...) @use(", path.read_text())
    functions = definitions(re.sub(r"[ \t]*;.*", "", text)).values()
    return [it for it in functions if CAST.search(it) and not FOREIGN.search(it.partition("(")[2])]


def mutated_line(line: str, rng: random.Random) -> str:
    """Another operator, constant, flag or order of operands, or another use. It may also change nothing."""
    kind = rng.randrange(8)
    if kind < 3:
        for group in ALIKE:
            if (word := re.search(rf"(?<=[ .])({'|'.join(group)})(?=[ .])", line.partition("=")[2])) is not None:
                name, _, rest = line.partition("=")
                return f"{name}={FLAGS.sub('', rest[: word.start()] + rng.choice(group) + rest[word.end() :])}"
    elif kind < 5 and (number := re.search(r", (-?\d+)$", line)) and (ty := re.search(r" i(\d+) ", line)):
        old, half = int(number[1]), 1 << (int(ty[1]) - 1)
        new = rng.choice([old + 1, old - 1, old * 2, old // 2, ~old, 0, 1])
        return f"{line[: number.start()]}, {(new + half) % (2 * half) - half}"
    elif kind == 5:
        return FLAGS.sub("", line) if FLAGS.search(line) else re.sub(r"= (add|sub|mul|shl|trunc) ", r"= \1 nuw ", line)
    elif kind == 6 and (binary := BINARY.match(line)):
        return f"{binary[1]} {binary[3]}, {binary[2]}"
    elif kind == 7 and (
        value := re.match(r"  (\S+) = (?:.* to (i\d+)$|(?!icmp|phi|select|.*call)[a-z ]+ (i\d+) )", line)
    ):
        return f"{line}\n  call void (...) @use({value[2] or value[3]} {value[1]})"
    return line


def mutated(function: str, rng: random.Random) -> str:
    """The function with one instruction changed, if one of a few tries changes any."""
    lines = function.split("\n")
    places = [at for at, line in enumerate(lines) if line.startswith("  %")]
    for at in rng.choices(places, k=20):
        if (line := mutated_line(lines[at], rng)) != lines[at]:
            return "\n".join([*lines[:at], line, *lines[at + 1 :]])
    return function


class Inventor:
    """Writes a random function. Its values come from two arguments, so that they have to do with each other."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.narrow, self.wide = sorted(rng.sample(WIDTHS, 2))
        self.lines: list[str] = []

    def emit(self, text: str) -> str:
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def number(self, width: int) -> str:
        bit = 1 << self.rng.choice([0, 1, 3, self.narrow - 1, self.narrow, width - 1])
        half = 1 << (width - 1)
        return str((self.rng.choice([0, -1, bit, bit - 1, -bit, self.rng.randrange(100)]) + half) % (2 * half) - half)

    def test(self, depth: int) -> str:
        width = self.rng.choice([self.narrow, self.wide])
        left = self.value(width, depth - 1)
        return self.emit(f"icmp {self.rng.choice(ALIKE[4])} i{width} {left}, {self.operand(width, depth - 2)}")

    def operand(self, width: int, depth: int) -> str:
        return self.number(width) if self.rng.random() < 0.6 else self.value(width, depth)

    def value(self, width: int, depth: int) -> str:
        rng, kind = self.rng, self.rng.randrange(10)
        if depth <= 0:
            return "%x" if width == self.narrow else "%y"
        if kind < 4 and width == self.narrow:
            return self.emit(f"trunc i{self.wide} {self.value(self.wide, depth - 1)} to i{width}")
        if kind < 4:
            return self.emit(f"{rng.choice(ALIKE[3])} i{self.narrow} {self.value(self.narrow, depth - 1)} to i{width}")
        if kind == 4:
            return self.emit(f"{rng.choice(ALIKE[3])} i1 {self.test(depth - 1)} to i{width}")
        left = self.value(width, depth - 1)
        if kind == 5:
            return self.emit(f"select i1 {self.test(1)}, i{width} {left}, i{width} {self.operand(width, depth - 2)}")
        if kind < 8:
            return self.emit(f"{rng.choice(ALIKE[0])} i{width} {left}, {self.operand(width, depth - 1)}")
        return self.emit(f"{rng.choice(ALIKE[1])} i{width} {left}, {rng.choice([1, 3, self.narrow - 1, width - 1])}")

    def branches(self, width: int) -> str:
        """Two or three blocks that a `br` or a `switch` chooses among, their phi, and one user of that."""
        blocks = ["first", "second"]
        if self.rng.random() < 0.75:
            self.lines.append(f"  br i1 {self.test(2)}, label %first, label %second")
        else:
            blocks.append("third")
            cases = f"i{width} 1, label %second i{width} 7, label %third"
            self.lines.append(f"  switch i{width} {self.value(width, 1)}, label %first [ {cases} ]")
        edges = []
        for block in blocks:
            self.lines.append(f"{block}:")
            edges.append(f"[ {self.number(width) if self.rng.random() < 0.3 else self.value(width, 2)}, %{block} ]")
            self.lines.append("  br label %join")
        self.lines.append("join:")
        phi = self.emit(f"phi i{width} {', '.join(edges)}")
        return self.emit(f"{self.rng.choice(ALIKE[0])} i{width} {phi}, {self.operand(width, 1)}")

    def function(self) -> str:
        width = self.rng.choice([self.narrow, self.wide])
        result = self.branches(width) if self.rng.random() < 0.4 else self.value(width, 4)
        heading = f"define i{width} @f(i{self.narrow} %x, i{self.wide} %y) {{"
        return "\n".join([heading, *self.lines, f"  ret i{width} {result}", "}\n"])


def invented(rng: random.Random) -> Iterator[str]:
    while True:
        if CAST.search(function := Inventor(rng).function()):
            yield function


def cleaned(functions: Functions) -> Functions:
    """What InstCombine and AggressiveInstCombine make of them."""
    text = module_of(functions.values())
    return definitions(subprocess.run(CLEAN_UP, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout)


def optimized(functions: Functions, command: list[str], rules: dict[str, set[str]] | None = None) -> Functions:
    """What `command`, an `uncast opt`, makes of them. `rules` gets the names of the rules that changed each."""
    results: Functions = {}
    texts = iter(functions.values())
    with tempfile.NamedTemporaryFile() as report:
        arguments = [*command, "-q", "-j1", "-", *([] if rules is None else ["--report", report.name])]
        while part := list(islice(texts, FUNCTIONS_PER_MODULE)):
            run = subprocess.run(arguments, input=module_of(part), text=True, stdout=subprocess.PIPE, check=True)
            results |= definitions(run.stdout)
            if rules is not None:
                for change in json.loads(Path(report.name).read_text())["changes"]:
                    rules.setdefault(change["function"], set()).update(change["rules"])
    return results


@dataclass(frozen=True)
class Sizes:
    """Of one function: as it was, after LLVM, after uncast, and after uncast and then LLVM."""

    before: int
    llvm: int
    uncast: int
    both: int

    @property
    def lasting(self) -> int:
        """The size that uncast reaches and that LLVM does not undo."""
        return max(self.uncast, self.both)

    @property
    def is_turned_back(self) -> bool:
        return self.uncast < min(self.before, self.both)


def compared(functions: Functions, results: Functions) -> dict[str, Sizes]:
    stages = [functions, cleaned(functions), results, cleaned(results)]
    return {name: Sizes(*(size(stage[name]) for stage in stages)) for name in functions}


def summary(all_sizes: Iterable[Sizes]) -> str:
    counts: Counter[str] = Counter()
    for sizes in all_sizes:
        counts["functions"] += 1
        counts["shrunk by LLVM"] += sizes.llvm < sizes.before
        counts["matched"] += sizes.uncast <= sizes.llvm < sizes.before
        counts["beaten"] += sizes.lasting < min(sizes.before, sizes.llvm)
        counts["turned back"] += sizes.is_turned_back
    return ", ".join(f"{count} {what}" for what, count in counts.items())
