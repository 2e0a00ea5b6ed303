#include "server/api/metrics_port.h"

#include <httplib.h>

#include <map>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/base/crypto.h"
#include "common/base/status.h"
#include "common/planning/requirements.h"
#include "common/schema/names.h"
#include "server/store/experiments.h"

namespace discern {
namespace {

// The values of one metric, by label set. Labels are literals and never user input, so they need no escaping.
using Series = std::map<std::string, double>;

// Returns one metric in Prometheus's text format, version 0.0.4.
std::string FormatMetricFamily(std::string_view name, std::string_view type, std::string_view help,
                               const Series& series) {
  std::string text = absl::StrCat("# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
  for (const auto& [labels, value] : series)
    absl::StrAppend(&text, name, "{", labels, "} ", std::llround(value), "\n");
  return text;
}

absl::StatusOr<std::string> FormatMetrics(const ServiceContext& context) {
  Series trials;
  Series attempts;
  RETURN_IF_ERROR(context.database.Read([&](Sql& sql) {
    for (const v1::State state : {v1::STATE_QUEUED, v1::STATE_RUNNING})
      trials[absl::StrCat("state=\"", GetShortName(state), "\"")] =
          static_cast<double>(store::CountUnfinishedTrials(sql, state));
    std::map<std::string, int64_t> outcome_counts = store::CountAttemptOutcomes(sql);
    for (const std::string_view outcome : {store::kSucceeded, store::kFailed, store::kCancelled,
                                           store::kReleased, store::kLost, store::kCrashed})
      attempts[absl::StrCat("ending=\"", outcome, "\"")] =
          static_cast<double>(outcome_counts[std::string(outcome)]);
    return absl::OkStatus();
  }));

  Series workers;
  Series speeds;
  const auto add_workers = [&](bool gpu, bool busy, int count, double speed) {
    const std::string device = gpu ? R"(device="gpu")" : R"(device="cpu")";
    workers[device + (busy ? R"(,state="busy")" : R"(,state="idle")")] += count;
    speeds[device] += speed;
  };
  // Every series is exported even if it is 0, because an alert does not treat an absent series as 0.
  for (const bool gpu : {false, true}) {
    for (const bool busy : {false, true}) add_workers(gpu, busy, 0, 0);
  }
  for (const WorkerRegistry::Entry& entry : context.scheduler.worker_registry().List())
    add_workers(HasGpu(entry.worker), !entry.worker.trial().empty(), 1, entry.worker.samples_per_second());

  return FormatMetricFamily("discern_trials", "gauge", "Trials that have not finished.", trials) +
         FormatMetricFamily("discern_attempts_total", "counter", "Attempts that have ended.", attempts) +
         FormatMetricFamily("discern_workers", "gauge",
                            "Connected workers, each of which runs one trial at a time.", workers) +
         FormatMetricFamily("discern_training_samples_per_second", "gauge",
                            "The sum of the latest speeds of the running trials.", speeds);
}

class HttpPort : public MetricsPort {
 public:
  HttpPort(const Secrets& secrets, const ServiceContext& context)
      : server_(secrets.identity.key.empty()
                    ? std::make_unique<httplib::Server>()
                    : std::make_unique<httplib::SSLServer>(secrets.certificate_file.c_str(),
                                                           secrets.key_file.c_str())) {
    server_->new_task_queue = [] { return new httplib::ThreadPool(4); };
    server_->set_payload_max_length(0).set_keep_alive_max_count(1);
    // The default is SO_REUSEPORT, with which two servers would share the port unnoticed.
    server_->set_socket_options(
        [](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    server_->Get("/health", [](const httplib::Request&, httplib::Response& response) {
      response.set_content("ok\n", "text/plain");
    });
    server_->Get("/metrics", [&context, expected = "Bearer " + secrets.metrics_token](
                                 const httplib::Request& request, httplib::Response& response) {
      if (!AreSecretsEqual(request.get_header_value("Authorization"), expected)) {
        response.status = httplib::Unauthorized_401;
        return;
      }
      const absl::StatusOr<std::string> text = FormatMetrics(context);
      response.status = text.ok() ? httplib::OK_200 : httplib::InternalServerError_500;
      response.set_content(text.value_or(""), "text/plain; version=0.0.4");
    });
  }

  ~HttpPort() override { server_->stop(); }

  bool Listen(const HostPort& address) {
    if (!server_->bind_to_port(address.host, address.port)) return false;
    thread_ = std::jthread([this] { server_->listen_after_bind(); });
    server_->wait_until_ready();
    return true;
  }

 private:
  const std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsPort>> MetricsPort::Open(const HostPort& address,
                                                               const Secrets& secrets,
                                                               const ServiceContext& context) {
  auto port = std::make_unique<HttpPort>(secrets, context);
  if (!port->Listen(address))
    return absl::FailedPreconditionError("cannot serve metrics on " + address.ToString() + "; is it in use?");
  return port;
}

}  // namespace discern
