#pragma once

#include "discern/v1/result.pb.h"
#include "google/protobuf/util/message_differencer.h"

namespace discern {

// Records that the machine and build `current` continues a run that those in `recorded` have worked on. Sets
// `current.earlier` to the entries of `recorded` that differ from it, and makes it the last of `recorded`.
inline void RecordProvenance(google::protobuf::RepeatedPtrField<v1::Provenance>& recorded,
                             v1::Provenance& current) {
  current.clear_earlier();
  const v1::Provenance current_entry = current;
  for (const v1::Provenance& entry : recorded) {
    if (!google::protobuf::util::MessageDifferencer::Equals(entry, current_entry))
      *current.add_earlier() = entry;
  }
  recorded = current.earlier();
  *recorded.Add() = current_entry;
}

}  // namespace discern
