"""Writes the seed inputs of the data file readers into the given directory. See ./dev fuzz."""

import io
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from stream_forms import FORMS, format_rows, save_npy, to_bytes

# Maps a reader to the name prefixes of its forms. All other forms go to the text reader.
READERS = {
    "json": ("json",),
    "archive": ("gzip", "bzip2", "xz", "zip", "tar"),
    "hex_dump": ("xxd", "hexdump"),
    "binary": ("binary", "int16", "float32_raw", "float64"),
    "numpy": ("two_decimals", "decks"),
}


def save_npz(save, **arrays):
    save(content := io.BytesIO(), **arrays)
    return content.getvalue()


def make_seeds():
    random = np.random.default_rng(1)
    for name, form in FORMS.items():
        reader = next((reader for reader, prefixes in READERS.items() if name.startswith(prefixes)), "text")
        yield reader, form.make(random, 200)
    samples, classes = random.integers(0, 2, (30, 8), dtype=np.uint8), random.integers(0, 2, 30, dtype=np.int8)
    yield "numpy", save_npy(np.asfortranarray(samples).astype(">f2"))
    yield "numpy", save_npz(np.savez_compressed, value=samples)
    yield "labelled", save_npz(np.savez, x=samples, y=np.eye(2)[classes])
    yield "labelled", format_rows(np.column_stack([samples, classes]))
    yield "labelled", "id;c0;label\n" + "".join(f"{i};{random.bytes(9).hex()};{'ab'[i % 2]}\n" for i in range(30))


if __name__ == "__main__":
    for index, (reader, content) in enumerate(make_seeds()):
        directory = Path(sys.argv[1], reader)
        directory.mkdir(parents=True, exist_ok=True)
        # The fuzzer decodes its options from the first two bytes, and zeros select the defaults.
        (directory / f"seed-{index}").write_bytes(b"\0\0" + to_bytes(content))
