// This machine's means of running jobs: the template, a sandbox level that works, and the devices.
#pragma once

#include <stop_token>

#include "assay/v1/verdict.pb.h"
#include "base/errors.h"
#include "gpu_worker/daemon/runner/options.h"
#include "gpu_worker/daemon/runner/template_process.h"
#include "gpu_worker/daemon/sharing/devices.h"
#include "gpu_worker/daemon/sharing/stopped.h"
#include "gpu_worker/sandbox/host/scratch.h"
#include "gpu_worker/wire/judge_protocol.h"

namespace assay::worker {

// What a sandbox is for.
struct Orders {
  // "judge", "candidate" or "survey".
  const char* role;
  wire::CandidateMode mode = wire::CandidateMode::kOneStream;
  // No job waits for it, so it may warm up.
  bool spare = false;
  // A judge that measures speed.
  bool keeps_time = false;
};

struct NoSandbox : ServiceError {
  using ServiceError::ServiceError;
};

// Waits for a message. Returns false at the deadline, and throws Stopped on request.
bool AwaitMessage(const wire::Channel& channel, wire::Deadline deadline,
                  const std::stop_token& stop);

// Thread-safe once constructed.
class Runner {
 public:
  // Tries every device from inside a real sandbox. Throws NoSandbox, saying why, if no sandbox
  // can be had: there is no running without one.
  Runner(const Options& options, const std::stop_token& stop);

  std::unique_ptr<sandbox::Sandbox> Start(const Device& device, const sandbox::Scratch& scratch,
                                          const Orders& orders);

  // Computes known answers on the device, in a real sandbox. Returns what is wrong, or nothing.
  std::string SelfTest(const Device& device, const std::stop_token& stop);

  // Throws ServiceError if no more sandboxes can be started.
  void RequireAlive() const { template_.RequireAlive(); }
  [[nodiscard]] bool IsAlive() const { return template_.IsAlive(); }

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  [[nodiscard]] const std::vector<Device>& devices() const { return devices_; }
  [[nodiscard]] const v1::Environment& environment() const { return environment_; }
  [[nodiscard]] const std::vector<std::string>& check_ids() const { return check_ids_; }
  // The probe name under which the task runs on its own inputs.
  [[nodiscard]] const std::string& own_inputs() const { return own_inputs_; }
  [[nodiscard]] const sandbox::Paths& readable() const { return readable_; }
  [[nodiscard]] bool has_nvcc() const { return !installation_.cuda_home.empty(); }
  // Why a stronger sandbox, or the GPUs, could not be used. Each is empty or starts with a newline.
  [[nodiscard]] const std::string& passed_over() const { return passed_over_; }
  [[nodiscard]] const std::string& why_no_cards() const { return why_no_cards_; }

 private:
  // What a sandbox finds on the device, or else only "trouble".
  wire::Json AskSurveyor(const Device& device, double seconds, const std::stop_token& stop);
  // Each returns why it failed, or nothing.
  std::string TryLevels(const Options& options, const std::vector<std::string>& cards,
                        const std::stop_token& stop);
  std::string Survey(const Options& options, const std::vector<std::string>& cards,
                     const std::stop_token& stop);

  Installation installation_;
  sandbox::Scratch folder_;
  TemplateProcess template_;
  sandbox::Level level_ = sandbox::Level::kNamespaces;
  int threads_ = 1;
  std::vector<Device> devices_;
  v1::Environment environment_;
  std::vector<std::string> check_ids_;
  std::string own_inputs_;
  sandbox::Paths readable_;
  std::string passed_over_;
  std::string why_no_cards_;
};

}  // namespace assay::worker
