#include "gpu_worker/daemon/runner/runner.h"

#include <spdlog/spdlog.h>

#include "base/text.h"
#include "gpu_worker/sandbox/host/host.h"

namespace assay::worker {
namespace {

using sandbox::Level;

// Importing PyTorch from a cold network disk can take minutes.
constexpr double kSurveySeconds = 600;
constexpr double kSelfTestSeconds = 120;
constexpr double kStopLatencySeconds = 0.1;

std::string NameOf(Level level) { return wire::Json(level); }

// CUDA refuses a list that names a card twice.
std::vector<std::string> Distinct(const std::vector<std::string>& cards) {
  std::vector<std::string> distinct;
  for (const std::string& card : cards) {
    if (std::ranges::count(distinct, card) == 0) distinct.push_back(card);
  }
  return distinct;
}

// One for each of `cards` that is there.
std::vector<Device> DevicesIn(const wire::Json& found, const std::vector<std::string>& cards) {
  const std::vector<std::string> asked = Distinct(cards);
  std::vector<Device> devices;
  for (const std::string& name : cards) {
    const auto index = static_cast<size_t>(std::ranges::find(asked, name) - asked.begin());
    if (index >= found.size()) break;
    const wire::Json& card = found.at(index);
    devices.push_back({.name = card.at("name"),
                       .card = name,
                       .memory_bytes = card.at("memory_bytes"),
                       .trouble = card.at("trouble"),
                       .architecture = card.at("architecture"),
                       .features = card.at("features")});
  }
  return devices;
}

}  // namespace

bool AwaitMessage(const wire::Channel& channel, wire::Deadline deadline,
                  const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (wire::Clock::now() >= deadline) return false;
    if (channel.WaitReadable(wire::After(kStopLatencySeconds))) return true;
  }
  throw Stopped();
}

Runner::Runner(const Options& options, const std::stop_token& stop)
    : installation_(FindInstallation(options.python)),
      template_(installation_, options.libraries, folder_.path()) {
  sandbox::RemoveAbandonedScratch();
  environment_.set_build(BuildDigest(installation_));
  const std::vector<std::string> cards =
      options.device == DeviceChoice::kCpu ? std::vector<std::string>() : VisibleCards();
  if (options.device == DeviceChoice::kCuda && cards.empty()) {
    throw ServiceError("--device cuda was asked for, but no NVIDIA GPU is visible");
  }
  std::string trouble = TryLevels(options, cards, stop);
  if (!trouble.empty() && !cards.empty() && options.device == DeviceChoice::kAuto) {
    spdlog::warn("the GPUs cannot be used, so kernels will be interpreted on the CPU:{}", trouble);
    why_no_cards_ = std::exchange(trouble, TryLevels(options, {}, stop));
  }
  if (!trouble.empty()) {
    throw NoSandbox("no sandbox works here, and submitted code is never run without one:" +
                    trouble);
  }
  int slots = 0;
  for (const Device& device : devices_) slots += device.slots;
  threads_ = std::max(1, sandbox::HostCores() / slots);
}

std::string Runner::TryLevels(const Options& options, const std::vector<std::string>& cards,
                              const std::stop_token& stop) {
  std::string troubles;
  for (const Level level : {Level::kNamespaces, Level::kLandlock}) {
    if (options.sandbox.value_or(level) != level) continue;
    level_ = level;
    const std::string trouble = Survey(options, cards, stop);
    if (trouble.empty()) {
      if (!troubles.empty()) spdlog::info("using the {} sandbox:{}", NameOf(level), troubles);
      passed_over_ = troubles;
      return "";
    }
    troubles += fmt::format("\n  the {} sandbox {}", NameOf(level), trouble);
  }
  return troubles;
}

wire::Json Runner::AskSurveyor(const Device& device, double seconds, const std::stop_token& stop) {
  const sandbox::Scratch scratch(folder());
  const auto surveyor = Start(device, scratch, {.role = "survey"});
  try {
    if (!AwaitMessage(surveyor->channel(), wire::After(seconds), stop))
      return {{"trouble", "did not answer"}};
    return surveyor->channel().Receive().body;
  } catch (const wire::ChannelError&) {
    const sandbox::Ending& ending = surveyor->End(/*grace_seconds=*/10);
    template_.RequireAlive(/*grace_seconds=*/0.2);
    const std::vector<std::string> last = LastLines(ending.last_output, 1);
    return {{"trouble", ending.how + (last.empty() ? "" : ": " + last.front())}};
  }
}

std::string Runner::SelfTest(const Device& device, const std::stop_token& stop) {
  try {
    const std::string trouble = AskSurveyor(device, kSelfTestSeconds, stop).at("trouble");
    return trouble.empty() ? "" : "its sandbox " + trouble;
  } catch (const std::runtime_error& error) {
    return Printable(error.what());
  }
}

std::string Runner::Survey(const Options& options, const std::vector<std::string>& cards,
                           const std::stop_token& stop) {
  const wire::Json found =
      AskSurveyor({.card = fmt::to_string(fmt::join(Distinct(cards), ","))}, kSurveySeconds, stop);
  if (std::string trouble = found.at("trouble"); !trouble.empty()) return trouble;
  devices_ = DevicesIn(found.at("cards"), cards);
  if (cards.empty())
    devices_.assign(options.cpu_devices, {.name = "cpu", .features = found.at("cpu_features")});
  if (devices_.empty()) return "sees no GPU";
  DivideHost({sandbox::AllowedCores(), sandbox::HostCores(), sandbox::HostMemoryBytes()},
             options.jobs, devices_);
  check_ids_ = found.at("checks");
  own_inputs_ = found.at("own_inputs");
  readable_ = found.at("readable").get<sandbox::Paths>();
  environment_.set_verifier(ASSAY_VERSION);
  environment_.set_torch(found.at("torch").get<std::string>());
  environment_.set_triton(found.at("triton").get<std::string>());
  environment_.set_driver(found.at("driver").get<std::string>());
  environment_.set_cublas_tf32(found.at("cublas_tf32"));
  environment_.set_cudnn_tf32(found.at("cudnn_tf32"));
  environment_.set_nvcc(cards.empty() ? "" : CudaRelease(installation_));
  environment_.set_sandbox(NameOf(level_));
  return "";
}

std::unique_ptr<sandbox::Sandbox> Runner::Start(const Device& device,
                                                const sandbox::Scratch& scratch,
                                                const Orders& orders) {
  template_.RequireAlive();
  auto started = std::make_unique<sandbox::Sandbox>(
      template_.forks(), sandbox::Spec{.level = level_,
                                       .scratch = scratch.path(),
                                       .gpu = !device.card.empty(),
                                       .cores = device.cores,
                                       .orders = {{"role", orders.role},
                                                  {"mode", orders.mode},
                                                  {"spare", orders.spare},
                                                  {"keeps_time", orders.keeps_time},
                                                  {"cards", device.card},
                                                  {"threads", threads_}}});
  if (device.share) device.share->pauses().Add(started->brake());
  return started;
}

}  // namespace assay::worker
