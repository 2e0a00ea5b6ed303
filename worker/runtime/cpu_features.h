// Describes the instruction set that Highway dispatches to. PrepareProcess may restrict it.
#pragma once

#include <string_view>

namespace discern {

// Returns Highway's name for the instruction set, such as "AVX2".
std::string_view GetInstructionSetName();

// Whether the instruction set has a bf16 dot product. Without one, bf16 is emulated and slower than float32.
bool CpuHasBf16();

}  // namespace discern
