// The events table: each experiment's metric points, log lines and state changes, in one sequence.
#pragma once

#include <span>
#include <vector>

#include "discern/v1/resources.pb.h"
#include "server/store/sql.h"

namespace discern::store {

// Returns the sequence number of the experiment's last event, or 0 if it has none.
int64_t GetLastSequence(Sql& sql, int64_t experiment);
void InsertEvent(Sql& sql, int64_t experiment, const v1::Event& event);

// Each of these three returns up to `limit` events whose sequence number is above `after`, in order.
std::vector<v1::Event> ListEvents(Sql& sql, int64_t experiment, int64_t after, int64_t limit);
std::vector<v1::Event> ListLog(Sql& sql, int64_t experiment, int64_t after, int64_t limit);
// Omits the steps that a later attempt repeated, so that each trial has one curve.
std::vector<v1::Event> ListMetrics(Sql& sql, int64_t experiment, int64_t after, int64_t limit);

// Returns a downsampled curve for each of `trials`. See v1::SampleMetricsResponse.
std::vector<v1::Event> SampleMetrics(Sql& sql, int64_t experiment, std::span<const uint32_t> trials);

}  // namespace discern::store
