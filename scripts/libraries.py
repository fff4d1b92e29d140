"""Media and inference libraries, from the crates that ship their sources, without their hand-written SIMD."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from programs import run


@dataclass(frozen=True)
class Unit:
    source: Path
    # Its macros and folders of headers.
    flags: list[str]


@dataclass(frozen=True)
class Library:
    title: str
    crate: str
    version: str
    # From the crate's folder, and an empty one for generated headers.
    units: Callable[[Path, Path], list[Unit]]


def matching(root: Path, patterns: list[str], flags: list[str]) -> list[Unit]:
    return [Unit(source, flags) for pattern in patterns for source in sorted(root.glob(pattern))]


def configured(root: Path, work: Path, targets: list[str], *options: str) -> list[Unit]:
    """What the library's own CMake files would compile for these targets."""
    common = ["-Wno-dev", "-Wno-deprecated", "-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    run("cmake", "--log-level=ERROR", "-S", root, "-B", work, *common, *options)
    return [
        Unit(Path(entry["file"]), [word for word in shlex.split(entry["command"]) if word.startswith(("-D", "-I"))])
        for entry in json.loads((work / "compile_commands.json").read_text())
        if any(f"/{target}.dir/" in entry["command"] for target in targets)
    ]


def jpeg(crate: Path, work: Path) -> list[Unit]:
    root, targets = crate / "libjpeg-turbo", ["jpeg-static", "jpeg12-static", "jpeg16-static"]
    units = configured(root, work, targets, "-DWITH_SIMD=OFF", "-DENABLE_SHARED=OFF", "-DWITH_TURBOJPEG=OFF")
    return [Unit(unit.source, [*unit.flags, f"-I{root}/src"]) for unit in units]


def webp(crate: Path, work: Path) -> list[Unit]:
    # An empty configuration turns on no instruction set.
    (work / "src/webp").mkdir(parents=True, exist_ok=True)
    (work / "src/webp/config.h").touch()
    root, patterns = crate / "vendor", ["sharpyuv/*.c", *(f"src/{it}/*.c" for it in ("dec", "dsp", "enc", "utils"))]
    return matching(root, patterns, ["-DHAVE_CONFIG_H", f"-I{work}", f"-I{root}", f"-I{root}/src"])


def opus(crate: Path, work: Path) -> list[Unit]:
    return configured(crate / "opus", work, ["opus"], "-DOPUS_FIXED_POINT=ON", "-DOPUS_DISABLE_INTRINSICS=ON")


def ggml(crate: Path, _: Path) -> list[Unit]:
    root = crate / "whisper.cpp/ggml"
    core = ["ggml.c", "ggml-alloc.c", "ggml-backend.cpp", "ggml-quants.c", "ggml-threading.cpp"]
    macros = ["-DGGML_CPU_GENERIC", "-D_GNU_SOURCE", '-DGGML_VERSION=""', '-DGGML_COMMIT=""']
    headers = [f"-I{root}/{folder}" for folder in ("include", "src", "src/ggml-cpu")]
    units = matching(root / "src", [*core, "ggml-cpu/*.c", "ggml-cpu/*.cpp"], macros + headers)
    return [unit for unit in units if unit.source.name != "repack.cpp"]


def openh264(crate: Path, _: Path) -> list[Unit]:
    root = crate / "upstream/codec"
    # The encoder and the decoder have headers of the same names.
    headers = {
        "common": [],
        "processing": ["processing/interface", "processing/src/common"],
        "decoder": ["decoder/core/inc", "decoder/plus/inc"],
        "encoder": ["encoder/core/inc", "encoder/plus/inc", "processing/interface"],
    }
    return [
        unit
        for part, own in headers.items()
        for unit in matching(root / part, ["**/*.cpp"], [f"-I{root}/{it}" for it in ("api/wels", "common/inc", *own)])
        if unit.source.name != "DllEntry.cpp"
    ]


# Each has a driver of its name in benches/programs.
LIBRARIES = {
    "jpeg": Library("libjpeg-turbo", "turbojpeg-sys", "1.2.0", jpeg),
    "webp": Library("libwebp", "libwebp-sys", "0.14.5", webp),
    "opus": Library("Opus", "opusic-sys", "0.7.7", opus),
    "ggml": Library("ggml", "whisper-rs-sys", "0.15.0", ggml),
    "openh264": Library("OpenH264", "openh264-sys2", "0.9.9", openh264),
}
