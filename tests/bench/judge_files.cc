// Reads a v1::DataFile as JSON from each line of standard input, runs a prediction with no training on that
// file, and prints "P_VALUE VERDICT BITS RANGE", or the reader's error. See calibrate_forms.py.

#include <iostream>
#include <map>

#include "absl/strings/str_cat.h"
#include "client/input/data_file.h"
#include "common/schema/names.h"
#include "google/protobuf/util/json_util.h"
#include "tests/worker/kinds/prediction/uploaded_stream.h"

namespace discern {
namespace {

std::string ComputeUploadVerdict(const PreparedUpload& upload) {
  const v1::Upload& description = upload.description;
  TrialResources resources;
  CHECK_OK(resources.AddUpload(description, upload.content));
  v1::Spec spec;
  spec.set_seed(1);
  *spec.mutable_prediction()->mutable_file() = description.file();
  *spec.add_uploads() = description;
  const v1::Result result = RunWithoutTraining({ResolveSpec(spec).value(), resources});
  return absl::StrCat(result.evidence().distinguished_p_value(), " ", GetUpperCaseName(result.verdict()), " ",
                      description.bits(), " ", description.range());
}

void PrintFileVerdicts() {
  // Many file formats encode the same symbols, so the results are cached by content.
  std::map<std::string, std::string> results;
  for (std::string line; std::getline(std::cin, line); std::cout << '\n' << std::flush) {
    v1::DataFile file;
    CHECK_OK(google::protobuf::util::JsonStringToMessage(line, &file));
    const absl::StatusOr<PreparedUpload> upload = ReadDataFile(file.path(), file, v1::Upload::USE_SYMBOLS);
    if (!upload.ok()) {
      std::cout << upload.status().message();
      continue;
    }
    const v1::Upload& description = upload->description;
    std::string& result =
        results[absl::StrCat(description.sha256(), " ", description.bits(), " ", description.range())];
    if (result.empty()) result = ComputeUploadVerdict(*upload);
    std::cout << result;
  }
}

}  // namespace
}  // namespace discern

int main() { discern::PrintFileVerdicts(); }
