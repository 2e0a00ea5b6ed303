#pragma once

namespace discern {

// From Klambauer et al., "Self-Normalizing Neural Networks".
inline constexpr float kSeluAlpha = 1.6732632F;
inline constexpr float kSeluScale = 1.0507010F;

}  // namespace discern
