#include <rapidcheck.h>

#include "client/input/cell_scanner.h"
#include "client/input/notation.h"
#include "common/ciphers/random.h"
#include "tests/client/read_file.h"

namespace discern {
namespace {

using testing::Optional;

std::vector<std::string> ScanCells(std::string_view text, char separator) {
  std::vector<std::string> cells;
  CellScanner scanner(text, separator);
  while (scanner.NextLine()) {
    const uint64_t line = scanner.line();
    for (std::string_view cell; scanner.NextCell(cell);) cells.push_back(absl::StrCat(line, ":", cell));
  }
  return cells;
}

TEST(CellScanner, QuotedCellsHoldSeparatorsAndLineBreaks) {
  EXPECT_THAT(ScanCells("1,\"a,\nb\"\r\n\n# comment\n\"x\"\"y\" , 5\"\n", ','),
              ElementsAre("1:1", "1:a,\nb", "5:x\"\"y", "5:5\""));
  EXPECT_THAT(ScanCells("\"open,1\n2", ','), ElementsAre("1:\"open", "1:1", "2:2"));
  EXPECT_THAT(ScanCells("#a\",b\n\"c\"\n", '\n'), ElementsAre("1:#a\",b", "2:\"c\""));
}

TEST(Notation, ParsesTheNumbersOfSpreadsheets) {
  for (const std::string_view text :
       {"1234567.5", "+1,234,567.5", "1'234'567.5", "1\u202f234\u202f567.5", "1.2345675E+06"})
    EXPECT_THAT(ParseNumber(text, '.'), Optional(1234567.5)) << text;
  EXPECT_THAT(ParseNumber("\u22121.234,5", ','), Optional(-1234.5));
  for (const std::string_view text : {"0,123", "12,34", "1234,567", "1,", "", "nan", "1e999", "0x10", "--1"})
    EXPECT_EQ(ParseNumber(text, '.'), std::nullopt) << text;
}

TEST(Notation, ExpandsAlphabets) {
  EXPECT_EQ(ExpandAlphabet("a-cx0-1b-").value(), "abcx01-");
  EXPECT_THAT(ExpandAlphabet("z-a"), IsRejected("ascending"));
  EXPECT_THAT(ExpandAlphabet("aa"), IsRejected("two or more"));
}

TEST(Notation, LeavesOutTheFixedBitsOfUuids) {
  // The example of version 4 in RFC 9562, and the UUID with all of its free bits set.
  EXPECT_THAT(
      UnpackItems(ReadContent("919108f7-52d1-4320-9bac-f847db4148a8\nFFFFFFFF-FFFF-4FFF-BFFF-FFFFFFFFFFFF",
                              "format: uuid")),
      ElementsAre(uint64_t{0x919108f752d1320} << 1, 0x1bacf847db4148a8, MakeLowBitMask(61),
                  MakeLowBitMask(61)));
}

TEST(Notation, DecodesBase64) {
  // The vectors of RFC 4648.
  EXPECT_THAT(UnpackItems(ReadContent("Zm9vYmFy\nZm9vYg==\nZm9vYmE=\n", "format: base64, bits: 8")),
              testing::ElementsAreArray(std::string_view("foobarfoobfooba")));
}

TEST(TextInput, IntegersAreReadExactlyInAnyLayout) {
  EXPECT_TRUE(rc::check([] {
    std::mt19937_64 random(*rc::gen::arbitrary<uint32_t>());
    const int bits = *rc::gen::inRange(8, 65);
    const std::string separator = *rc::gen::element<std::string>(",", ";", "\t", " ", ", ");
    const std::string line_end = *rc::gen::element<std::string>("\n", "\r\n", "\r", "\n\n", " # note\n");
    const bool has_index = *rc::gen::arbitrary<bool>();
    std::string text = *rc::gen::element<std::string>("", "\xef\xbb\xbf", "Results of the run" + line_end);
    std::vector<uint64_t> expected(*rc::gen::inRange(100, 600));
    for (size_t i = 0; i < expected.size(); ++i)
      absl::StrAppend(&text, has_index ? absl::StrCat(i, separator) : "",
                      expected[i] = random() & MakeLowBitMask(bits), line_end);
    RC_ASSERT(UnpackItems(ReadContent(text, absl::StrCat("bits: ", bits))) == expected);
  }));
}

TEST(TextInput, ErrorsGiveTheLineOrRecord) {
  const auto format_value = [](size_t i) { return absl::StrCat(i == 9000 ? 300 : i * 37 % 251); };
  EXPECT_THAT(ReadContent(Concatenate(10'000, [&](size_t i) { return format_value(i) + "\r\n"; }), "bits: 8"),
              IsRejected("line 9001 has a value that does not fit 8 bits"));
  EXPECT_THAT(ReadContent(Concatenate(10'000, [&](size_t i) { return "{\"v\": " + format_value(i) + "}\n"; }),
                          "bits: 8"),
              IsRejected("record 9001 has a value that does not fit 8 bits"));
  EXPECT_THAT(ReadContent(Concatenate(
                  2000, [](size_t i) { return i == 700     ? "maybe\n"
                                              : i % 3 == 0 ? "True\n"
                                                           : "FALSE\n"; })),
              IsRejected("line 701 has \"maybe\""));
}

TEST(JsonInput, MembersMayChangeOrder) {
  const std::string text = Concatenate(100, [](size_t i) {
    return i % 2 == 0 ? absl::StrFormat("{\"i\": %d, \"v\": %d}\n", i, i % 7)
                      : absl::StrFormat("{\"v\": %d, \"i\": %d}\n", i % 7, i);
  });
  const std::vector<uint64_t> symbols = UnpackItems(ReadContent(text, "column: v"));
  ASSERT_EQ(symbols.size(), 100);
  for (size_t i = 0; i < symbols.size(); ++i) EXPECT_EQ(symbols[i], i % 7);
  EXPECT_THAT(ReadContent(text + "{\"i\": 100}"), IsRejected("record 101 has other members"));
}

TEST(JsonInput, RejectsTruncatedDeepAndAmbiguousDocuments) {
  const std::string array = "[" + Concatenate(50, [](size_t i) { return absl::StrCat(i % 7, ","); }) + "0]";
  EXPECT_THAT(ReadContent(array.substr(0, 80)), IsRejected("is not valid JSON"));
  EXPECT_THAT(ReadContent(array.substr(0, 81) + std::string(1 << 20, '[')), IsRejected("levels of nesting"));
  const std::string document = absl::StrCat("{\"a\": ", array, ", \"b\": ", array, "}");
  EXPECT_THAT(ReadContent(document), IsAmbiguous("--column"));
  EXPECT_EQ(UnpackItems(ReadContent(document, "column: b")).size(), 51);
}

TEST(HexDumpInput, ExpandsRepeatedLinesAndSwapsWords) {
  const std::string dump =
      "0000000 0201 0403 0605 0807\n0000010 0000 0000 0000 0000\n*\n0000030 0a09\n0000032\n";
  std::vector<uint64_t> expected = {1, 2, 3, 4, 5, 6, 7, 8};
  expected.resize(24);
  expected.insert(expected.end(), {9, 10});
  EXPECT_EQ(UnpackItems(ReadContent(dump, "bits: 8")), expected);
  EXPECT_THAT(ReadContent(dump + "0000100 0000\n"), IsRejected("line 6 does not continue"));
}

uint64_t GetByte(size_t index) { return Mix64(index) % 256; }

absl::StatusOr<PreparedUpload> ReadLabelled(std::string_view header,
                                            absl::FunctionRef<std::string(size_t)> format_row,
                                            const std::string& options = "") {
  return ReadContent(absl::StrCat(header, Concatenate(100, format_row)), options, v1::Upload::USE_LABELLED);
}

TEST(LabelledInput, ClassesHaveAnyTwoNames) {
  for (const auto& [negative, positive] : {std::pair("0", "1"),
                                           {"-1", "1.0"},
                                           {"1", "2"},
                                           {"random", "cipher"},
                                           {"False", "True"},
                                           {"aes", "speck"}}) {
    const auto format_row = [&](size_t i) {
      return absl::StrCat(GetByte(i), ",", i % 3 == 0 ? positive : negative, "\n");
    };
    const std::vector<uint64_t> items = UnpackItems(ReadLabelled("value,kind\n", format_row));
    ASSERT_EQ(items.size(), 100) << negative;
    for (size_t i = 0; i < items.size(); ++i)
      EXPECT_EQ(items[i], GetByte(i) << 8 | uint64_t{i % 3 == 0}) << negative;
  }
  EXPECT_THAT(
      ReadLabelled("value,label\n",
                   [](size_t i) { return absl::StrCat(GetByte(i), ",", static_cast<int>(i % 3) - 1, "\n"); }),
      IsRejected("line 4 has a third class, \"1\""));
}

TEST(LabelledInput, FindsTheClassAmongNumberedColumns) {
  const auto format_row = [](size_t i) {
    return absl::StrCat(i % 3 / 2, ",", i % 2, ",", i / 2 % 2, ",", i / 4 % 2, "\n");
  };
  const std::vector<uint64_t> items = UnpackItems(ReadLabelled("is_real,b0,b1,b2\n", format_row));
  ASSERT_EQ(items.size(), 100);
  EXPECT_EQ(items[5], 0b1010'0000'0000'0001);
  EXPECT_THAT(ReadLabelled("real,fake,b0,b1,b2\n",
                           [&](size_t i) { return absl::StrCat(1 - i % 3 / 2, ",", format_row(i)); }),
              IsAmbiguous("`column`"));
}

TEST(LabelledInput, OnlyACounterOrATimeIsAnIndex) {
  const auto format_row = [](size_t i) {
    return absl::StrCat(i * i / 40, ",", GetByte(i), ",", i % 2, "\n");
  };
  EXPECT_THAT(ReadLabelled("left,right,y\n", format_row), IsAmbiguous("`keep_columns: [1]`"));
  EXPECT_EQ(ReadLabelled("left,right,y\n", format_row, "keep_columns: [left]").value().description.bits(),
            16);
  EXPECT_EQ(ReadLabelled("left,right,y\n", format_row, "ignore_columns: [1]").value().description.bits(), 8);
  const auto format_shuffled = [](size_t i) {
    return absl::StrCat(GetByte(i), ",", i % 2, ",", i * 37 % 100, "\n");
  };
  EXPECT_EQ(ReadLabelled("value,y,sample_id\n", format_shuffled).value().description.bits(), 8);
  EXPECT_THAT(ReadLabelled("value,y,k\n", format_shuffled), IsAmbiguous("`ignore_columns: [3]`"));
  EXPECT_EQ(ReadLabelled("time,right,y\n", format_row).value().description.bits(), 8);
  EXPECT_EQ(ReadLabelled("", [](size_t i) { return absl::StrCat(i, ",", GetByte(i), ",", i % 2, "\n"); })
                .value()
                .description.bits(),
            8);
}

}  // namespace
}  // namespace discern
