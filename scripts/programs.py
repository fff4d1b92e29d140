"""Real C programs, from the crates that ship their sources."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The name, the crate and its version, the sources, and the flags that they need. `{}` in a flag is the crate's folder.
Recipe = tuple[str, str, str, list[str], list[str]]

# Each of these has a workload in tests/programs. The rules and the limits were chosen with them in view.
RECIPES: list[Recipe] = [
    ("sqlite", "libsqlite3-sys", "0.41.0", ["sqlite3/sqlite3.c"], []),
    (
        "zstd",
        "zstd-sys",
        "2.2.1",
        [f"zstd/lib/{part}/*.c" for part in ("common", "compress", "decompress", "dictBuilder")],
        ["-DZSTD_DISABLE_ASM"],
    ),
    ("lua", "lua-src", "551.1.1", ["lua-5.4*/*.c"], ["-DLUA_USE_LINUX"]),
    ("zlib", "libz-sys", "1.1.33", ["src/zlib/*.c"], ["-DHAVE_UNISTD_H"]),
]

# Compression, hashing, image and audio code that is only measured, to show whether the figures carry over.
HELD_OUT: list[Recipe] = [
    ("lz4", "lz4-sys", "1.11.1", ["liblz4/lib/lz4.c", "liblz4/lib/lz4hc.c", "liblz4/lib/xxhash.c"], []),
    (
        "bzip2",
        "bzip2-sys",
        "0.1.13",
        [f"bzip2-1.0.8/{name}.c" for name in ("blocksort", "bzlib", "compress", "decompress", "huffman")],
        [],
    ),
    ("blake3", "blake3", "1.8.9", ["c/blake3.c", "c/blake3_portable.c"], []),
    (
        "webp",
        "libwebp-sys",
        "0.9.6",
        ["vendor/src/dec/*.c", *(f"vendor/src/dsp/{name}.c" for name in ("dec", "enc", "lossless", "rescaler", "yuv"))],
        ["-I{}/vendor"],
    ),
    (
        "opus",
        "audiopus_sys",
        "0.2.2",
        ["opus/silk/*.c"],
        [
            *("-DOPUS_BUILD", "-DVAR_ARRAYS", "-DFIXED_POINT"),
            *(f"-I{{}}/opus/{folder}" for folder in ("include", "celt", "silk", "silk/fixed")),
        ],
    ),
]


@dataclass(frozen=True)
class Program:
    name: str
    sources: list[Path]
    flags: list[str]


def run(*command: str | Path) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def download(work: Path, versions: dict[str, str]) -> dict[str, Path]:
    """The folder of each crate. Cargo downloads them."""
    manifest = work / "Cargo.toml"
    wanted = [f'{crate} = "={version}"' for crate, version in versions.items()]
    heading = ["[package]", 'name = "programs"', 'edition = "2021"', "[workspace]", "[lib]", 'path = "none.rs"']
    manifest.write_text("\n".join([*heading, "[dependencies]", *wanted]))
    packages = json.loads(run("cargo", "metadata", "-q", "--format-version=1", "--manifest-path", manifest))["packages"]
    return {package["name"]: Path(package["manifest_path"]).parent for package in packages}


def fetch(work: Path, recipes: list[Recipe] = RECIPES) -> list[Program]:
    folders = download(work, {crate: version for _, crate, version, _, _ in recipes})
    return [
        Program(
            name,
            sorted(path for pattern in patterns for path in folders[crate].glob(pattern)),
            [flag.format(folders[crate]) for flag in flags],
        )
        for name, crate, _, patterns, flags in recipes
    ]


def compile_sources(program: Program, flags: list[str], stem: Path) -> list[Path]:
    """One output for each source."""
    outputs = [Path(f"{stem}.{source.stem}.o") for source in program.sources]
    for source, output in zip(program.sources, outputs, strict=True):
        run("clang-22", "-O2", "-w", "-c", *program.flags, *flags, source, "-o", output)
    return outputs


def workload(program: Program, objects: list[Path], executable: Path) -> list[str | Path]:
    """Links the objects with the program's workload, and returns the command that runs it."""
    workloads = ROOT / "tests/programs"
    headers = [f"-I{folder}" for folder in (program.sources[0].parent, program.sources[0].parent.parent)]
    run("clang-22", "-w", *headers, workloads / f"{program.name}.c", *objects, "-lm", "-o", executable)
    return [executable, workloads / "workload.lua", *program.sources]


def to_module(program: Program, module: Path, raw: bool) -> None:
    """The whole program as bitcode: after -O2, or with only its variables in registers."""
    flags = ["-emit-llvm", *(["-Xclang", "-disable-llvm-passes"] if raw else [])]
    run("llvm-link-22", *compile_sources(program, flags, module), "-o", module)
    if raw:
        run("opt-22", "-passes=sroa,early-cse,dce", module, "-o", module)
