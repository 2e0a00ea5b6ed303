#pragma once

namespace discern {

// Makes LibTorch cache freed CPU memory and reuse it in LIFO order. Every training step requests the same
// sizes, so only the first causes page faults, and a new tensor is often already in the CPU's cache. The
// memory is never returned to the system.
void UseCachingAllocator();

}  // namespace discern
