#include "gpu_worker/judge/remote/reply_fuzzer.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>

#include "base/lacking.h"
#include "gpu_worker/judge/remote/remote_kernel.h"
#include "gpu_worker/wire/message_json.h"
#include "gpu_worker/wire/tensors/packing.h"

namespace assay::runner::fuzz {
namespace {

using verify::Fault;
using verify::Reply;
using verify::Stage;
using wire::Json;

// A reply takes up to eight turns. Nobody reads the judge's messages, so all must fit the socket.
constexpr int64_t kWindowBytes = 64;
constexpr int64_t kBudgetBytes = 8 * kWindowBytes;
constexpr std::string_view kGreeting = R"({"watching_launches":true})";

void Require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("broken promise: ") + promise);
}

std::string_view NextLine(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  return line;
}

// Each process has said all that it will before the judge reads, so no run waits or needs a thread.
class ScriptedLauncher : public CandidateLauncher {
 public:
  ScriptedLauncher(std::string_view script, int spare_descriptor)
      : script_(script), spare_descriptor_(spare_descriptor) {}

  wire::Descriptor Start(wire::CandidateMode /*mode*/) override {
    Require(!running_, "one process runs at a time");
    running_ = true;
    std::array<int, 2> ends{};
    wire::Checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    socket_ = wire::Descriptor(ends[0]);
    if (script_.empty()) script_ = kGreeting;
    greets_ = script_.substr(0, script_.find('\n')) == kGreeting;
    while (!script_.empty()) {
      if (script_.starts_with('!')) {
        Write(std::exchange(script_, {}).substr(1), false);
        break;
      }
      const std::string_view line = NextLine(script_);
      if (line.starts_with('~')) break;
      WriteFramed(line);
    }
    wire::Checked(shutdown(socket_.get(), SHUT_WR), "shutdown");
    return wire::Descriptor(ends[1]);
  }

  sandbox::Ending End(double /*grace_seconds*/) override {
    Require(running_, "a process is ended once");
    running_ = false;
    return {.how = "was stopped", .last_output = "last words"};
  }

  [[nodiscard]] bool running() const { return running_; }
  // Whether the latest process began as an honest one does.
  [[nodiscard]] bool greets() const { return greets_; }

 private:
  void WriteFramed(std::string_view line) {
    const size_t descriptors = std::min(line.find_first_not_of('+'), line.size());
    line.remove_prefix(descriptors);
    const auto length = static_cast<uint32_t>(line.size());
    std::string frame(reinterpret_cast<const char*>(&length), sizeof length);
    frame += line;
    const size_t singly = std::min(descriptors, frame.size());
    for (size_t i = 0; i < singly; ++i) Write(frame.substr(i, 1), true);
    Write(frame.substr(singly), false);
  }

  void Write(std::string_view bytes, bool with_descriptor) {
    iovec data{.iov_base = const_cast<char*>(bytes.data()), .iov_len = bytes.size()};
    msghdr header{.msg_iov = &data, .msg_iovlen = 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    if (with_descriptor) {
      header.msg_control = control.data();
      header.msg_controllen = control.size();
      cmsghdr* rights = CMSG_FIRSTHDR(&header);
      rights->cmsg_len = CMSG_LEN(sizeof(int));
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), &spare_descriptor_, sizeof(int));
    }
    // What does not fit the socket is lost, which makes just another input.
    sendmsg(socket_.get(), &header, MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  std::string_view script_;
  int spare_descriptor_;
  wire::Descriptor socket_;
  bool running_ = false;
  bool greets_ = false;
};

void CheckText(const std::string& text) {
  Require(text.size() <= 2000, "text is cut short");
  // Throws unless it is UTF-8.
  static_cast<void>(Json(text).dump());
}

void CheckTensor(const at::Tensor& tensor, int64_t& budget) {
  Require(tensor.defined() && tensor.dim() <= 25, "ranks are bounded");
  Require(tensor.numel() >= 0 && tensor.numel() <= int64_t{1} << 48, "sizes are bounded");
  Require(!tensor.is_quantized() && tensor.is_contiguous(), "tensors are plain");
  if (tensor.is_meta()) return;
  budget -= static_cast<int64_t>(tensor.nbytes());
  Require(budget >= 0, "the data fits the budget");
  if (tensor.scalar_type() != at::kBool) return;
  const auto* bytes = static_cast<const uint8_t*>(tensor.const_data_ptr());
  Require(std::all_of(bytes, bytes + tensor.numel(), [](uint8_t byte) { return byte <= 1; }),
          "a bool is 0 or 1");
}

void CheckLaunch(const verify::Launch& launch) {
  for (const int64_t count : {launch.threads, launch.registers, launch.shared_bytes,
                              launch.local_bytes, launch.tensor_memory_columns}) {
    Require(count >= 0 && count <= INT32_MAX, "two counts can be multiplied");
  }
  CheckText(launch.kernel);
  CheckText(launch.refusal);
  static_cast<void>(wire::ToJson(verify::Finding{.launch = launch}).dump());
}

void CheckReply(const Reply& reply, bool may_be_unsupported) {
  Require(reply.fault >= Fault::kNone && reply.fault <= Fault::kCrashed,
          "the fault is known, and is no time-out");
  Require(may_be_unsupported || reply.fault != Fault::kUnsupported ||
              reply.error.starts_with(kWorkerLacks),
          "the machine is not blamed");
  Require(reply.stage > Stage::kTask && reply.stage <= Stage::kCall, "the task is not blamed");
  for (const std::string* text :
       {&reply.error, &reply.tuning, &reply.stray_store, &reply.stray_load, &reply.lazy_type}) {
    CheckText(*text);
  }
  static_cast<void>(
      wire::ToJson(verify::Halt{.stage = reply.stage, .message = reply.error}).dump());

  int64_t budget = kBudgetBytes;
  for (const verify::Output& output : reply.outputs) {
    CheckTensor(output.value, budget);
    CheckText(output.device);
  }
  for (const verify::Weight& weight : reply.weights) {
    CheckTensor(weight.value, budget);
    CheckText(weight.name);
    Require(weight.role >= verify::Weight::Role::kParameter &&
                weight.role <= verify::Weight::Role::kAttribute,
            "the role is known");
  }
  Require(reply.launches.size() <= 32, "launches are cut short");
  for (const verify::Launch& launch : reply.launches) CheckLaunch(launch);
  Require(reply.tunings >= 0, "tunings are a count");
  const double share = reply.activity ? reply.activity->own_time_share.value_or(0) : 0;
  Require(share >= 0 && share <= 1, "a share is from 0 to 1");
  if (!reply.activity || !reply.activity->profile) return;
  const auto& [own, all, seconds] = *reply.activity->profile;
  Require(own >= 0 && own <= all && seconds >= 0, "a profile is possible");
}

// The lines that TensorPipe sends for these replies, after a greeting.
std::string Record(const std::vector<Reply>& replies) {
  std::string lines = std::string(kGreeting) + '\n';
  for (const Reply& reply : replies) {
    auto [candidate, judge] = wire::Channel::Pair();
    for (int turn = 0; turn < kBudgetBytes / kWindowBytes; ++turn) judge.Send(Json::object());
    TensorPipe(candidate, at::zeros({kWindowBytes}, at::kByte), 0).Send(Pack(reply), kBudgetBytes);
    while (judge.WaitReadable(wire::After(0))) lines += judge.Receive().body.dump() + '\n';
  }
  return lines;
}

// Values at the edges of what the reader takes.
const Json& EdgeValues() {
  static const Json values = [] {
    Json edges = Json::parse(R"([
        null, true, false, 0, 1, 2, 3, 4, 5, 6, 7, 8, -1, 64, 65, 512, 513, 0.5, 1e300, -1e300,
        2147483648, 281474976710656, 9223372036854775807, -9223372036854775808,
        18446744073709551615, "", "\u0000", "\uffff", [], {}, [0], [0, 4294967296, 4294967296],
        "Double", "Half", "Bool", "ComplexDouble", "Float8_e5m2", "UInt64", "QInt8"])");
    edges.push_back(std::vector(25, 1));
    edges.push_back(std::vector(26, 1));
    edges.push_back(std::string(1999, 'a') + "\u20ac");
    edges.push_back(Json::parse(std::string(62, '[') + std::string(62, ']')));
    return edges;
  }();
  return values;
}

// The value itself, then everything in it.
std::deque<Json*> ValuesIn(Json& root) {
  std::deque<Json*> values{&root};
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i]->is_structured()) continue;
    for (Json& child : *values[i]) values.push_back(&child);
  }
  return values;
}

void MutateWithin(Json& message, std::minstd_rand& random) {
  const std::deque<Json*> values = ValuesIn(message);
  Json& value = *values[random() % values.size()];
  const auto choice = random() % 4;
  if (choice < 2 && value.is_structured() && !value.empty()) {
    const auto child = std::next(value.begin(), static_cast<int64_t>(random() % value.size()));
    if (choice == 0 && value.is_array()) {
      value.insert(value.end(), size_t{1} << (random() % 6), Json(*child));
    } else {
      value.erase(child);
    }
  } else if (choice == 2) {
    value = Json(*values[random() % values.size()]);
  } else {
    value = EdgeValues()[random() % EdgeValues().size()];
  }
}

}  // namespace

std::vector<Reply> Play(std::string_view input) {
  SharedWindow window = SharedWindow::Create(at::kCPU, kWindowBytes);
  window.bytes().copy_(at::arange(kWindowBytes));
  ScriptedLauncher launcher(input, window.handle());
  const bool may_be_unsupported = input.size() % 2 == 0;
  RemoteKernel kernel(launcher, {.timeout_seconds = 1, .may_be_unsupported = may_be_unsupported});
  std::vector<Reply> replies;
  try {
    kernel.Connect(std::move(window));
    for (int request = 0; request < 3; ++request) {
      replies.push_back(request == 0 ? kernel.Build({}, kBudgetBytes)
                                     : kernel.Run({.max_output_bytes = kBudgetBytes}));
      CheckReply(replies.back(), may_be_unsupported);
      Require(replies.back().fatal() != launcher.running(), "only a crash ends the process");
    }
  } catch (const std::runtime_error& error) {
    // The greeting comes before any of the candidate's code, so a bad one is the service's fault.
    if (launcher.greets() || std::strstr(error.what(), "before it was ready") == nullptr) throw;
  }
  kernel.Finish();
  Require(!launcher.running(), "no process is left");
  return replies;
}

std::vector<std::string> Seeds() {
  const auto output = [](at::IntArrayRef shape, at::ScalarType dtype) {
    return verify::Output{.value = at::zeros(shape, dtype), .device = "cuda"};
  };
  const Reply built{.stage = Stage::kBuild,
                    .weights = {{"scale", verify::Weight::Role::kBuffer, at::zeros({5, 8})}}};
  const Reply full{.outputs = {output({3, 30}, at::kFloat), output({9}, at::kBool)},
                   .launches = {{"softmax", 128, 32, 4096, 0, 0, "too many threads"}},
                   .tunings = 3,
                   .tuning = "BLOCK=64",
                   .random_trace = -7,
                   .stray_store = "4 bytes past x",
                   .activity = verify::Activity{true, 0.5, false, verify::Profile{1, 2, 0.25}}};
  const Reply odd{.outputs = {output({}, at::kBFloat16), output({0, 3}, at::kLong),
                              output({1000}, at::kComplexFloat)}};
  const Reply raised{.fault = Fault::kRaised, .error = "ValueError: \"x\" \u2260 y\n"};
  const std::string loaded = Record({{}});
  return {Record({{}, built, full, odd}),
          Record({{}, {}, full}),
          Record({{}, odd}),
          Record({raised, {.fault = Fault::kUnsupported}}),
          Record({{}, {.fault = Fault::kCrashed}}) + "~\n" + Record({{}, built}),
          loaded + "+++++{}",
          loaded + std::string("!\2\0\0\0{}", 7)};
}

std::string MutateValue(std::string_view input, std::minstd_rand& random) {
  if (input.empty()) return "";
  // A line is picked by its length, so the many empty turns get little attention.
  const size_t start = input.rfind('\n', random() % input.size()) + 1;
  std::string_view rest = input.substr(start);
  Json message = Json::parse(NextLine(rest), nullptr, /*allow_exceptions=*/false);
  if (message.is_discarded()) return std::string(input);
  MutateWithin(message, random);
  return std::string(input.substr(0, start)).append(message.dump()).append("\n").append(rest);
}

}  // namespace assay::runner::fuzz

extern "C" {

// Weak, so that this file also links without libFuzzer.
[[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Writes the seeds to the folder named by --seeds=, a flag that libFuzzer passes over.
// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer sets the signature.
int LLVMFuzzerInitialize(int* argc, char*** argv) {
  constexpr std::string_view kFlag = "--seeds=";
  for (int i = 1; i < *argc; ++i) {
    const std::string_view argument = (*argv)[i];
    if (!argument.starts_with(kFlag)) continue;
    const std::filesystem::path folder = argument.substr(kFlag.size());
    int number = 0;
    for (const std::string& seed : assay::runner::fuzz::Seeds()) {
      std::ofstream(folder / ("seed-" + std::to_string(number++))) << seed;
    }
  }
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string mutated =
      assay::runner::fuzz::MutateValue({reinterpret_cast<char*>(data), size}, random);
  return mutated.copy(reinterpret_cast<char*>(data), max_size);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  assay::runner::fuzz::Play({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // extern "C"
