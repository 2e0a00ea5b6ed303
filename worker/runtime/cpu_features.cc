#include "worker/runtime/cpu_features.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/runtime/cpu_features.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace discern::HWY_NAMESPACE {
namespace {

const char* GetTargetName() { return hwy::TargetName(HWY_TARGET); }

bool HasBf16() { return HWY_NATIVE_DOT_BF16; }

}  // namespace
}  // namespace discern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace discern {

HWY_EXPORT(GetTargetName);
HWY_EXPORT(HasBf16);

std::string_view GetInstructionSetName() { return HWY_DYNAMIC_DISPATCH(GetTargetName)(); }

bool CpuHasBf16() { return HWY_DYNAMIC_DISPATCH(HasBf16)(); }

}  // namespace discern
#endif
