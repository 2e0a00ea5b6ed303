// discern-worker. By default it is the agent, which leases trials from a coordinator. The agent starts this
// program again with --child for each trial, and with --self-check for each GPU.

#include <CLI/CLI.hpp>
#include <csignal>

#include "absl/log/log.h"
#include "common/base/command_line.h"
#include "common/base/crypto.h"
#include "common/base/interrupt.h"
#include "common/base/process.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ciphers/plugin/inspect.h"
#include "common/planning/requirements.h"
#include "common/rpc/host_port.h"
#include "worker/agent/slots.h"
#include "worker/child_main.h"
#include "worker/kinds/self_check.h"
#include "worker/runtime/device.h"
#include "worker/runtime/memory.h"

namespace discern {
namespace {

struct WorkerFlags {
  std::string access_file;
  std::string device = "auto";
  int threads = 0;
  int slots = 1;
  double idle_seconds = INFINITY;
  double stall_timeout_seconds = absl::ToDoubleSeconds(AgentOptions().stall_timeout);
  std::filesystem::path plugins;
  bool inspected = false;
  std::filesystem::path cache;
  uint64_t memory = 0;
  pid_t parent = 0;
  bool child = false;
  bool self_check = false;
};

// Returns the options of `flags.slots` slots for each device. Each slot registers as a separate worker, and
// gets an equal part of the host's cores and memory.
std::vector<AgentOptions> MakeSlotOptions(const std::vector<c10::Device>& devices, const WorkerFlags& flags) {
  const int slot_count = static_cast<int>(devices.size()) * flags.slots;
  const std::string name_prefix = "workers/" + GenerateRandomHex(6);
  std::vector<AgentOptions> slots(slot_count);
  const auto uploads = std::make_shared<UploadCache>(flags.cache);
  for (int i = 0; i < slot_count; ++i) {
    v1::Worker& worker = slots[i].worker;
    worker.set_name(absl::StrCat(name_prefix, "-", i + 1));
    worker.set_host(GetHostName());
    DescribeDevice(devices[i % devices.size()], worker);
    worker.set_threads(flags.threads != 0 ? flags.threads
                                          : std::max(GetDefaultThreadCount() / slot_count, 1));
    worker.set_memory_bytes(GetUsableMemory() / slot_count);
    worker.set_code_version(GetCodeVersion());
    for (const std::string& name : ListCapabilities()) worker.add_catalog(name);
    slots[i].child_command = {"discern-worker", "--child",
                              "--device",       worker.device(),
                              "--threads",      absl::StrCat(worker.threads()),
                              "--memory",       absl::StrCat(worker.memory_bytes()),
                              "--parent",       absl::StrCat(getpid())};
    if (!flags.plugins.empty()) slots[i].child_command.push_back("--plugins=" + flags.plugins.string());
    slots[i].uploads = uploads;
    slots[i].stall_timeout = absl::Seconds(flags.stall_timeout_seconds);
  }
  return slots;
}

absl::Status RunSelfCheck(c10::Device device) {
  PrepareProcess(device, 1);
  const absl::Status status = CheckAgainstCpu({device, /*use_gpu_kernels=*/true});
  if (!status.ok()) return absl::InternalError(absl::StrCat(device.str(), " is faulty: ", status.message()));
  LOG(INFO) << device.str() << " agrees with the CPU's fused code";
  return absl::OkStatus();
}

// Returns the devices that pass the self-check, or INTERNAL if none does. A CPU is not checked. Each GPU is
// checked in a separate process, which isolates a crash and frees the GPU's memory when it exits.
absl::StatusOr<std::vector<c10::Device>> FilterHealthyDevices(const std::vector<c10::Device>& devices) {
  if (devices[0].is_cpu()) return devices;
  std::vector<Process> checks;
  for (const c10::Device device : devices) {
    ASSIGN_OR_RETURN(const Process check, Process::Spawn({"discern-worker", "--self-check", "--device",
                                                          device.str(), "--parent", absl::StrCat(getpid())},
                                                         {}, kCurrentExecutable));
    checks.push_back(check);
  }
  std::vector<c10::Device> healthy_devices;
  for (size_t i = 0; i < devices.size(); ++i) {
    const int status = checks[i].Wait();
    if (status == 0) healthy_devices.push_back(devices[i]);
    LOG_IF(ERROR, status != 0) << "Not using " << devices[i] << ": its self-check " << DescribeExit(status);
  }
  if (healthy_devices.empty()) return absl::InternalError("no GPU passed the self-check");
  return healthy_devices;
}

[[noreturn]] void RunChildAndExit(c10::Device device, const WorkerFlags& flags) {
  v1::Worker worker;
  DescribeDevice(device, worker);
  RunChild({.backend = {device},
            .memory = {flags.memory, worker.gpu_memory_bytes()},
            .plugin_directory = flags.plugins},
           flags.threads);
  // Skip LibTorch's static destructors, which would only delay the result.
  std::_Exit(0);
}

// Leases and runs trials on `devices` until `stop` is requested or --exit-when-idle applies.
absl::Status RunAgentSlots(std::vector<c10::Device> devices, const WorkerFlags& flags,
                           const std::stop_token& stop) {
  if (flags.access_file.empty()) return absl::InvalidArgumentError("--access is required; see --help");
  ASSIGN_OR_RETURN(const Channel channel, Channel::Create(flags.access_file));
  const absl::StatusOr<std::vector<c10::Device>> healthy_devices = FilterHealthyDevices(devices);
  if (stop.stop_requested()) return absl::OkStatus();
  ASSIGN_OR_RETURN(devices, healthy_devices);
  std::optional<PluginDirectoryWatcher> plugins;
  if (!flags.plugins.empty()) {
    if (!flags.inspected && !std::filesystem::is_directory(flags.plugins))
      return absl::InvalidArgumentError("--plugins is not a directory: " + flags.plugins.string());
    plugins.emplace(flags.plugins, flags.inspected);
  }
  std::vector<AgentOptions> slots = MakeSlotOptions(devices, flags);
  for (AgentOptions& options : slots) {
    if (plugins) options.plugins = &*plugins;
    const v1::Worker& slot = options.worker;
    LOG(INFO) << slot.name() << " offers " << slot.device() << " with "
              << FormatCount(slot.threads(), "thread") << " to "
              << EscapeControlCharacters(channel.access().address());
  }
  return RunSlots(channel, slots, absl::Seconds(flags.idle_seconds), stop);
}

absl::Status RunWorker(const WorkerFlags& flags) {
  const bool is_agent = !flags.child && !flags.self_check;
  if (flags.parent != 0) SetParentDeathSignal(flags.parent, is_agent ? SIGTERM : SIGKILL);
  const std::stop_token stop = is_agent ? StopOnInterrupt() : std::stop_token();
  ASSIGN_OR_RETURN(const std::vector<c10::Device> devices, ChooseDevices(flags.device));
  if (flags.self_check) return RunSelfCheck(devices[0]);
  if (flags.child) RunChildAndExit(devices[0], flags);
  return RunAgentSlots(devices, flags, stop);
}

}  // namespace
}  // namespace discern

int main(int argc, char** argv) {
  discern::MaybeRunPluginInspector(argc, argv);
  discern::InitializeDaemon();
  discern::WorkerFlags flags;
  CLI::App app("Leases trials from a discern server, and runs them.", "discern-worker");
  app.add_option("--access", flags.access_file, "The server's worker.access file")->type_name("FILE");
  app.add_option("--device", flags.device,
                 "cpu, cuda for every GPU, cuda:N, or auto for the GPUs if there are any")
      ->capture_default_str();
  app.add_option("--slots", flags.slots, "Number of concurrent trials on each device")
      ->check(CLI::Range(1, 256))
      ->capture_default_str();
  app.add_option("--threads", flags.threads,
                 "Compute threads for each trial (default: the cores divided by the total slots)")
      ->check(CLI::Range(1, 4096));
  app.add_option("--plugins", flags.plugins,
                 "Offers the ciphers of the .so files in this directory, and runs their code")
      ->type_name("DIR");
  app.add_option("--cache", flags.cache,
                 "Directory for the cache of uploaded files (default: $TMPDIR, or /var/tmp)")
      ->type_name("DIR")
      ->check(CLI::ExistingDirectory.description(""));
  app.add_flag("--inspected", flags.inspected,
               "Skips inspecting the plug-ins, which was done when they were installed")
      ->group("");
  app.add_option("--exit-when-idle", flags.idle_seconds,
                 "Exits with status 0 after this many seconds without a trial")
      ->type_name("SECONDS")
      ->check(CLI::Range(1.0, 1e9));
  app.add_option("--hang-seconds", flags.stall_timeout_seconds,
                 "Kills a trial that makes no progress for this many seconds")
      ->check(CLI::Range(1.0, 1e9))
      ->capture_default_str();
  app.add_flag("--self-check", flags.self_check,
               "Compares the device's results with the CPU's and exits; startup does this for each GPU");
  app.add_option("--memory", flags.memory, "Host memory, in bytes, that a child's trial may use")->group("");
  app.add_option("--parent", flags.parent, "Exits when the parent process with this ID exits")->group("");
  app.add_flag("--child", flags.child, "Runs one trial for an agent")->group("");
  app.footer("Example:\n  discern-worker --access state/worker.access --slots 4");
  return discern::ParseAndRun(app, argc, argv, [&] { return discern::RunWorker(flags); });
}
