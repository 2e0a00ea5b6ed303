#include "worker/runtime/device.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/version.h>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "hwy/targets.h"
#include "hwy/timer.h"
#include "worker/runtime/allocator.h"
#include "worker/runtime/cpu_features.h"
#include "worker/runtime/cuda/gpu.h"

namespace discern {
namespace {

// Returns nullopt for a CPU.
std::optional<GpuInfo> FindGpuInfo(c10::Device device) {
  if constexpr (kBuiltForCuda) {
    if (device.is_cuda()) return DescribeGpu(device);
  }
  return std::nullopt;
}

std::string GetDeviceName(c10::Device device) {
  if (const std::optional<GpuInfo> gpu = FindGpuInfo(device)) return gpu->model;
  // GetCpuString writes up to 100 characters.
  std::array<char, 100> cpu_name = {};
  hwy::platform::GetCpuString(cpu_name.data());
  return std::string(absl::StripAsciiWhitespace(cpu_name.data()));
}

}  // namespace

absl::StatusOr<std::vector<c10::Device>> ChooseDevices(const std::string& name) {
  const int gpu_count = static_cast<uint8_t>(at::detail::getCUDAHooks().deviceCount());
  if (name == "cpu" || (name == "auto" && gpu_count == 0)) return std::vector{c10::Device(c10::kCPU)};
  const bool uses_all_gpus = name == "auto" || name == "cuda";
  int first_index = 0;
  if (!uses_all_gpus &&
      (!name.starts_with("cuda:") || !absl::SimpleAtoi(name.substr(5), &first_index) || first_index < 0)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--device takes auto, cpu, cuda or cuda:N, not ", QuoteForMessage(name)));
  }
  if (first_index >= gpu_count) {
    return absl::InvalidArgumentError(
        absl::StrCat("--device ", name, ": ",
                     kBuiltForCuda ? "the NVIDIA driver shows " + FormatCount(gpu_count, "CUDA device")
                                   : "this worker was built without CUDA"));
  }
  std::vector<c10::Device> devices;
  for (int i = first_index; i < (uses_all_gpus ? gpu_count : first_index + 1); ++i)
    devices.emplace_back(c10::kCUDA, static_cast<c10::DeviceIndex>(i));
  return devices;
}

void DescribeDevice(c10::Device device, v1::Worker& worker) {
  worker.set_device(device.str());
  worker.set_device_name(GetDeviceName(device));
  const GpuInfo gpu = FindGpuInfo(device).value_or(GpuInfo());
  worker.set_gpu_uuid(gpu.uuid);
  worker.set_gpu_memory_bytes(gpu.memory_bytes);
}

int GetDefaultThreadCount() { return at::get_num_threads(); }

void PrepareProcess(c10::Device device, int thread_count) {
  at::set_num_threads(thread_count);
  UseCachingAllocator();
  if constexpr (kBuiltForCuda) {
    if (device.is_cuda()) UseGpu(device);
  }
  // ATEN_CPU_CAPABILITY=avx2 limits LibTorch's vector code to AVX2, so apply the same limit to Highway. Its
  // newer targets have lower bits than HWY_AVX2.
  const char* capability = std::getenv("ATEN_CPU_CAPABILITY");
  if (capability != nullptr && std::string_view(capability) == "avx2") hwy::DisableTargets(HWY_AVX2 - 1);
}

absl::StatusOr<v1::Training::Precision> ChoosePrecision(v1::Training::Precision requested, c10::Device device,
                                                        const NetworkDescriptor& descriptor) {
  const std::optional<GpuInfo> gpu = FindGpuInfo(device);
  const bool has_bf16 = gpu ? gpu->has_bf16 : CpuHasBf16() && descriptor.HasEvenChannels();
  if (requested == v1::Training::PRECISION_AUTO)
    return has_bf16 && !descriptor.needs_float32 ? v1::Training::PRECISION_BF16
                                                 : v1::Training::PRECISION_FLOAT32;
  if (requested == v1::Training::PRECISION_BF16 && !has_bf16) {
    return absl::FailedPreconditionError(absl::StrCat(
        "training.precision: ",
        !gpu && CpuHasBf16() ? "on a CPU, bf16 needs even widths" : "this worker's device has no bf16",
        "; use auto or float32"));
  }
  return requested;
}

c10::ScalarType GetActivationType(v1::Training::Precision precision) {
  return precision == v1::Training::PRECISION_BF16 ? c10::kBFloat16 : c10::kFloat;
}

v1::Provenance DescribeProvenance(c10::Device device, v1::Training::Precision precision) {
  v1::Provenance provenance;
  provenance.set_code_version(GetCodeVersion());
  auto& libraries = *provenance.mutable_libraries();
  libraries["libtorch"] = TORCH_VERSION;
  libraries["highway"] = absl::StrCat(HWY_MAJOR, ".", HWY_MINOR, ".", HWY_PATCH);
  libraries["compiler"] = __VERSION__;
  provenance.set_device_name(GetDeviceName(device));
  provenance.set_instruction_set(GetInstructionSetName());
  provenance.set_threads(at::get_num_threads());
  provenance.set_precision(precision);
  return provenance;
}

}  // namespace discern
