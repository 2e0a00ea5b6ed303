"""Runs clang-tidy on each translation unit of a unity build, unless it has passed with the same inputs.

Most of clang-tidy's time goes into library headers, so it checks a layer's sources together, and precompiles the same
headers as the build does. Run it from the repository root, through `./dev lint`.
"""

import argparse
import bisect
import functools
import hashlib
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path.cwd()
CONFIGURATION = ROOT / ".clang-tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
# The options that affect parsing and warnings. The rest concern code generation or GCC's precompiled header.
PARSING_OPTION = re.compile(r"-(D|I|isystem|std=|fopenmp|pthread|W(?!no-subobject-linkage|invalid-pch))")


@dataclass
class TranslationUnit:
    sources: tuple[Path, ...]
    options: list[str]
    # The header that the build precompiles for these sources.
    precompiled_header: Path | None


@functools.cache
def read_text(path: Path) -> str:
    return path.read_text()


def select_options(command: str, toolchain: Path) -> list[str]:
    """Converts the build's `command` for GCC to options for Clang."""
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    options = [word for word in words if PARSING_OPTION.match(word)]
    return [*options, "-Wthread-safety", f"--gcc-toolchain={toolchain}", f"-isystem{toolchain}/include"]


def find_precompiled_header(command: str) -> Path | None:
    match = re.search(r" -include (\S+/cmake_pch\.hxx)", command)
    return Path(match[1]) if match else None


def precompile_header(header: Path, build_directory: Path, toolchain: Path) -> None:
    """Writes `header` with the suffix .clang-pch. Like the build, it uses only the options that all its users share."""
    entries = json.loads((build_directory / "compile_commands.json").read_text())
    command = next(entry["command"] for entry in entries if entry["file"] == f"{header}.cxx")
    options = [*select_options(command, toolchain), "-fpch-instantiate-templates", "-c", "-x", "c++-header"]
    # CMake writes a pragma into the header that has no effect in a main file.
    options.append("-Wno-pragma-system-header-outside-header")
    subprocess.run(["clang++", *options, header, "-o", header.with_suffix(".clang-pch")], check=True)


def read_translation_units(build_directory: Path, selected: set[Path], toolchain: Path) -> list[TranslationUnit]:
    """Groups `selected` as the build does. A source that several targets compile is in the first one's unit."""
    units, remaining = [], set(selected)
    for entry in json.loads((build_directory / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        # A unity source names our sources relative to the repository root.
        names = INCLUDE.findall(read_text(path)) if path.parent.name == "Unity" else [path]
        if sources := tuple(source for name in names if (source := (ROOT / name).resolve()) in remaining):
            remaining -= set(sources)
            command = entry["command"]
            units.append(TranslationUnit(sources, select_options(command, toolchain), find_precompiled_header(command)))
    if remaining:
        sys.exit(f"tidy.py: no target in {build_directory} compiles {', '.join(map(str, sorted(remaining)))}")
    return units


def find_inputs(sources: tuple[Path, ...], include_directories: list[Path]) -> set[Path]:
    """Returns `sources` and all that they include from their own directory or `include_directories`, transitively."""
    inputs, pending = set(sources), list(sources)
    while pending:
        path = pending.pop()
        names = INCLUDE.findall(read_text(path))
        candidates = {base / name for base in (path.parent, *include_directories) for name in names}
        found = {candidate.resolve() for candidate in candidates if candidate.is_file()} - inputs
        inputs |= found
        pending += found
    return inputs


@functools.cache
def hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def compute_cache_key(unit: TranslationUnit, build_directory: Path) -> str:
    """The paths of the environments, which are named after their pins, stand for the libraries and for clang-tidy."""
    inputs = find_inputs(unit.sources, [ROOT, build_directory / "proto"]) | {CONFIGURATION, Path(__file__).resolve()}
    parts = [shutil.which("clang-tidy"), unit, [(path, hash_file(path)) for path in sorted(inputs)]]
    return hashlib.sha256(repr(parts).replace(str(ROOT), "").encode()).hexdigest()


def run_clang_tidy(path: Path, options: list[str]) -> tuple[bool, str]:
    command = ["clang-tidy", "--quiet", f"--config-file={CONFIGURATION}", str(path), "--", *options]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode == 0, done.stdout


def check_unit(unit: TranslationUnit) -> tuple[bool, str]:
    """Returns whether `unit` passes, and clang-tidy's output."""
    options = unit.options
    if unit.precompiled_header:
        options = [*options, "-include-pch", str(unit.precompiled_header.with_suffix(".clang-pch"))]
    if len(unit.sources) == 1:
        return run_clang_tidy(unit.sources[0], options)
    # Concatenated and not included, because checks such as misc-unused-using-decls examine the main file alone.
    texts = [read_text(source) + "\n" for source in unit.sources]
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as concatenation:
        concatenation.writelines(texts)
        concatenation.flush()
        passed, output = run_clang_tidy(Path(concatenation.name), options)
    line_offsets = list(itertools.accumulate((text.count("\n") for text in texts), initial=0))

    def map_location(match: re.Match[str]) -> str:
        line = int(match[1])
        index = bisect.bisect_left(line_offsets, line) - 1
        return f"{unit.sources[index]}:{line - line_offsets[index]}"

    return passed, re.sub(rf"{re.escape(concatenation.name)}:(\d+)", map_location, output)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the directory that has compile_commands.json")
    parser.add_argument("--toolchain", type=Path, required=True, help="the environment of that build")
    parser.add_argument("--cache", type=Path, required=True, help="the directory that records the passes")
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()
    build_directory = arguments.build.resolve()
    selected = {source.resolve() for source in arguments.sources}
    units = read_translation_units(build_directory, selected, arguments.toolchain)

    arguments.cache.mkdir(parents=True, exist_ok=True)
    units_by_entry = {arguments.cache / compute_cache_key(unit, build_directory): unit for unit in units}
    stale = {entry: unit for entry, unit in units_by_entry.items() if not entry.exists()}
    print(f"clang-tidy: {len(stale)} of {len(units)} translation units have changed", flush=True)

    status = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        headers = {unit.precompiled_header for unit in stale.values() if unit.precompiled_header}
        list(pool.map(lambda header: precompile_header(header, build_directory, arguments.toolchain), headers))
        for entry, (passed, output) in zip(stale, pool.map(check_unit, stale.values()), strict=True):
            if passed:
                entry.touch()
            else:
                print(output, flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
