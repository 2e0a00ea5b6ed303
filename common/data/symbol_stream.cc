#include "common/data/symbol_stream.h"

#include <algorithm>

#include "common/schema/field_error.h"

namespace discern {

SymbolSize StreamDescriptor::size() const {
  return upload_ != nullptr ? SymbolSize{static_cast<int>(upload_->bits()), upload_->range()}
                            : GetSymbolSize(spec_, generator_);
}

uint64_t StreamDescriptor::capacity() const {
  return upload_ != nullptr ? upload_->count() : kMaxGeneratedBits / size().bits;
}

std::string StreamDescriptor::Describe() const {
  if (upload_ == nullptr) return DescribeGenerator(generator_);
  return upload_->file().path() == "-" ? "standard input" : upload_->file().path();
}

absl::Status StreamDescriptor::CheckCapacity(uint64_t required_count, const std::string& path) const {
  if (required_count <= capacity()) return absl::OkStatus();
  return FieldError(path,
                    absl::StrCat(Describe(), upload_ != nullptr ? " is too short: it has " : " can give ",
                                 FormatCount(capacity(), "symbol"), " of ", FormatCount(size().bits, "bit"),
                                 ", and this needs ", FormatWithSeparators(required_count)));
}

SymbolStream::SymbolStream(const StreamDescriptor& descriptor, uint64_t count,
                           const TrialResources& resources)
    : count_(count), size_(descriptor.size()) {
  if (descriptor.upload_ != nullptr) {
    file_ = resources.GetUploadContent(*descriptor.upload_);
    words_ = {reinterpret_cast<const uint64_t*>(file_->bytes().data()), file_->bytes().size() / 8};
    return;
  }
  const SymbolGenerator generate =
      MakeGenerator(descriptor.spec_, descriptor.generator_, descriptor.state_index_, resources);
  BitPacker packer;
  packer.words().reserve(GetPackedWordCount(count * size_.bits));
  std::array<uint64_t, 1024> buffer;
  for (uint64_t generated_count = 0; generated_count < count; generated_count += buffer.size()) {
    const std::span symbols =
        std::span(buffer).first(std::min<uint64_t>(buffer.size(), count - generated_count));
    generate(symbols);
    for (const uint64_t symbol : symbols) packer.Append(symbol, size_.bits);
  }
  packer.Finish();
  words_ = generated_ = std::move(packer.words());
}

}  // namespace discern
