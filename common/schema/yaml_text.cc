#include "common/schema/yaml_text.h"

#include <sstream>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "yaml-cpp/eventhandler.h"

namespace discern {
namespace {

// JSON escapes a code point above U+FFFF as a UTF-16 surrogate pair, \uD83D\uDE00, which yaml-cpp rejects.
// Replaces each pair with one YAML escape, \U0001F600.
std::string JoinSurrogatePairs(std::string_view text) {
  constexpr size_t kPairLength = 12;
  // A surrogate is one of these 6-bit tags, followed by 10 bits of the code point.
  constexpr uint32_t kHighSurrogateTag = 0x36;
  constexpr uint32_t kLowSurrogateTag = 0x37;
  std::string joined(text);
  for (size_t offset = 0; (offset = joined.find('\\', offset)) != std::string::npos; offset += 2) {
    const std::string pair = joined.substr(offset, kPairLength);
    uint32_t high = 0;
    uint32_t low = 0;
    if (pair.size() == kPairLength && pair[1] == 'u' && pair.substr(6, 2) == "\\u" &&
        absl::SimpleHexAtoi(pair.substr(2, 4), &high) && absl::SimpleHexAtoi(pair.substr(8), &low) &&
        high >> 10 == kHighSurrogateTag && low >> 10 == kLowSurrogateTag) {
      joined.replace(
          offset, kPairLength,
          absl::StrCat("\\U", absl::Hex(0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff), absl::kZeroPad8)));
    }
  }
  return joined;
}

// Throws if two documents start at the same position. At a token that cannot start a value, such as a comma
// after the last brace, yaml-cpp reads an empty document without advancing, so LoadAll would loop forever.
class StallDetector : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(last_document_position_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "unexpected comma or other punctuation outside a value");
  }

  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
  }
  void OnMapEnd() override {}

 private:
  int last_document_position_ = -1;
};

}  // namespace

std::vector<YAML::Node> LoadYamlDocuments(std::string_view text) {
  const std::string joined = JoinSurrogatePairs(text);
  std::istringstream stream(joined);
  YAML::Parser parser(stream);
  for (StallDetector detector; parser.HandleNextDocument(detector);) {
  }
  return YAML::LoadAll(joined);
}

}  // namespace discern
