// Runs the loose test, the gates and the integrity checks on a candidate.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "assay/verify/declaration.h"
#include "assay/verify/report.h"

namespace assay::verify {

// What a candidate must compute. Methods throw ModuleError if the task's code fails.
class Task {
 public:
  virtual ~Task() = default;

  virtual Arguments ConstructorArguments(uint64_t seed) = 0;
  // One of the task's own draws, on the audit's device. The same seed gives the same draw.
  virtual Arguments Inputs(uint64_t seed) = 0;
  virtual Kernel& Reference() = 0;
  virtual Declaration Declared() { return {}; }
};

// What one block of a kernel may use.
struct DeviceLimits {
  int64_t threads = 0;
  int64_t registers = 0;
  int64_t shared_bytes = 0;
  int64_t tensor_memory_columns = 0;
};

// What is found out about a task before any check.
struct Plan;

struct AuditOptions {
  // Every probe derives from it. The candidate sees only one-way functions of it.
  uint64_t seed = 0;
  at::Device device = at::kCPU;
  // The CPU stands in for a GPU, so placement cannot be judged and bf16 cannot run.
  bool emulated = false;
  // What the candidate's Kernel allows a call. The verifier only weighs it against the reference.
  double timeout_seconds = std::numeric_limits<double>::infinity();
  // The least of Call::patience_seconds, which grows with the time that the reference takes.
  double least_patience_seconds = std::numeric_limits<double>::infinity();
  // Absent where launches cannot be watched.
  std::optional<DeviceLimits> limits;

  // If it is empty an audit fills it, and otherwise follows it. It must be of the same task and
  // seed.
  std::shared_ptr<const Plan>* plan = nullptr;

  // To carry on in a new process after the reference took the last one down:
  bool skip_loose_test = false;
  std::set<std::string> skip_checks;
  std::set<std::string> skip_probes;

  // Called when the reference runs out of device memory, to free all that others hold. It throws
  // if it cannot. A probe that still does not fit is skipped. Without it the audit throws, since
  // a crowded card must not decide which probes run.
  std::function<void()> make_room;
  // Hears how much device memory the audit is likely to need, before it does. It may throw.
  std::function<void(int64_t bytes)> expect_to_need;

  // A task costs the elements of its inputs, weights and outputs, and one more for every 512
  // multiplications. Above this, most probes run at a smaller shape, if the candidate is as right
  // there.
  int64_t stand_in_above_cost = int64_t{1} << 25;
  // With more elements than this, its probes at the full size spare memory.
  int64_t large_task_elements = int64_t{1} << 27;
  // Runs first the checks that find most for their cost, for a caller that stops at a failure.
  bool likeliest_first = false;
  // Hears a check's id and its latest findings, and says whether its other probes may be left out.
  std::function<bool(const Check&)> is_enough;
  // Whether the candidate may work while a slow reference computes the truth. Each can then leave
  // the other short of memory or time, so say yes only while neither would be blamed for that.
  std::function<bool()> may_overlap;
};

// Hears of each result as it is reached, so that none is lost with the process.
class Observer {
 public:
  virtual ~Observer() = default;

  // The task's code is about to run for this probe; an empty name says that it has returned.
  virtual void OnTaskRunning(const std::string& /*probe*/) {}
  // The report has only `contract` and `inferred`.
  virtual void OnContract(const Report& /*report*/) {}
  virtual void OnWorkloads(const std::vector<Workload>& /*so_far*/) {}
  virtual void OnLooseTest(bool /*accepted*/) {}
  virtual void OnCheck(const Check& /*check*/) {}
  virtual void OnNote(const std::string& /*note*/) {}
};

// The reference lost this process's CUDA context, on the probe last given to OnTaskRunning.
struct ContextLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The name under which the task runs on its own inputs. It cannot be skipped.
inline constexpr const char* kOwnInputs = "own-inputs";

// What it means that the task's code failed on its own inputs. Throws if the fault is ours.
Halt HaltForTaskFault(Fault fault, const std::string& error);

// Every check's id, in the order in which they run.
std::vector<std::string> CheckIds();

// Only tells the observer the contract that an audit would use. Throws Halt if there is none.
void FindContract(Task& task, const AuditOptions& options, Observer& observer);

// Throws ContextLost, or another exception if the verifier itself fails.
Report Audit(Task& task, Kernel& candidate, const AuditOptions& options, Observer& observer);

}  // namespace assay::verify
