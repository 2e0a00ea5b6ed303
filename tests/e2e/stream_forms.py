"""Uniform random streams in the file formats ("forms") that users save them in."""

import base64
import bz2
import gzip
import io
import json
import lzma
import string
import tarfile
import uuid
import zipfile
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Form(NamedTuple):
    # Takes a NumPy generator and an approximate value count, and returns the file's content as bytes or text.
    make: Callable
    # The expected bits per symbol, and the expected number of symbol values (0 for all 2^bits).
    bits: int
    range: int = 0
    # The fields of the spec's `file` that this form requires. Without them, the error must name their flags.
    options: dict | None = None
    # For rounded reals, the reader merges the lowest and highest values if their counts are low. A short file may
    # not show that, and then has this range.
    unjoined_range: int | None = None


def save_npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def format_lines(values, template="{}", end="\n"):
    """In `template`, {0} is the value and {1} its index."""
    return "".join(template.format(value, index) + end for index, value in enumerate(values))


def format_rows(table, separator=",", template="{}"):
    return "".join(separator.join(template.format(cell) for cell in row) + "\n" for row in table)


def to_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def make_zip(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def make_tar_gz(member):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        entry = tarfile.TarInfo("run/output")
        entry.size = len(member)
        archive.addfile(entry, io.BytesIO(member))
    return content.getvalue()


def format_hex_dump(data, template, group_size):
    """In `template`, {0} is the offset, {1} the groups and {2} the text column."""
    chunks = [data[offset : offset + 16] for offset in range(0, len(data), 16)]
    texts = ["".join(chr(byte) if 32 <= byte < 127 else "." for byte in chunk) for chunk in chunks]
    return "".join(
        template.format(16 * index, chunk.hex(" ", -group_size), text) + "\n"
        for index, (chunk, text) in enumerate(zip(chunks, texts, strict=True))
    )


def generate_words(random, count):
    return random.integers(0, 2**32, count, dtype=np.uint32)


def generate_tokens(random, count, alphabet, length=20):
    return ["".join(row) for row in random.choice(list(alphabet), (count // length + 1, length))]


def generate_uuids(random, count):
    return [uuid.UUID(bytes=random.bytes(16), version=4) for _ in range(count // 2)]


def generate_distinct_rows(random, row_count, item_count, length):
    """Returns `row_count` rows, each with `length` distinct values from 1 to `item_count` in random order."""
    return random.random((row_count, item_count)).argsort()[:, :length] + 1


def make_word_form(format_words):
    return Form(lambda random, count: format_words(generate_words(random, count)), 32)


def make_byte_form(format_bytes):
    return Form(lambda random, count: format_bytes(random.bytes(count // 32 * 48)), 1)


def make_real_form(format_reals, bits, options=None):
    return Form(lambda random, count: format_reals(random.random(count)), bits, options=options)


# With one generator state, all of these are the same stream of 32-bit words.
WORD_FORMS = {
    "decimal": make_word_form(format_lines),
    "json": make_word_form(lambda words: json.dumps(words.tolist())),
    "json_nested": make_word_form(lambda words: json.dumps({"tags": [1], "r": {"data": words.tolist()}}, indent=2)),
    "json_strings": make_word_form(lambda words: json.dumps([f"{word:08x}" for word in words])),
    "json_lines": make_word_form(lambda words: format_lines(words, '{{"index": {1}, "value": {0}}}')),
    "gzip": make_word_form(lambda words: gzip.compress(format_lines(words).encode())),
    "bzip2": make_word_form(lambda words: bz2.compress(format_lines(words).encode())),
    "xz_npy": make_word_form(lambda words: lzma.compress(save_npy(words), preset=0)),
    "zip": make_word_form(lambda words: make_zip({"a.csv": format_lines(words), "__MACOSX/._a.csv": "x"})),
    "tar_gz": make_word_form(lambda words: make_tar_gz(format_lines(words).encode())),
    "utf16_big_endian": make_word_form(lambda words: ("\ufeff" + format_lines(words)).encode("utf-16-be")),
    "utf32": make_word_form(lambda words: format_lines(words).encode("utf-32")),
    "quoted_thousands": make_word_form(lambda words: "i,note,value\n" + format_lines(words, '{1},ok,"{0:,}"')),
    "bare_thousands": make_word_form(lambda words: format_lines(words, "{:,}")),
    "dotted_thousands": make_word_form(lambda words: format_lines(words, "{1};{0:,}").replace(",", ".")),
    "spaced_thousands": make_word_form(lambda words: format_lines(words, "{:,}").replace(",", " ")),
    "multiline_cells": make_word_form(lambda words: "i,note,value\n" + format_lines(words, '{1},"a ""b"",\nc",{0}')),
    "key_value_log": make_word_form(lambda words: format_lines(words, "10:00:00.{1:06} t={1} rng={0}")),
    "unpadded_binary": make_word_form(lambda words: format_lines(words, "{:b}")),
    "header_of_hex_letters": make_word_form(lambda words: "decade\n" + format_lines(words)),
    "wrapping_index": make_word_form(lambda words: format_rows(zip(np.arange(len(words)) % 256, words, strict=True))),
    "octal": make_word_form(lambda words: format_rows(words.reshape(-1, 4), " ", "{:011o}")),
}

# With one generator state, all of these are the same stream of packed bits.
BYTE_FORMS = {
    "binary": make_byte_form(bytes),
    "gzip_binary": make_byte_form(lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:])),
    "base64_wrapped": make_byte_form(base64.encodebytes),
    "base64_line": make_byte_form(base64.b64encode),
    "base32": make_byte_form(base64.b32encode),
    "base64_tokens": make_byte_form(
        lambda data: b"\n".join(base64.b64encode(data[i : i + 16]) for i in range(0, len(data), 16))
    ),
    "urlsafe_tokens": make_byte_form(
        lambda data: b"\n".join(base64.urlsafe_b64encode(data[i : i + 16])[:22] for i in range(0, len(data), 16))
    ),
    "xxd": make_byte_form(lambda data: format_hex_dump(data, "{0:08x}: {1}  {2}", 2)),
    "hexdump": make_byte_form(lambda data: format_hex_dump(data, "{0:08x}  {1}  |{2}|", 1) + f"{len(data):08x}\n"),
}

OTHER_FORMS = {
    "booleans": Form(lambda random, count: format_lines(random.random(2 * count) < 0.5), 1),
    "colors": Form(
        lambda random, count: "color\n" + format_lines(random.choice(["red", "green", "blue"], count)), 2, 3
    ),
    "dice_strings": Form(lambda random, count: format_lines(generate_tokens(random, count, "123456", 5)), 3, 6),
    "alphanumeric_tokens": Form(
        lambda random, count: format_lines(
            generate_tokens(random, count, string.ascii_letters + string.digits), "sk_{}"
        ),
        6,
        62,
    ),
    "custom_tokens": Form(
        lambda random, count: format_lines(generate_tokens(random, count, "ACGT")), 2, options={"alphabet": "ACGT"}
    ),
    "uuids": Form(lambda random, count: format_lines(generate_uuids(random, count)), 61),
    "uuids_as_hex": Form(lambda random, count: format_lines(generate_uuids(random, count), "{0.hex}"), 61),
    "truncated_capture": Form(
        lambda random, count: "7\n" + format_lines(random.integers(100, 150, count)) + "1", 6, 50
    ),
    "int16": Form(lambda random, count: random.integers(-2048, 2048, count, dtype=np.int16).tobytes(), 12),
    "doubles": make_real_form(format_lines, 32),
    "six_decimals": make_real_form(lambda reals: format_lines(reals, "{:.6f}"), 15),
    "six_digits": make_real_form(lambda reals: format_lines(reals, "{:g}"), 15),
    "two_decimals": Form(lambda random, count: save_npy(random.random(count).round(2)), 7, 100, {"range": "0..1"}, 101),
    "four_decimals": make_real_form(lambda reals: format_lines(reals, "{:.4f}"), 9),
    "midpoints": make_real_form(lambda reals: format_lines((np.floor(reals * 32768) + 0.5) / 32768), 15),
    "decimal_commas": make_real_form(lambda reals: format_lines(reals, "{:.9f}").replace(".", ","), 25),
    "rand_max": make_real_form(lambda reals: format_lines(np.floor(reals * 32768) / 32767, "{:.6f}"), 15),
    "float32_text": make_real_form(lambda reals: format_lines(reals.astype(np.float32), "{!s}"), 20),
    "float32_raw": make_real_form(lambda reals: reals.astype("<f4").tobytes(), 20, {"type": "float32"}),
    "float64": make_real_form(lambda reals: reals.astype(">f8").tobytes(), 32, {"type": "float64", "big_endian": True}),
    "percentages": make_real_form(lambda reals: format_lines(100 * reals, "{:.3f}"), 12, {"range": "0..100"}),
    "signed_reals": make_real_form(lambda reals: format_lines(2 * reals - 1), 32, {"range": "-1..1"}),
    "normal": Form(lambda random, count: format_lines(random.normal(size=count)), 8, options={"distribution": "any"}),
    "choice": Form(
        lambda random, count: format_lines(random.choice([1, 2, 5, 10, 20, 50, 100], count)),
        3,
        7,
        {"distribution": "choice"},
    ),
    "multiples": Form(
        lambda random, count: format_lines(5 * random.integers(0, 21, count)), 5, 21, {"range": "0..100/5"}
    ),
    "shuffles": Form(
        lambda random, count: format_rows(generate_distinct_rows(random, count, 5, 5)), 7, 120, {"rows": "shuffles"}
    ),
    "decks": Form(
        lambda random, count: save_npy(generate_distinct_rows(random, count // 25, 52, 52)), 6, 52, {"rows": "shuffles"}
    ),
    "lottery": Form(
        lambda random, count: format_rows(np.sort(generate_distinct_rows(random, count, 49, 6))),
        24,
        13_983_816,
        {"rows": "draws"},
    ),
    "sorted_dice": Form(
        lambda random, count: format_rows(np.sort(random.integers(1, 7, (count // 5, 5)))), 3, 6, {"rows": "sorted"}
    ),
    "two_series": Form(
        lambda random, count: format_rows(random.integers([0, 500], [9000, 756], (3 * count, 2)), " "),
        8,
        options={"column": "2"},
    ),
}

FORMS = WORD_FORMS | BYTE_FORMS | OTHER_FORMS


def make_file(name, seed, value_count):
    return to_bytes(FORMS[name].make(np.random.default_rng(seed), value_count))
