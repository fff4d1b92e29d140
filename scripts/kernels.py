"""Random C kernels of the kinds that codecs have. `tests/kernels/prelude.h` defines the macros that they use.

None has undefined behaviour for any input, any stride, and any count up to `MAX_COUNT`.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# The longest loop that tests/kernels/harness.c asks for.
MAX_COUNT = 4200
RANGES = {
    "uint8_t": (0, 255),
    "int8_t": (-128, 127),
    "uint16_t": (0, 65535),
    "int16_t": (-32768, 32767),
    "int32_t": (-(2**31), 2**31 - 1),
}
INT = RANGES["int32_t"]
CLAMPS = [(0, 255), (0, 255), (-128, 127), (-32768, 32767), (0, 65535), (0, 1023), (16, 235)]


@dataclass(frozen=True)
class Int:
    """A C expression of type `int`, and its range. Arithmetic is signed where it cannot overflow, as in real code."""

    text: str
    low: int = INT[0]
    high: int = INT[1]

    def __str__(self) -> str:
        return self.text

    def combine(self, operator: str, other: "Int", ends: list[int]) -> "Int":
        if INT[0] <= min(ends) and max(ends) <= INT[1]:
            return Int(f"({self} {operator} {other})", min(ends), max(ends))
        return Int(f"(int)((unsigned){self} {operator} {other})")

    def __add__(self, other: "Int") -> "Int":
        return self.combine("+", other, [self.low + other.low, self.high + other.high])

    def __sub__(self, other: "Int") -> "Int":
        return self.combine("-", other, [self.low - other.high, self.high - other.low])

    def __mul__(self, other: "Int") -> "Int":
        return self.combine("*", other, [a * b for a in (self.low, self.high) for b in (other.low, other.high)])

    def __rshift__(self, count: int) -> "Int":
        return Int(f"({self} >> {count})", self.low >> count, self.high >> count) if count else self

    def __and__(self, mask: int) -> "Int":
        return Int(f"({self} & {mask})", 0, mask)

    def __abs__(self) -> "Int":
        if self.low == INT[0]:
            return Int(f"distance({self}, 0)")
        return Int(f"__builtin_abs({self})", 0, max(-self.low, self.high))

    def rounded(self, count: int) -> "Int":
        return (self + number(1 << count - 1)) >> count if count else self

    def clamped(self, low: int, high: int) -> "Int":
        return Int(f"clamp({self}, {low}, {high})", low, high)

    def to(self, kind: str) -> "Int":
        return Int(f"({kind}){self}", *RANGES[kind])


def number(value: int) -> Int:
    return Int(str(value), value, value)


def total(terms: Sequence[Int]) -> Int:
    return sum(terms[1:], terms[0])


def loop(variable: str, end: int | str, *body: str) -> str:
    lines = "".join(f"  {line}\n" for part in body for line in part.splitlines())
    return f"for (long {variable} = 0; {variable} < {end}; {variable}++) {{\n{lines}}}"


# Gives an element of one input, which may be another one each time.
Source = Callable[[], Int]


class Writer:
    """Writes one kernel. The method that is named for a family gives its body."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        first, other, result = rng.choices(list(RANGES), weights=[8, 2, 2, 4, 1], k=3)
        self.types = {"a": first, "b": rng.choice([first, first, other]), "out": rng.choice([first, result])}

    def _at(self, buffer: str, index: str) -> Int:
        return Int(f"AT({buffer}, {index})", *RANGES[self.types[buffer]])

    def _expression(self, sources: Sequence[Source], depth: int) -> Int:
        rng = self.rng
        if depth == 0:
            others = [Int("k") & 255, Int("k"), number(rng.choice([1, 2, 128, 255, rng.randrange(999)]))]
            return rng.choice(sources)() if rng.random() < 0.7 else rng.choice(others)
        a, b = self._expression(sources, depth - 1), self._expression(sources, rng.randrange(depth))
        leaf, shift, mask = self._expression(sources, 0), rng.randrange(1, 17), rng.choice([7, 15, 31])
        hull = min(a.low, b.low), max(a.high, b.high)
        return rng.choice(
            [
                a + b,
                a + b,
                a - b,
                a * number(rng.randrange(-200, 200)) + b * number(rng.randrange(40000) >> rng.randrange(12)),
                (a * b) >> shift,
                (a * b).rounded(rng.choice([8, 15, 16, shift])),
                (a + b + number(rng.randrange(3))) >> rng.randrange(1, 3),
                a.rounded(shift),
                Int(f"({a} >> (k & {mask}))", min(a.low, 0), max(a.high, 0)),
                Int(f"(int)((unsigned){a} << (k & {mask}))"),
                Int(f"({a} {rng.choice('&|^')} {b})"),
                a & rng.choice([1, 15, 63, 240, 255]),
                Int(f"({a} / {rng.choice([2, 3, 9, 10, 255])})", min(a.low, 0), max(a.high, 0)),
                a.to(rng.choice(list(RANGES)[:4])),
                a.clamped(*rng.choice(CLAMPS)),
                Int(f"clip({a}, {rng.randrange(7)})", 0, 255),
                Int(f"{rng.choice(['min', 'max'])}({a}, {b})", *hull),
                abs(a - b),
                Int(f"({a} {rng.choice(['<', '==', '>='])} {b} ? {leaf} : {rng.choice(['0', '-1', 'k'])})"),
            ]
        )

    def _filter(self, values: Sequence[Int], weights: Sequence[Int] = ()) -> Int:
        """A weighted sum that is scaled back."""
        rng, bits = self.rng, self.rng.choice([2, 4, 6, 7, 8, 14, 16])
        least = rng.choice([0, -(1 << bits) // 4])
        weights = weights or [number(rng.randrange(least, (2 << bits) // len(values) + 2)) for _ in values]
        return total([a * b for a, b in zip(values, weights, strict=True)]).rounded(bits)

    def _fitted(self, value: Int) -> Int:
        return value.clamped(*RANGES[self.types["out"]]) if self.rng.random() < 0.5 else value

    def _alike(self, count: int, make: Callable[[int], str]) -> list[str]:
        """Statements that mostly make the same random choices, as the channels of a pixel do."""
        state, statements = self.rng.getstate(), []
        for index in range(count):
            if random.Random(self.rng.random() + index).random() < 0.85:
                self.rng.setstate(state)
            statements.append(make(index))
        return statements

    def _term(self, a: Source, b: Source) -> Int:
        """What a reduction takes from one round."""
        rng, x, y = self.rng, a(), b()
        low, high = (x & 15) - number(rng.choice([0, 8])), ((x & 255) >> 4) - number(rng.choice([0, 8]))
        test = f"{x} {rng.choice(['<', '==', '!=', '>='])} {rng.choice([y, y, Int('k') & 255, number(0)])}"
        usual = [
            x,
            x * y,
            x * y,
            x * x,
            abs(x - y),
            abs(x - y),
            (x - y) * (x - y),
            x - y,
            abs(x),
            Int(f"({test})", 0, 1),
        ]
        rare = [low * y, low * y + high * b(), x * y + a() * b(), (x * y) >> rng.randrange(1, 16)]
        rare += [x * number(rng.randrange(-300, 300)), Int(f"({test} ? {x} : 0)", min(x.low, 0), x.high)]
        return rng.choice([*usual, *rare, *(self._expression([a, b], depth) for depth in (1, 2, 3))])

    def _reduction(self, name: str, term: Int, count: int) -> tuple[str, str]:
        """The declaration of a variable, and the statement that takes one of `count` terms into it."""
        rng = self.rng
        start = rng.choice(["0", "0", "0", "(k & 255)"])
        match rng.choice(["sum"] * 5 + ["extreme", "extreme", "bits", "any"]):
            case "sum":
                fits = max(-term.low, term.high) * count + 255 <= INT[1]
                kind = rng.choice(["int" if fits else "uint32_t"] * 5 + ["uint32_t", "int64_t", "uint16_t", "uint8_t"])
                addend = f"(unsigned){term}" if kind in ("uint16_t", "uint8_t") else term
                return f"{kind} {name} = {start};", f"{name} {rng.choice('+++++-')}= {addend};"
            case "extreme":
                choose, start = rng.choice([("max", start), ("max", str(term.low)), ("min", str(term.high))])
                return f"int {name} = {start};", f"{name} = {choose}({name}, {term});"
            case "bits":
                operator = rng.choice("|&^")
                return f"int {name} = {-1 if operator == '&' else start};", f"{name} {operator}= {term};"
            case _:
                test = f"{term} {rng.choice(['>', '==', '!='])} {rng.choice([0, 0, term.high - 1, 200])}"
                start, step = rng.choice([("0", f"{name} |= {test};"), ("1", f"if ({test}) {name} = 0;")])
                return f"int {name} = {start};", step

    def pixels(self) -> list[str]:
        """Interleaved channels in and out."""
        rng = self.rng
        step, channels = rng.choice([1, 1, 1, 2, 2, 3, 4, 4, 6, 8, 16]), rng.choice([1, 1, 1, 2, 3, 4, 4, 8])
        place = rng.choice(["i"] * 9 + ["(n - 1 - i)"])

        def statement(channel: int) -> str:
            def source(buffer: str) -> Source:
                offsets = [channel, channel, channel + step // 2, rng.randrange(step)]
                return lambda: self._at(buffer, f"{step} * i + {rng.choice(offsets) % step}")

            value = self._expression([source("a"), source("b")], rng.randrange(1, 4))
            return f"AT(out, {channels} * {place} + {channel}) = {value};"

        return [loop("i", "n", *self._alike(channels, statement))]

    def planes(self) -> list[str]:
        """A colour matrix from planes to interleaved channels, or back."""
        rng, count = self.rng, self.rng.choice([2, 3, 3, 4])
        indexes = [f"{count} * i + {{}}", "{} * stride + i"]
        source, target = rng.sample(indexes, 2)
        values = [self._at("a", source.format(at)) - number(rng.choice([0, 0, 16, 128])) for at in range(count)]
        reads = [f"int v{at} = {value};" for at, value in enumerate(values)]
        values = [Int(f"v{at}", value.low, value.high) for at, value in enumerate(values)]
        results = [rng.choice([self._fitted(self._filter(values))] * 4 + [value]) for value in values]
        return [loop("i", "n", *reads, *(f"AT(out, {target.format(at)}) = {it};" for at, it in enumerate(results)))]

    def rows(self) -> list[str]:
        """A filter along or across short rows, with constant taps or those in `b`."""
        rng, taps = self.rng, range(self.rng.choice([2, 3, 4, 6, 8]))
        step, width = rng.choice(["1", "1", "stride"]), rng.choice(["n", "n", "n", "4", "8", "16", "17"])
        weights = rng.choice([[], [self._at("b", str(tap)) for tap in taps]])
        value = self._filter([self._at("a", f"y * stride + x + {tap} * {step}") for tap in taps], weights)
        store = f"AT(out, y * stride + x) = {self._fitted(value)};"
        return [loop("y", "4 + (k & 1)", loop("x", width, store))]

    def sums(self) -> list[str]:
        """One or two reductions over a loop of any length, or of a fixed one."""
        rng = self.rng
        count, step = rng.choice([MAX_COUNT] * 8 + [4, 8, 12, 16, 32, 64, 256]), rng.choice([1, 1, 1, 1, 2, 3, 4])
        a, b = (lambda it=it: self._at(it, f"{step} * i + {rng.randrange(step)}") for it in "ab")
        names = ["s", "t"][: rng.choice([1, 1, 2])]
        starts, steps = zip(*(self._reduction(name, self._term(a, b), count) for name in names), strict=True)
        # A running value that is stored must not be regrouped.
        store = rng.choice([[]] * 8 + [["AT(out, i) = s;"], [f"AT(out, i) = {self._expression([a, b], 2)};"]])
        body = loop("i", "n" if count == MAX_COUNT else count, *steps, *store)
        return [*starts, body, "return s;" if len(names) == 1 else "return (uint64_t)t * 1000003 + s;"]

    def groups(self) -> list[str]:
        """A reduction of each group of a fixed size, which is stored, or scaled and summed as a float."""
        rng, size = self.rng, self.rng.choice([4, 8, 16, 16, 32, 32])
        a = lambda: self._at("a", f"{size} * i + j")  # noqa: E731
        b = lambda: self._at("b", f"{size} * {rng.choice(['i', 'i', '0'])} + j + {rng.choice([0, 0, size])}")  # noqa: E731
        start, step = self._reduction("s", self._term(a, b), size)
        end = rng.choice(["all += s * (AT(b, i) * 0.37f);", "all += (float)s;", "AT(out, i) = s;"])
        return ["float all = 0;", loop("i", "n / 8", start, loop("j", size, step), end), "return bits(all);"]

    def blocks(self) -> list[str]:
        """A block of a fixed size, with a value for each element or one for all."""
        rng = self.rng
        width, height = rng.choice([(4, 4), (4, 4), (8, 8), (8, 8), (8, 4), (4, 8), (16, 4), (16, 16), (2, 2), (6, 3)])
        first, second, place = (f"y * {rng.choice(['stride', 'stride', width, 32])} + x" for _ in range(3))
        a = lambda: self._at("a", first + rng.choice(["", "", "", " + 1", " + stride"]))  # noqa: E731
        b = lambda: self._at("b", rng.choice([second, second, second, "x", "y", f"x * {height} + y"]))  # noqa: E731
        if rng.random() < 0.4:
            start, step = self._reduction("s", self._term(a, b), width * height)
            return [start, loop("y", height, loop("x", width, step)), "return s;"]
        value = self._expression([a, a, b, b, lambda: self._at("out", place)], rng.randrange(1, 4))
        return [loop("y", height, loop("x", width, f"AT(out, {place}) = {self._fitted(value)};"))]

    def _butterflies(self, values: list[Int], scale: int, statements: list[str]) -> list[Int]:
        """A transform of one row or column. Without a scale it is Hadamard's."""
        if len(values) == 1:
            return values
        half, named = len(values) // 2, []
        pairs = list(zip(values[:half], reversed(values[half:]), strict=True))
        for value in [a + b for a, b in pairs] + [a - b for a, b in pairs]:
            named.append(Int(f"v{len(statements)}", value.low, value.high))
            statements.append(f"int {named[-1]} = {value};")
        even, odd = self._butterflies(named[:half], scale, statements), named[half:]
        if scale and half > 1:
            rows = [[it * number(self.rng.randint(-(1 << scale), 1 << scale)) for it in odd] for _ in odd]
            odd = [total(row).rounded(scale) for row in rows]
        else:
            odd = self._butterflies(odd, scale, statements)
        return [value for pair in zip(even, odd, strict=True) for value in pair]

    def transforms(self) -> list[str]:
        """Rows and then columns. The result is stored, added to a prediction, or summed as a cost."""
        rng, size, scale = self.rng, self.rng.choice([4, 4, 4, 8]), self.rng.choice([0, 0, 1, 6, 8, 12, 15])
        pitch, lanes = rng.choice(["stride", size, 32]), range(size)
        values = [self._at("a", f"i * {pitch} + {at}") for at in lanes]
        if rng.random() < 0.5:
            values = [value - self._at("b", f"i * {pitch} + {at}") for at, value in enumerate(values)]
        across: list[str] = []
        results, kind = self._butterflies(values, scale, across), rng.choice(["int32_t", "int32_t", "int16_t"])
        across += [f"middle[i][{at}] = {value};" for at, value in enumerate(results)]
        bounds = (min(it.low for it in results), max(it.high for it in results)) if kind == "int32_t" else RANGES[kind]
        down: list[str] = []
        results = self._butterflies([Int(f"middle[{at}][i]", *bounds) for at in lanes], scale, down)
        use, shift, pitch = rng.choice(["store", "add", "cost"]), rng.randrange(7), rng.choice(["stride", size])
        for at, value in enumerate(results):
            place = self._at("out", f"{at} * {pitch} + i")
            if use == "cost":
                down.append(f"cost += {abs(value)};")
            else:
                added = (place + value.rounded(shift)).clamped(*RANGES[self.types["out"]])
                down.append(f"{place} = {added if use == 'add' else value.rounded(shift)};")
        start = [f"{kind} middle[{size}][{size}];", "uint32_t cost = 0;"]
        return [*start, loop("i", size, *across), loop("i", size, *down), "return cost;"]

    def quantizers(self) -> list[str]:
        """Scales magnitudes, keeps their signs, and may store them in another order."""
        rng, size = self.rng, self.rng.choice([16, 16, 64])
        order = rng.choice([list(range(size)), rng.sample(range(size), size)])
        x, scale = Int("x", *RANGES[self.types["a"]]), self._at("b", "j")
        level = (abs(x) * scale + self._at("b", f"j + {size}")) >> rng.choice([8, 15, 16, 17])
        level = rng.choice([level.clamped(-2047, 2047), level >> 1])
        body = [f"int j = order[i], x = AT(a, j), level = {level};", "AT(out, i) = x < 0 ? -level : level;"]
        table = f"static const uint8_t order[] = {{{', '.join(map(str, order))}}};"
        return [table, "int any = 0;", loop("i", size, *body, "any |= level != 0;"), "return any;"]

    def carried(self) -> list[str]:
        """Each round uses a value of the one before, or a small table."""
        rng, size = self.rng, self.rng.choice([4, 16, 32])
        x, last = (Int(name, *RANGES[self.types["a"]]) for name in ("x", "last"))
        entry = Int(f"table[x & {size - 1}]", 0, 255)
        value = self._expression([lambda: x, lambda: rng.choice([last, last, entry])], rng.randrange(1, 4))
        table = f"static const uint8_t table[] = {{{', '.join(str(rng.randrange(256)) for _ in range(size))}}};"
        body = loop("i", "n", "int x = AT(a, i);", f"AT(out, i) = {value};", "last = x;")
        return [table, f"int last = ({self.types['a']})k;", body, "return last;"]

    def floats(self) -> list[str]:
        """Conversions to or from float. The harness's floats are less than 512 in size."""
        rng, factor = self.rng, self.rng.choice(["0.5f", "127.0f", "0.00390625f", "(k & 255) * 0.1f"])
        if rng.random() < 0.5:
            self.types["a"] = "float"
            value = self._fitted(Int(f"(int)(AT(a, i) * {factor} + {rng.choice(['0', '0.5f'])})", -(2**17), 2**17))
            return [loop("i", "n", f"AT(out, i) = {value};")]
        value = self._expression([lambda: self._at("a", "i"), lambda: self._at("b", "i")], rng.randrange(3))
        self.types["out"] = "float"
        return [loop("i", "n", f"AT(out, i) = {value} * {factor};")]

    def may_overlap(self) -> bool:
        """Whether C lets `out` point into `a`."""
        first, result = (self.types[name].removeprefix("u") for name in ("a", "out"))
        return "float" not in (first, result) and (first == result or "int8_t" in (first, result))


# Each family, and how often it comes.
FAMILIES = {
    "pixels": 5,
    "planes": 2,
    "rows": 2,
    "sums": 5,
    "groups": 2,
    "blocks": 4,
    "transforms": 2,
    "quantizers": 1,
    "carried": 1,
    "floats": 1,
}


def kernel(seed: int, families: Sequence[str]) -> tuple[str, str]:
    """A name and a definition."""
    writer = Writer(seed)
    (family,) = writer.rng.choices(families, [FAMILIES[name] for name in families])
    body: list[str] = getattr(writer, family)()
    if not body[-1].startswith("return"):
        body.append("return 0;")
    macro = "OVERLAPPING_KERNEL" if writer.may_overlap() and writer.rng.random() < 0.4 else "KERNEL"
    name, lines = f"{family}_{seed}", "".join(f"  {line}\n" for part in body for line in part.splitlines())
    return name, f"{macro}({name}, {', '.join(writer.types.values())}) {{\n{lines}}}\n"
