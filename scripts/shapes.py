"""Generators of code that is large in one dimension, for the benchmarks of scale."""

from collections.abc import Callable, Iterable
from random import Random

PREAMBLE = 'target triple = "x86_64-unknown-linux-gnu"\ndeclare void @llvm.assume(i1)\ndeclare void @sink(i16)\n'


def function(signature: str, body: Iterable[str], last: str = "ret void") -> str:
    return "\n".join([f"define {signature} {{", *body, last, "}\n"])


def narrowable(index: int, wide: str) -> str:
    """A sum that is computed in 64 bits from `wide`, of which only 16 are used."""
    return f"""%sum{index} = add i64 {wide}, {index % 251 + 2}
        %low{index} = trunc i64 %sum{index} to i16
        call void @sink(i16 %low{index})"""


def lossless_if_small(index: int) -> str:
    """A truncation and an extension of `%n` that cancel where `%n` is known to be below 2^32."""
    return f"""%cut{index} = trunc i64 %n to i32
        %back{index} = zext i32 %cut{index} to i64
        store volatile i64 %back{index}, ptr %out"""


def is_small(index: int) -> str:
    """A bound on `%n` that is tighter than all before it."""
    return f"%small{index} = icmp ult i64 %n, {4_000_000_000 - 7 * index}"


def functions(count: int) -> str:
    bodies = (["%wide = sext i16 %x to i64", narrowable(index, "%wide")] for index in range(count))
    return PREAMBLE + "".join(function(f"void @f{index}(i16 %x)", body) for index, body in enumerate(bodies))


def large_block(count: int) -> str:
    def step(index: int) -> str:
        return f"""%loaded{index} = load i16, ptr %in
            %wide{index} = sext i16 %loaded{index} to i64
            {narrowable(index, f"%wide{index}")}"""

    return PREAMBLE + function("void @f(ptr %in)", map(step, range(count)))


def many_users(count: int) -> str:
    users = (narrowable(index, "%wide") for index in range(count))
    return PREAMBLE + function("void @f(i16 %x)", ["%wide = sext i16 %x to i64", *users])


def deep_branches(count: int) -> str:
    def level(index: int) -> str:
        return f"""{is_small(index)}
            br i1 %small{index}, label %inside{index}, label %done
            inside{index}:
            {lossless_if_small(index)}"""

    return PREAMBLE + function("void @f(i64 %n, ptr %out)", [*map(level, range(count)), "br label %done", "done:"])


def many_assumes(count: int) -> str:
    def step(index: int) -> str:
        return f"{is_small(index)}\ncall void @llvm.assume(i1 %small{index})\n{lossless_if_small(index)}"

    return PREAMBLE + function("void @f(i64 %n, ptr %out)", map(step, range(count)))


def chain(count: int) -> str:
    """A hash of 16 bits, each step of which C promotes to `int`. Every cast can go."""
    random = Random(0)

    def step(index: int) -> str:
        operand = random.choice(["%wide_key", "%wide_key", str(random.randrange(3, 1000, 2))])
        return f"""%wide{index} = zext i16 %state{index} to i32
            %mixed{index} = {random.choice(["add", "sub", "mul", "xor"])} i32 %wide{index}, {operand}
            %state{index + 1} = trunc i32 %mixed{index} to i16"""

    body = ["%wide_key = zext i16 %key to i32", *map(step, range(count))]
    return PREAMBLE + function("i16 @f(i16 %state0, i16 %key)", body, f"ret i16 %state{count}")


def fixed_point_filter(stages: int) -> str:
    """C source of an unrolled lattice filter in Q14 arithmetic, one line for each stage."""
    random = Random(0)

    def stage(index: int) -> str:
        mixed = f"(int16_t)(sample {random.choice('+-^')} state[{index}])"
        return f"  sample = ((int64_t){mixed} * gain[{index}] + {random.randrange(1, 1 << 13)}) >> 14;"

    heading = ["#include <stdint.h>", "int16_t filter(int16_t sample, const int16_t *state, const int16_t *gain) {"]
    return "\n".join([*heading, *map(stage, range(stages)), "  return sample;", "}\n"])


SHAPES: dict[str, Callable[[int], str]] = {
    "functions": functions,
    "instructions in one block": large_block,
    "users of one cast": many_users,
    "depth of branches": deep_branches,
    "assumptions": many_assumes,
    "steps in one chain": chain,
}
