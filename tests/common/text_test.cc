#include "common/base/text.h"

#include <rapidcheck.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "common/schema/writer.h"
#include "tests/support.h"
#include "utf8_validity.h"

namespace discern {
namespace {

TEST(EscapeControlCharacters, EscapesControlsAndKeepsOtherText) {
  EXPECT_EQ(EscapeControlCharacters("naïve → 暗号"), "naïve → 暗号");
  EXPECT_EQ(EscapeControlCharacters("a\x1b[2J\nb"), R"(a\x1b[2J\x0ab)");
  EXPECT_EQ(EscapeControlCharacters("\xc2\x9b"
                                    "é\xff"),
            R"(\xc2\x9bé\xff)");
  EXPECT_EQ(EscapeControlCharacters("ééé", 3), "éé...");
}

TEST(EscapeControlCharacters, EscapesEveryBidirectionalControlAndKeepsRightToLeftText) {
  // Unicode's property Bidi_Control, and the line and paragraph separators.
  for (const int code_point : {0x061c, 0x200e, 0x200f, 0x202a, 0x202b, 0x202c, 0x202d, 0x202e, 0x2066, 0x2067,
                               0x2068, 0x2069, 0x2028, 0x2029}) {
    std::string control;
    ASSERT_TRUE(absl::CUnescape(absl::StrFormat("\\u%04x", code_point), &control));
    v1::Spec spec;
    spec.set_name("Δ" + control + "é😀");
    EXPECT_EQ(EscapeControlCharacters(spec.name()), "Δ" + absl::CHexEscape(control) + "é😀");
    for (const std::string& text : {ToYaml(spec), ToJson(spec)}) {
      EXPECT_THAT(text, Not(HasSubstr(control)));
      EXPECT_EQ(ParseSpecOrDie(text).name(), spec.name());
    }
  }
  EXPECT_EQ(EscapeControlCharacters("צופן شفرة 👩\u200d💻"), "צופן شفرة 👩\u200d💻");
}

TEST(EscapeControlCharacters, AlwaysReturnsValidUtf8WithoutControls) {
  EXPECT_TRUE(rc::check([](const std::string& bytes, uint8_t max_bytes) {
    const std::string text = EscapeControlCharacters(bytes + "é" + bytes, max_bytes);
    RC_ASSERT(utf8_range::IsStructurallyValid(text));
    RC_ASSERT(std::ranges::none_of(text, absl::ascii_iscntrl));
    // The last character, which has up to 4 bytes, and the "..." may exceed `max_bytes`.
    RC_ASSERT(text.size() <= max_bytes + 7U);
  }));
}

TEST(FormatCount, GroupsDigits) {
  EXPECT_EQ(FormatCount(1, "round"), "1 round");
  EXPECT_EQ(FormatCount(1'002'030, "sample"), "1,002,030 samples");
}

}  // namespace
}  // namespace discern
