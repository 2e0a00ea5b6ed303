#include "server/store/events.h"

#include <algorithm>

#include "common/schema/metric_names.h"
#include "discern/v1/local.pb.h"

namespace discern::store {
namespace {

// The queries below have these values of the column `detail` as literals.
static_assert(v1::Event::kMetric == 5 && v1::Event::kLog == 6);

std::vector<v1::Event> ParseEvents(Cursor row) {
  std::vector<v1::Event> events;
  while (row.Next()) row.Parse(0, events.emplace_back());
  return events;
}

// Calls visit(view, cursor) for each metric point whose step no later attempt repeated, until it returns
// false.
template <class Visit>
void ForEachMetric(Sql& sql, int64_t experiment, int64_t after, const Visit& visit) {
  // By (trial, attempt): the lowest step from which a later attempt resumed.
  std::map<std::pair<int64_t, int64_t>, uint64_t> last_kept_steps;
  v1::MetricEventView view;
  for (Cursor row = sql.Query(
           "SELECT event FROM events WHERE experiment = ? AND sequence > ? AND detail = 5 ORDER BY sequence",
           experiment, after);
       row.Next();) {
    row.Parse(0, view);
    const auto [last_kept, is_new] = last_kept_steps.try_emplace({view.trial(), view.attempt()});
    if (is_new) {
      last_kept->second = sql.Run(
          "SELECT coalesce(min(first_step), ?) FROM attempts WHERE experiment = ? AND trial = ? AND number > "
          "?",
          INT64_MAX, experiment, view.trial(), view.attempt());
    }
    if (view.metric().step() <= last_kept->second && !visit(view, row)) return;
  }
}

// Keeps evenly spaced items of a series of unknown length, and its last item. Whenever it exceeds kMaxKept
// items, it drops every second one and doubles its stride.
class Downsampler {
 public:
  void Add(int64_t sequence) {
    last_ = sequence;
    if (count_++ % stride_ != 0) return;
    kept_.push_back(sequence);
    if (kept_.size() <= kMaxKept) return;
    for (size_t i = 0; 2 * i < kept_.size(); ++i) kept_[i] = kept_[2 * i];
    kept_.resize(kMaxKept / 2 + 1);
    stride_ *= 2;
  }

  void AppendTo(std::vector<int64_t>& sequences) const {
    sequences.insert(sequences.end(), kept_.begin(), kept_.end());
    if (count_ > 0 && kept_.back() != last_) sequences.push_back(last_);
  }

 private:
  static constexpr size_t kMaxKept = 256;

  std::vector<int64_t> kept_;
  int64_t last_ = 0;
  int64_t count_ = 0;
  int64_t stride_ = 1;
};

}  // namespace

int64_t GetLastSequence(Sql& sql, int64_t experiment) {
  return sql.Run("SELECT max(sequence) FROM events WHERE experiment = ?", experiment);
}

void InsertEvent(Sql& sql, int64_t experiment, const v1::Event& event) {
  sql.Run("INSERT INTO events (experiment, sequence, detail, event) VALUES (?, ?, ?, ?)", experiment,
          event.sequence(), event.detail_case(), event);
}

std::vector<v1::Event> ListEvents(Sql& sql, int64_t experiment, int64_t after, int64_t limit) {
  return ParseEvents(
      sql.Query("SELECT event FROM events WHERE experiment = ? AND sequence > ? ORDER BY sequence LIMIT ?",
                experiment, after, limit));
}

std::vector<v1::Event> ListLog(Sql& sql, int64_t experiment, int64_t after, int64_t limit) {
  return ParseEvents(sql.Query(
      "SELECT event FROM events INDEXED BY logs WHERE detail = 6 AND experiment = ? AND sequence > ? "
      "ORDER BY sequence LIMIT ?",
      experiment, after, limit));
}

std::vector<v1::Event> ListMetrics(Sql& sql, int64_t experiment, int64_t after, int64_t limit) {
  std::vector<v1::Event> events;
  ForEachMetric(sql, experiment, after, [&](const v1::MetricEventView& /*view*/, const Cursor& row) {
    row.Parse(0, events.emplace_back());
    return std::ssize(events) < limit;
  });
  return events;
}

std::vector<v1::Event> SampleMetrics(Sql& sql, int64_t experiment, std::span<const uint32_t> trials) {
  // By trial: a downsampler for the points without validation metrics, and one for those with them.
  // Validations are rare, so a shared downsampler would drop most of them.
  std::map<uint32_t, std::array<Downsampler, 2>> series;
  for (const uint32_t trial : trials) series[trial];
  ForEachMetric(sql, experiment, 0, [&](const v1::MetricEventView& view, const Cursor& /*row*/) {
    if (const auto found = series.find(view.trial()); found != series.end()) {
      const bool has_validation = std::ranges::any_of(view.metric().values(), IsValidationMetric,
                                                      &v1::MetricEventView::Point::Entry::name);
      found->second[has_validation ? 1 : 0].Add(view.sequence());
    }
    return true;
  });
  std::vector<int64_t> sequences;
  for (const auto& [trial, downsamplers] : series) {
    for (const Downsampler& downsampler : downsamplers) downsampler.AppendTo(sequences);
  }
  std::ranges::sort(sequences);
  std::vector<v1::Event> events;
  events.reserve(sequences.size());
  for (const int64_t sequence : sequences)
    events.push_back(ListEvents(sql, experiment, sequence - 1, 1).at(0));
  return events;
}

}  // namespace discern::store
