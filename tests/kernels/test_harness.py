"""The harness of the random kernels must notice each kind of fault."""

import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
RIGHT = """
  int sum = 0;
  for (long i = 0; i < n; i++) sum += AT(out, i) = AT(a, i) | 1;
  return sum;
"""
FAULTS = {
    "a sum that wraps": RIGHT.replace("int sum", "uint16_t sum"),
    "one wrong byte": RIGHT.replace("return", "if (n == 33) out[32] ^= 2; return"),
    "a load past the end": RIGHT.replace("return", "if (n) *(volatile uint8_t *)&a[n]; return"),
    "a load before the start": RIGHT.replace("return", "if (n) *(volatile uint8_t *)&a[-1]; return"),
    "a store of an old byte": RIGHT.replace("return", "if (n) ((volatile uint8_t *)out)[n] += 0; return"),
    "another order": RIGHT.replace("long i = 0; i < n; i++", "long i = n; i-- > 0;"),
}


def build(output: Path, *arguments: str | Path) -> Path:
    subprocess.run(["clang-22", "-w", f"-I{FOLDER}", *arguments, "-o", output], check=True)
    return output


def library(output: Path, body: str, *flags: str) -> Path:
    source = output.with_suffix(".c")
    source.write_text(f'#include "prelude.h"\nOVERLAPPING_KERNEL(kernel, uint8_t, uint8_t, uint8_t) {{{body}}}')
    return build(output, "-shared", "-fPIC", *flags, source)


@pytest.fixture(scope="module")
def command(tmp_path_factory: pytest.TempPathFactory) -> list[str | Path]:
    work = tmp_path_factory.mktemp("harness")
    harness = build(work / "harness", "-rdynamic", FOLDER / "harness.c")
    return [harness, "check", library(work / "traced.so", RIGHT, "-DTRACE")]


def passes(command: list[str | Path], other: Path) -> bool:
    return subprocess.run([*command, other, "kernel"], capture_output=True, check=False).returncode == 0


def test_a_vectorized_build_passes(command: list[str | Path], tmp_path: Path) -> None:
    assert passes(command, library(tmp_path / "other.so", RIGHT, "-O3"))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_noticed(command: list[str | Path], tmp_path: Path, fault: str) -> None:
    assert not passes(command, library(tmp_path / "other.so", FAULTS[fault]))
