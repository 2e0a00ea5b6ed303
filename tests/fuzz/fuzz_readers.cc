// libFuzzer's entry for the readers of users' files. FUZZ_READER names one; `./dev fuzz` runs each.

#include <sys/mman.h>
#include <unistd.h>

#include "absl/log/check.h"
#include "common/planning/resolve.h"
#include "common/planning/trials.h"
#include "common/rpc/access.h"
#include "common/rpc/certificate.h"
#include "common/rpc/host_port.h"
#include "common/schema/writer.h"
#include "common/schema/yaml_reader.h"
#include "worker/models/safetensors.h"

namespace discern {
namespace {

// What `check` prints must read back as the same spec.
void FuzzSpec(std::string_view text) {
  v1::Spec spec;
  FieldLines lines;
  if (!ReadSpec(text, spec, lines).ok()) return;
  // Many repeats would only slow the search.
  if (spec.sweep().repeats() > 2 && spec.sweep().repeats() <= kMaxTrials)
    spec.mutable_sweep()->set_repeats(2);
  const auto trials = PlanTrials(spec);
  if (!trials.ok()) return;
  ListCaveats(*trials);
  const std::string printed = ToYaml(trials->front().spec());
  v1::Spec again;
  CHECK_OK(ReadSpec(printed, again, lines)) << printed;
  CHECK_EQ(ToYaml(again), printed);
}

void FuzzAccess(std::string_view text) {
  static const int kFile = memfd_create("access", 0);
  CHECK(ftruncate(kFile, 0) == 0 && pwrite(kFile, text.data(), text.size(), 0) == std::ssize(text));
  const absl::StatusOr<v1::Access> access = ReadAccess(absl::StrCat("/proc/self/fd/", kFile));
  if (!access.ok()) return;
  ExtractPublicKey(access->certificate());
  if (const auto address = HostPort::Parse(access->address(), ""); address.ok())
    CHECK_EQ(HostPort::Parse(address->ToString(), "").value().is_loopback(), address->is_loopback());
}

void FuzzSafetensors(std::string_view content) {
  const absl::StatusOr<Safetensors> file = Safetensors::Parse(content);
  if (!file.ok()) return;
  const std::string written = file->Serialize();
  CHECK_EQ(Safetensors::Parse(written).value().Serialize(), written);
}

}  // namespace
}  // namespace discern

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto kReader = std::map<std::string_view, void (*)(std::string_view)>{
      {"spec", discern::FuzzSpec},
      {"access", discern::FuzzAccess},
      {"safetensors",
       discern::FuzzSafetensors}}.at(std::getenv("FUZZ_READER"));
  kReader({data, size});
  return 0;
}
