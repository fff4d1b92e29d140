"""Random loops over bytes and shorts must give the same results with the plugin as without optimization.

Their inputs lie between pages that cannot be read, so a load past what the C reads is a crash.
"""

import argparse
import ctypes
import faulthandler
import mmap
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from programs import ROOT, run

TYPES = {"uint8_t": 1, "int8_t": 1, "uint16_t": 2, "int16_t": 2, "uint32_t": 4}
KERNELS_IN_A_FILE = 20
ITERATIONS = 128
EXTREME_BYTES = bytes([0, 0, 255, 255, 127, 128, 1, 254])


@dataclass
class Kernel:
    text: str
    read_bytes: int
    written_bytes: int


def expression(rng: random.Random, depth: int) -> str:
    """An `int`. `@` and `#` stand for elements of the two inputs. Nothing in it can overflow as a signed number."""
    if depth == 0:
        return rng.choice(
            ["@", "@", "#", "#", "@", "(k & 255)", "k", str(rng.choice([1, 2, 128, 255, rng.randrange(999)]))]
        )
    a, b, shift = expression(rng, depth - 1), expression(rng, rng.randrange(depth)), rng.randrange(1, 17)
    low, high = rng.choice([(0, 255), (0, 255), (-128, 127), (-32768, 32767), (0, 65535), (0, 1023), (16, 235)])
    return rng.choice(
        [
            f"add({a}, {b})",
            f"add({a}, {b})",
            f"add({a}, mul({b}, -1))",
            f"add(mul({a}, {rng.randrange(-200, 200)}), mul({b}, {rng.randrange(40000) >> rng.randrange(12)}))",
            f"(mul({a}, {b}) >> {shift})",
            f"(add(add({a}, {b}), {rng.randrange(3)}) >> {rng.randrange(1, 3)})",
            f"(add({a}, {1 << shift - 1}) >> {shift})",
            f"({a} >> (k & {rng.choice([7, 15, 31])}))",
            f"mul({a}, 1u << (k & {rng.choice([7, 15, 31])}))",
            f"({a} {rng.choice('&|^')} {b})",
            f"({rng.choice(list(TYPES)[:4])})({a})",
            f"clamp({a}, {low}, {high})",
            f"clip({a}, {rng.randrange(7)})",
            f"distance({a}, {b})",
            f"({a} {rng.choice(['<', '==', '>='])} {b} ? {expression(rng, 0)} : {rng.choice(['0', '-1', '#'])})",
        ]
    )


def kernel(rng: random.Random, name: str) -> Kernel:
    source, result = rng.choices(list(TYPES), weights=[8, 1, 3, 2, 1], k=2)
    stride, channels = rng.choice([1, 1, 2, 2, 3, 4, 4, 6, 8, 16]), rng.choice([1, 1, 2, 3, 4, 4, 8])
    shared, used, lines = expression(rng, rng.randrange(1, 4)), set(), []
    for channel in range(channels):
        text = rng.choice([shared] * 4 + [expression(rng, rng.randrange(3))])
        while at := next((mark for mark in "@#" if mark in text), None):
            used.add(offset := rng.choice([channel, channel + stride // 2, rng.randrange(stride)]) % stride)
            text = text.replace(at, f"(int){'a' if at == '@' else 'b'}[{stride} * i + {offset} - FIRST]", 1)
        lines.append(f"    out[{channels} * i + {channel}] = {text};\n".replace("FIRST", "{first}"))
    first, last = min(used, default=0), max(used, default=0)
    head = f"void {name}(const {source} *restrict a, const {source} *restrict b, {result} *restrict out, int k, long n)"
    text = f"{head} {{\n  for (long i = 0; i < n; i++) {{\n{''.join(lines).format(first=first)}  }}\n}}\n"
    read = stride * (ITERATIONS - 1) + last - first + 1
    return Kernel(text, read * TYPES[source], channels * ITERATIONS * TYPES[result])


PRELUDE = """#include <stdint.h>
static int add(int a, int b) { return (unsigned)a + (unsigned)b; }
static int mul(int a, int b) { return (unsigned)a * (unsigned)b; }
static int clamp(int a, int low, int high) { return a < low ? low : a > high ? high : a; }
static int clip(int a, int shift) { return (a & -(256 << shift)) == 0 ? a >> shift : a < 0 ? 0 : 255; }
static int distance(int a, int b) { return a > b ? (unsigned)a - b : (unsigned)b - a; }
"""


class Fenced:
    """Memory between two pages that cannot be read."""

    def __init__(self, pages: int) -> None:
        self.map = mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE)
        self.start = ctypes.addressof(ctypes.c_char.from_buffer(self.map)) + mmap.PAGESIZE
        self.end = self.start + pages * mmap.PAGESIZE
        for fence in (self.start - mmap.PAGESIZE, self.end):
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), mmap.PAGESIZE, 0)

    def holding(self, data: bytes, at_end: bool) -> ctypes.c_void_p:
        address = self.end - len(data) if at_end else self.start
        ctypes.memmove(address, data, len(data))
        return ctypes.c_void_p(address)


def check(plugin: Path, seed: int, work: Path) -> tuple[int, int]:
    """How many loops the plugin changed, and how many kernels then give other results."""
    rng = random.Random(seed)
    kernels = [kernel(rng, f"kernel{index}") for index in range(KERNELS_IN_A_FILE)]
    source, plain, fast = (work / f"{seed}.{end}" for end in ("c", "plain.so", "fast.so"))
    source.write_text(PRELUDE + "".join(each.text for each in kernels))
    clang: list[str | Path] = ["clang-22", "-w", "-shared", "-fPIC", source]
    run(*clang, "-o", plain)
    flags = ["-O3", f"-fpass-plugin={plugin}", "-Rpass=uncast", *(["-march=native"] if seed % 2 else [])]
    remarks = subprocess.run([*clang, *flags, "-o", fast], capture_output=True, text=True, check=True).stderr
    if "panicked" in remarks:
        sys.exit(f"seed {seed}: {remarks}")
    libraries, inputs, wrong = [ctypes.CDLL(str(path)) for path in (plain, fast)], [Fenced(4), Fenced(4)], 0
    for index, each in enumerate(kernels):
        for trial in range(8):
            choices = EXTREME_BYTES if trial % 4 < 2 else bytes(range(256))
            a, b = (it.holding(bytes(rng.choices(choices, k=each.read_bytes)), trial % 2 == 0) for it in inputs)
            k = rng.choice([rng.randrange(256), rng.randrange(-(2**31), 2**31)])
            outputs = [ctypes.create_string_buffer(each.written_bytes) for _ in libraries]
            for library, output in zip(libraries, outputs, strict=True):
                library[f"kernel{index}"](a, b, output, k, ctypes.c_long(ITERATIONS))
            if outputs[0].raw != outputs[1].raw:
                print(f"seed {seed}: with k = {k}, the results differ for\n{each.text}", flush=True)
                wrong += 1
                break
    return remarks.count("proved a faster body"), wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=int, help=f"how many files of {KERNELS_IN_A_FILE} loops")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--plugin", type=Path, default=ROOT / "target/release/libuncast_plugin.so")
    options = parser.parse_args()
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(options.first_seed, options.first_seed + options.files)
        changed, wrong = map(sum, zip(*(check(options.plugin, seed, Path(folder)) for seed in seeds), strict=True))
    print(f"{options.files * KERNELS_IN_A_FILE} loops, {changed} changed, {wrong} wrong")
    return int(wrong > 0 or changed == 0)


if __name__ == "__main__":
    sys.exit(main())
