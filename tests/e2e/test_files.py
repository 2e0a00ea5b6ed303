"""Data files in many formats. `discern check` prints how a file was parsed, and needs no server."""

import bz2
import gzip
import io
import json
import subprocess
import zipfile

import numpy as np
import pytest
from harness import BIN, ENVIRONMENT, Cli, generate_samples
from scipy.signal import max_len_seq
from stream_forms import (
    BYTE_FORMS,
    FORMS,
    WORD_FORMS,
    format_lines,
    format_rows,
    make_file,
    make_zip,
    save_npy,
    to_bytes,
)

RANDOM = np.random.default_rng(1)
BITS = RANDOM.integers(0, 2, 40_000, dtype=np.uint8)
WORDS = RANDOM.integers(0, 2**32, 2000, dtype=np.uint32)
X = RANDOM.integers(0, 2, (300, 32), dtype=np.uint8)
Y = RANDOM.integers(0, 2, 300, dtype=np.uint8)


def save_npz(save=np.savez, **arrays):
    save(content := io.BytesIO(), **arrays)
    return content.getvalue()


@pytest.fixture
def check_file(tmp_path):
    """A function that runs `discern check` on `content`. It returns the upload, or the error if `status` is not 0."""

    def run(content, options="", kind="prediction", status=0):
        (tmp_path / "data").write_bytes(to_bytes(content))
        (tmp_path / "spec.yaml").write_text(f"{kind}: {{file: {{path: data, {options}}}}}")
        if status != 0:
            return Cli()("check", spec=tmp_path / "spec.yaml", status=status).stderr
        return Cli().run_json("check", spec=tmp_path / "spec.yaml")["uploads"][0]

    return run


def get_stream_identity(upload):
    return upload["sha256"], int(upload["count"]), upload["bits"], int(upload.get("range", 0))


def test_the_same_bits_are_the_same_stream_in_every_form(check_file):
    text = "".join(map(str, BITS))
    forms = {
        "BINARY": [np.packbits(BITS).tobytes()],
        "BITS": [
            text,
            format_lines([text[i : i + 25] for i in range(0, len(text), 25)], "   {}"),
            "My bits\r\n" + text,
            format_lines(np.packbits(BITS), "{:#010b}"),
        ],
        "SYMBOLS": [BITS.tobytes(), (BITS * 255).tobytes()],
        "NUMBERS": [
            format_lines(BITS),
            " ".join(text),
            ",".join(text),
            format_lines(BITS * 2.0 - 1),
            "i,bit\n" + format_lines(BITS, "{1},{0}"),
        ],
        "HEX": [np.packbits(BITS).tobytes().hex(), np.packbits(BITS).tobytes().hex("\n", 25).upper()],
        "DIEHARDER": [f"# Bits\ntype: d\ncount: {len(BITS)}\nnumbit: 1\n" + format_lines(BITS)],
        "NPY": [
            save_npy(BITS),
            save_npy(BITS.astype(bool)),
            save_npy(BITS.astype(">f4")),
            save_npy(np.asfortranarray(BITS.reshape(-1, 8))),
        ],
        "NPZ": [save_npz(np.savez_compressed, bits=BITS.astype(np.int64))],
    }
    expected = get_stream_identity(check_file(BITS.tobytes()))
    assert expected[1:] == (len(BITS), 1, 0)
    for form, contents in forms.items():
        for content in contents:
            upload = check_file(content)
            assert (upload["format"], get_stream_identity(upload)) == (f"FORMAT_{form}", expected), content[:40]
    assert get_stream_identity(check_file(BITS.astype(np.int32).tobytes())) == expected


WORD_ENCODINGS = {
    "BOM and CRLF": "\ufeff" + format_lines(WORDS, end="\r\n"),
    "CR alone": format_lines(WORDS, end="\r"),
    "UTF-16": format_lines(WORDS, end="\r\n").encode("utf-16"),
    "title, header and blank lines": "Run 5, 2026\n\nvalue\n" + format_lines(WORDS, end="\n\n"),
    "semicolons": "Zufallszahlen für März;\nNr;Wert\n" + format_lines(WORDS, "{1};{0}") + ";\n",
    "quotes": format_lines(WORDS, '"{1}","{0}"'),
    "tabs and a time": "time\tvalue\n" + format_lines(WORDS, "12:00:{1}\t{0}"),
    "repeated timestamps": "".join(f"{1_700_000_000 + i // 50},{word}\n" for i, word in enumerate(WORDS)),
    "comments": "#RUN 5!\n#Note!\n" + format_lines(WORDS, "{} #{}\n######"),
    "trailing commas": format_lines(WORDS, "{},"),
    "upper-case hex": format_lines(WORDS, "{:08X}"),
    "hex with a header of hex digits": "face\n" + format_lines(WORDS, "0X{:X}"),
    "a wrapped list": format_rows(WORDS.reshape(-1, 8), " "),
    "a C array": format_rows(WORDS.reshape(-1, 4), ", ", "0x{:08x}").replace("\n", ",\n"),
    "signed": format_lines(WORDS.astype(np.int32)),
    "savetxt": format_lines(WORDS.astype(float), "{:.18e}"),
    "reals": format_lines(WORDS / 2**32, "{:.17f}"),
    "decimal commas": format_lines(WORDS / 2**32, "{1};{0:.17f}").replace(".", ","),
    "int64": save_npy(WORDS.astype(np.int64)),
    "words in 64 bits": WORDS.astype("<u8").tobytes(),
}


@pytest.mark.parametrize("form", WORD_ENCODINGS)
def test_words_are_the_same_however_they_are_saved(check_file, form):
    assert get_stream_identity(check_file(WORD_ENCODINGS[form])) == get_stream_identity(
        check_file(WORDS.tobytes(), "format: binary, bits: 32")
    )


@pytest.mark.parametrize("name", FORMS)
def test_a_form_is_read_as_its_symbols_and_an_ambiguous_one_names_its_flags(check_file, name):
    form = FORMS[name]
    content = make_file(name, 2, 3200)
    options = form.options or {}
    upload = check_file(content, json.dumps(options)[1:-1])
    assert get_stream_identity(upload)[2:] == (form.bits, form.range)
    for forms, reference_form in ((WORD_FORMS, "decimal"), (BYTE_FORMS, "binary")):
        if name in forms:
            assert get_stream_identity(upload) == get_stream_identity(check_file(make_file(reference_form, 2, 3200)))
    if options:
        message = check_file(content, status=2).replace("'", "")
        for field, value in options.items():
            assert (f"--{field.replace('_', '-')}" if value is True else f"--{field} {value}") in message


def test_a_compressed_file_is_refused_past_its_limit_and_can_be_read_in_part(check_file):
    # Concatenated bzip2 streams: 60 kB that expand to 20 GiB.
    content = bz2.compress(bytes(1 << 24)) * 1280
    assert "expands to more than 268,435,456 bytes" in check_file(content, status=2)
    assert check_file(content, "max_bytes: 1000")["count"] == "8000"


def test_padding_and_a_narrow_range_are_reported_and_not_treated_as_bias(check_file):
    narrow = WORDS >> 1
    for content in (narrow.tobytes(), narrow.astype(">u4").tobytes(), format_lines(narrow)):
        upload = check_file(content)
        assert get_stream_identity(upload) == get_stream_identity(check_file(format_lines(narrow), "bits: 31"))
        assert "the constant top 1 bit was dropped" in upload["note"]
    assert check_file(format_lines(narrow), "bits: 32")["bits"] == 32
    assert get_stream_identity(check_file((WORDS & 0xFFF0).astype("<u2").tobytes()))[2:] == (12, 0)
    dice = RANDOM.integers(1, 7, 5000, dtype=np.uint8)
    for content in (format_lines(dice), dice.tobytes(), "".join(map(str, dice))):
        assert get_stream_identity(check_file(content))[2:] == (3, 6)
    assert "from 0 to 199" in check_file(RANDOM.integers(0, 200, 20_000, dtype=np.uint8).tobytes())["note"]
    assert (
        get_stream_identity(check_file("0\n" + format_lines(dice)))
        == get_stream_identity(check_file("5000\n" + format_lines(dice)))
        == get_stream_identity(check_file(format_lines(dice)))
    )
    assert check_file(format_lines(RANDOM.random(5000).astype(np.float32).astype(float), "{:.18e}"))["bits"] == 20
    reals = RANDOM.integers(0, 10**9, 2000) / 1e9
    assert get_stream_identity(check_file(format_lines(reals, "{:.8E}"))) == get_stream_identity(
        check_file(format_lines(reals, "{:.9f}"))
    )
    # A constant bit inside a word is a defect and not padding, so it is kept.
    assert get_stream_identity(check_file((WORDS & 0xFFFEFFFF).tobytes()))[1:] == (32 * len(WORDS), 1, 0)
    assert get_stream_identity(check_file(format_lines(WORDS & 0xFFFEFFFF)))[2:] == (32, 0)


def replace_line(line_number, text):
    content = format_lines(WORDS).splitlines()
    content[line_number - 1] = text
    return "\n".join(content)


def make_archive_with_huge_shape():
    with (
        zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("x.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (1 << 36,)})
    return content.getvalue()


# Maps a fragment of the expected error to the content and the `file` options that cause it.
BAD_STREAMS = {
    "is empty": (b"", ""),
    "is too short: it has 50 symbols of 32 bits": (format_lines(WORDS[:50]), ""),
    'line 30 has "12e"': (replace_line(30, "12e"), ""),
    'line 1900 has "NaN"': (replace_line(1900, "NaN"), ""),
    'line 7 has "2" among digits of base 2': ("0110\n" * 6 + "0120\n" + "0110\n" * 999, ""),
    "line 1 has a value that does not fit 8 bits": (format_lines(WORDS), "bits: 8"),
    "its header declares 3,000 values, and it has 2,000": (
        "type: d\ncount: 3000\nnumbit: 32\n" + format_lines(WORDS),
        "",
    ),
    "are not whole words of 32 bits": ((WORDS >> 1).tobytes()[:-1], ""),
    "is truncated": (save_npy(WORDS)[:-5], ""),
    "holds Python objects": (save_npy(np.array([1, "a"], dtype=object)), ""),
    "data: is truncated": (make_archive_with_huge_shape(), ""),
    "as with --column 2": ("a,b\n" + format_rows(WORDS.reshape(-1, 2)), ""),
    "--distribution any": (format_lines(RANDOM.normal(size=2000)), ""),
    "floating-point numbers": (RANDOM.random(2000).tobytes(), ""),
    "seems to hold floating": (RANDOM.random(300_000, dtype=np.float32).tobytes(), ""),
    "is not from 0 to 1": (format_lines(RANDOM.normal(size=2000)), "range: 0..1"),
    "must be LOW..HIGH": (format_lines(WORDS), "range: 1-6"),
    "only one of bits, range": (format_lines(WORDS), "range: 1..6, bits: 3"),
    "with leading zeros": (format_lines([int.from_bytes(RANDOM.bytes(16)) for _ in range(2000)], "{:#x}"), ""),
    "seems to be UTF-16": (format_lines(WORDS).encode("utf-16-be"), ""),
    'line 2001 has "\\x1a"': (format_lines(WORDS) + "\x1a", ""),
    'line 2 has "about 5"': ("i,value\n0,about 5\n" + format_lines(WORDS, "{1},{0}"), ""),
    'line 2 has "about 6"': ("day,value\n2026-03-14,about 6\n" + format_lines(WORDS, "2026-03-14,{}"), ""),
    "no values beside it": ("index\n" + format_lines(range(2000)), ""),
    "has no values, only text": ("index,value\n", ""),
    "is not valid JSON": ('{"data": [NaN, ' + format_lines(WORDS, end=",") + "1]}", ""),
    'line 1 has "n/a"': (replace_line(1, "n/a"), ""),
    'line 1 has "#N/A"': (replace_line(1, "#N/A"), ""),
    'line 40 has "#DIV/0!"': (replace_line(40, "#DIV/0!"), ""),
    'line 41 has "#NAME?"': (replace_line(41, "#NAME?"), ""),
    'line 2002 has "#WERT!"': ("Nr;Wert\n" + format_lines(WORDS, "{1};{0}") + "2000;#WERT!\n", ""),
    'line 2001 has "Total" in place of an index': (format_lines(WORDS, "{1},{0}") + f"Total,{WORDS.sum()}\n", ""),
    'line 2001 has "" in place of an index': (format_lines(WORDS, "12:{1},{0}") + f",{WORDS.sum()}\n", "column: 2"),
    "is truncated or corrupt": (gzip.compress(WORDS.tobytes())[:-100], ""),
    "gzip checksum does not match": (gzip.compress(WORDS.tobytes(), 0).replace(WORDS[9].tobytes(), b"1234"), ""),
    "is an archive of 2 files": (make_zip({"a": "1", "b": "2"}), ""),
    "has no column of values": ("It was the best of times.\n" * 2000, ""),
}


@pytest.mark.parametrize("expected_error", BAD_STREAMS)
def test_a_bad_stream_is_refused_with_the_cause(check_file, expected_error):
    assert expected_error in check_file(*BAD_STREAMS[expected_error], status=2)


@pytest.mark.parametrize("separator", ",;\t")
def test_an_index_column_next_to_an_empty_column_is_not_read_as_data(check_file, separator):
    numbers = format_lines(range(2000), "{}" + separator)
    for header in (f"i{separator}value\n", f"Run 5\n{separator}value\n"):
        assert "no values beside it" in check_file(header + numbers, status=2)
    assert check_file("A counter\n" + numbers)["count"] == "2000"


def test_a_column_is_chosen_by_name_or_number(check_file):
    table = "a,Low Word\n" + format_rows(zip(WORDS[::-1], WORDS, strict=True))
    assert (
        get_stream_identity(check_file(table, "column: low_word"))
        == get_stream_identity(check_file(table, "column: 2"))
        == get_stream_identity(check_file(format_lines(WORDS)))
    )


def test_a_labelled_set_is_the_same_in_every_form(check_file):
    table = np.column_stack([X, Y])
    names = [f"b{i}" for i in range(32)]
    words = np.packbits(X, axis=1).view(">u2")
    expected = check_file(save_npz(x=X, y=Y), kind="classification")
    assert (expected["count"], expected["bits"], expected["word_bits"]) == ("300", 32, 16)
    for content in (
        save_npz(np.savez_compressed, X=np.asfortranarray(X * 2.0 - 1), Y=Y.astype(bool)[:, None]),
        save_npz(x=words, y=Y * 2.0 - 1),
        save_npz(arr_0=Y + 1, arr_1=X),
        save_npz(x=X, y=np.eye(2)[Y]),
        format_rows(table),
        "\ufeffPairs\r\n\r\n" + format_rows([["Label", *names], *np.column_stack([Y, X])], ";").replace("\n", "\r\n"),
        format_rows([["", *names, "y"], *np.column_stack([range(300), table])]),
        format_rows([["", *names, "y"], *np.column_stack([RANDOM.permutation(300), table])]),
        format_rows([range(33), *table]),
        format_rows([[*names, "y"], ["-"] * 33, *table]),
        format_rows([f"{row[0]:.4E}", *row[1:]] for row in table),
        format_rows(table.astype(float)),
        format_rows((f"{left:04X}", f"{right:04X}", y) for (left, right), y in zip(words, Y, strict=True)),
        format_rows(("".join(map(str, x)), bool(y)) for x, y in zip(X, Y, strict=True)),
    ):
        assert get_stream_identity(check_file(content, kind="classification")) == get_stream_identity(expected), (
            content[:60]
        )
    for content, expected_error in (
        (save_npz(x=X), 'has no array named "y"'),
        (save_npz(x=X, y=Y[1:]), "needs one of two classes for each row"),
        (save_npz(x=X, y=Y + X[:, 0]), "has a third class"),
        (format_rows(table) + "1,0\n" + format_rows(table), "line 301 has 2 cells"),
        (save_npz(x=X[:50], y=Y[:50]), "is too short"),
    ):
        assert expected_error in check_file(content, kind="classification", status=2)


def test_generate_splits_a_labelled_set_with_no_row_twice(tmp_path):
    (tmp_path / "set.npz").write_bytes(save_npz(x=X, y=Y))
    x, y = generate_samples(tmp_path, f"classification: {{file: {{path: {tmp_path}/set.npz}}}}", 210)
    rows = {row.tobytes() for row in np.column_stack([x, y])}
    assert len(rows) == 210
    assert rows < {row.tobytes() for row in np.column_stack([X, Y])}


def read_raw_output(generator, *flags):
    """Reads up to 1 MiB from `discern generate --out -`, closes the pipe, and asserts that the exit code is 0."""
    command = [BIN / "discern", "generate", "-", "--out", "-", *flags]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRONMENT)
    with process.stdin:
        process.stdin.write(f"seed: 1\nprediction: {{generator: {generator}}}".encode())
    with process.stdout:
        content = process.stdout.read(1 << 20)
    assert process.wait() == 0
    return content


def test_raw_output_matches_numpy_and_scipy_and_stops_when_the_pipe_closes():
    expected = np.random.RandomState(7).bytes(1 << 20)
    assert read_raw_output("{name: mt19937, state: 7}") == expected
    assert read_raw_output("{name: mt19937, state: 7}", "--samples=5") == expected[:20]
    sequence, _ = max_len_seq(20, taps=[17], length=8000)
    assert (
        read_raw_output("{name: lfsr, taps: [20, 3], state: 0xfffff}", "--samples=8000")
        == np.packbits(sequence).tobytes()
    )
