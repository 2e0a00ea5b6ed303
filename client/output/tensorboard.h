#pragma once

#include <string>

#include "discern/v1/resources.pb.h"

namespace discern {

// TensorBoard reads files whose names contain "tfevents". The name is fixed, so that a later export replaces
// an earlier one.
inline constexpr std::string_view kEventFileName = "events.out.tfevents.0.discern";

// Appends the values of a metric `event` as scalars. If `file_content` is empty, first appends the version
// record that starts an event file.
void AppendToEventFile(const v1::Event& event, std::string& file_content);

}  // namespace discern
