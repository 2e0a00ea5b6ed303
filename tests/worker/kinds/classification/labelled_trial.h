// Runs a complete trial on a labelled set in this process, so that LibTorch is loaded only once for many
// trials.
#pragma once

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "common/base/crypto.h"
#include "common/base/large_file.h"
#include "common/circuit/packed_bits.h"
#include "common/planning/warm_start.h"
#include "common/schema/yaml_reader.h"
#include "tests/worker/evaluation/labelled_rows.h"
#include "worker/kinds/trial.h"
#include "worker/models/saved_model.h"

namespace discern {

struct LabelledTrial : TrialListener {
  // The rows must have 32 bits. `yaml` has the spec's other fields, and `start_weights` is a weights file.
  LabelledTrial(const LabelledRows& data_set, const std::string& yaml,
                const std::string& start_weights = "") {
    BitPacker packer;
    // An uploaded row is its 32 bits followed by a label of 8 bits.
    for (size_t i = 0; i < data_set.labels.size(); ++i)
      packer.Append(data_set.rows[i][0] << 8 | data_set.labels[i], 40);
    packer.Finish();
    const std::string_view content(reinterpret_cast<const char*>(packer.words().data()),
                                   8 * packer.words().size());
    ScratchFile file = ScratchFile::Create().value();
    CHECK_OK(file.Append(content));

    v1::Assignment assignment;
    v1::Spec& spec = *assignment.mutable_spec();
    FieldLines lines;
    CHECK_OK(ReadSpec(absl::StrCat("classification: {file: {path: rows.npz}}\n", yaml), spec, lines));
    v1::Upload& upload = *spec.add_uploads();
    *upload.mutable_file() = spec.classification().file();
    upload.set_use(v1::Upload::USE_LABELLED);
    upload.set_sha256(Sha256().Update(content).Finish());
    upload.set_format(v1::DataFile::FORMAT_NPZ);
    upload.set_count(data_set.labels.size());
    upload.set_bits(32);
    upload.set_word_bits(16);
    (*assignment.mutable_upload_paths())[upload.sha256()] = file.path().string();
    if (!start_weights.empty()) {
      spec.set_start_from("1");
      spec = ResolveWarmStart(spec, ReadHistory(start_weights)->back()).value();
      (*assignment.mutable_inputs())[kWeightsInput] = start_weights;
    }
    result = RunTrial(assignment, Slot(), *this).value();
  }

  void OnFile(const std::string& /*name*/, const std::string& content) override { weights = content; }

  v1::Result result;
  std::string weights;
};

}  // namespace discern
