#include "common/ciphers/plugin/inspect.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <ranges>

#include "absl/strings/strip.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/status.h"
#include "common/base/stopwatch.h"
#include "common/base/text.h"
#include "common/ciphers/plugin/discern_cipher.h"
#include "common/ciphers/plugin/load.h"
#include "common/ciphers/random.h"
#include "common/schema/hex.h"
#include "google/protobuf/any.pb.h"
#include "google/protobuf/wrappers.pb.h"

namespace discern {
namespace {

constexpr std::string_view kInspectorFlag = "--inspect-plugin";
// The child process writes an Any to this descriptor: a v1::Plugin, or a StringValue with an error message.
constexpr int kResultFd = 3;
// SIGALRM kills the child process if loading, or any later step of the checks, takes longer than this.
constexpr int kInspectionTimeoutSeconds = 5;
constexpr double kSingleThreadCheckSeconds = 0.01;
// Long enough to expose a data race on a static buffer.
constexpr double kConcurrencyCheckSeconds = 0.05;

absl::Status MakeInspectionError(const auto&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

Words EncryptSingleBlock(const Cipher& cipher, uint32_t rounds, const Words& key, Words block) {
  cipher.plugin->encrypt(rounds, key.data(), block.data());
  return block;
}

absl::Status CheckTestVectors(const Cipher& cipher) {
  if (cipher.plugin->vectors == nullptr || cipher.plugin->vector_count == 0)
    return MakeInspectionError("has no test vector");
  for (int number = 0;
       const discern_vector& vector : std::span(cipher.plugin->vectors, cipher.plugin->vector_count)) {
    const std::string name = absl::StrCat("test vector ", ++number);
    const auto parse_words = [&](const char* hex, int word_count) -> absl::StatusOr<Words> {
      if (word_count == 0) return Words();
      return ParseHex(absl::StrCat("0x", absl::StripPrefix(absl::NullSafeStringView(hex), "0x")),
                      cipher.word_bits, word_count, "has an invalid " + name);
    };
    ASSIGN_OR_RETURN(const Words key, parse_words(vector.key, cipher.key_words));
    ASSIGN_OR_RETURN(const Words plaintext, parse_words(vector.plaintext, cipher.block_words));
    ASSIGN_OR_RETURN(const Words expected, parse_words(vector.ciphertext, cipher.block_words));
    if (vector.rounds < 1 || vector.rounds > cipher.plugin->rounds)
      return MakeInspectionError("has ", FormatCount(cipher.full_rounds, "round"), ", and its ", name,
                                 " is for ", vector.rounds);
    if (const Words actual = EncryptSingleBlock(cipher, vector.rounds, key, plaintext); actual != expected) {
      return MakeInspectionError("fails its ", name, ": it gives ", FormatHex(actual, cipher.word_bits),
                                 ", not ", FormatHex(expected, cipher.word_bits));
    }
  }
  return absl::OkStatus();
}

struct RecordedEncryption {
  uint32_t rounds;
  Words key;
  Words plaintext;
  Words ciphertext = {};
};

// Encrypts distinct random inputs, with every round count at least once. Fails if a ciphertext word is wider
// than `cipher.word_bits`.
absl::StatusOr<std::vector<RecordedEncryption>> RecordEncryptions(const Cipher& cipher) {
  constexpr int kMinEncryptionCount = 256;
  std::vector<RecordedEncryption> encryptions;
  for (int i = 0; i < std::max(kMinEncryptionCount, cipher.full_rounds); ++i) {
    const Words input =
        GenerateRandomWords(0, RngStream::kTest, i, cipher.word_bits, cipher.key_words + cipher.block_words);
    RecordedEncryption next = {.rounds = static_cast<uint32_t>(1 + i % cipher.full_rounds),
                               .key = Words(input.begin(), input.begin() + cipher.key_words),
                               .plaintext = Words(input.begin() + cipher.key_words, input.end())};
    alarm(kInspectionTimeoutSeconds);
    next.ciphertext = EncryptSingleBlock(cipher, next.rounds, next.key, next.plaintext);
    if (std::ranges::max(next.ciphertext) > MakeLowBitMask(cipher.word_bits))
      return MakeInspectionError("gives words of more than ", cipher.word_bits, " bits, at ",
                                 FormatCount(next.rounds, "round"));
    encryptions.push_back(std::move(next));
  }
  return encryptions;
}

// Repeats `encryptions` in reverse order for at least `seconds`, and returns whether every ciphertext
// matched.
bool ReproduceEncryptions(const Cipher& cipher, std::span<const RecordedEncryption> encryptions,
                          double seconds) {
  const Stopwatch stopwatch;
  do {
    alarm(kInspectionTimeoutSeconds);
    for (const RecordedEncryption& recorded : std::views::reverse(encryptions)) {
      if (EncryptSingleBlock(cipher, recorded.rounds, recorded.key, recorded.plaintext) !=
          recorded.ciphertext)
        return false;
    }
  } while (stopwatch.GetElapsedSeconds() < seconds);
  return true;
}

absl::Status CheckDeterministic(const Cipher& cipher) {
  ASSIGN_OR_RETURN(const std::vector<RecordedEncryption> encryptions, RecordEncryptions(cipher));
  const auto reproduce = [&](double seconds) { return ReproduceEncryptions(cipher, encryptions, seconds); };
  if (!reproduce(kSingleThreadCheckSeconds))
    return MakeInspectionError("is not deterministic: one key and plaintext gave two ciphertexts");
  std::future<bool> second_thread = std::async(std::launch::async, reproduce, kConcurrencyCheckSeconds);
  if (reproduce(kConcurrencyCheckSeconds) && second_thread.get()) return absl::OkStatus();
  return MakeInspectionError(
      "is not deterministic on two concurrent threads; encrypt must not write to static memory");
}

// Runs in the child process. An error's message is a predicate, to which InspectPlugin adds the subject.
absl::StatusOr<v1::Plugin> LoadAndTestPlugin(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string content, ReadPluginFile(path));
  ASSIGN_OR_RETURN(const LoadedPlugin plugin, LoadPlugin(content));
  const Cipher cipher = MakePluginCipher(plugin.description, plugin.code);
  RETURN_IF_ERROR(CheckDeterministic(cipher));
  RETURN_IF_ERROR(CheckTestVectors(cipher));
  return plugin.description;
}

}  // namespace

absl::StatusOr<v1::Plugin> InspectPlugin(const std::filesystem::path& path) {
  RETURN_IF_ERROR(ReadPluginFile(path).status());
  ASSIGN_OR_RETURN(Pipe pipe, Pipe::Create());
  // Discard anything that the plug-in prints, which would corrupt this program's output.
  ASSIGN_OR_RETURN(const UniqueFd null_device, UniqueFd::Open("/dev/null", O_RDWR));
  ASSIGN_OR_RETURN(Process process, Process::Spawn({"discern", std::string(kInspectorFlag), path},
                                                   {{null_device.get(), STDIN_FILENO},
                                                    {null_device.get(), STDOUT_FILENO},
                                                    {null_device.get(), STDERR_FILENO},
                                                    {pipe.writer.get(), kResultFd}},
                                                   kCurrentExecutable));
  pipe.writer = UniqueFd();
  google::protobuf::Any result;
  const bool has_result = result.ParseFromFileDescriptor(pipe.reader.get());
  const int wait_status = process.Wait();
  if (v1::Plugin plugin; has_result && result.UnpackTo(&plugin)) return plugin;
  const std::string subject = absl::StrCat("the plug-in ", path.string(), " ");
  if (google::protobuf::StringValue error_message; has_result && result.UnpackTo(&error_message))
    return MakeInspectionError(subject, error_message.value());
  if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGALRM)
    return MakeInspectionError(subject, "hangs: it did not return within ", kInspectionTimeoutSeconds,
                               " seconds");
  return MakeInspectionError(subject, "crashes: the inspection process ", DescribeExit(wait_status));
}

void MaybeRunPluginInspector(int argc, char** argv) {
  if (argc != 3 || argv[1] != kInspectorFlag) return;
  alarm(kInspectionTimeoutSeconds);
  const absl::StatusOr<v1::Plugin> plugin = LoadAndTestPlugin(argv[2]);
  google::protobuf::StringValue error_message;
  error_message.set_value(EscapeControlCharacters(plugin.status().message()));
  google::protobuf::Any result;
  const bool is_packed = plugin.ok() ? result.PackFrom(*plugin) : result.PackFrom(error_message);
  std::_Exit(is_packed && result.SerializeToFileDescriptor(kResultFd) ? 0 : 1);
}

}  // namespace discern
