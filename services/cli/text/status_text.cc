#include "cli/text/descriptions.h"

#include <spdlog/fmt/fmt.h>

#include "base/text.h"
#include "verdict/policy.h"

namespace assay::cli {

std::string DescribeAbilities(const v1::Device& device) {
  std::string text = Printable(device.name());
  if (device.memory_bytes() > 0)
    text += fmt::format(", {:.1f} GiB", static_cast<double>(device.memory_bytes()) / (1 << 30));
  if (device.cuda_compiler()) text += ", nvcc";
  if (device.slots() > 0)
    text += fmt::format(", {} slot{}", device.slots(), device.slots() == 1 ? "" : "s");
  return text;
}

std::string DescribeStatus(const v1::GetStatusResponse& status,
                           const std::function<std::string(const v1::Device&)>& more_about) {
  std::string text = fmt::format("{} queued, {} running\n\n{}\n", status.queued(), status.running(),
                                 status.workers().empty() ? "No workers" : "Workers");
  for (const v1::WorkerStatus& worker : status.workers()) {
    text += fmt::format("  {}  {}, {} running\n", Printable(worker.name()),
                        ShortName(worker.state()), worker.running());
    for (const v1::Device& device : worker.devices()) {
      text += "    " + DescribeAbilities(device);
      text += device.trouble().empty() ? "\n"
                                       : "; OUT OF SERVICE: " + Printable(device.trouble()) + '\n';
      text += more_about(device);
    }
  }
  text += status.batches().empty() ? "\nNo unfinished batches\n" : "\nUnfinished batches\n";
  for (const v1::BatchStatus& batch : status.batches()) {
    text += fmt::format("  {}  {} of {} done, {} running, priority {}", Printable(batch.batch_id()),
                        batch.total() - batch.queued() - batch.running(), batch.total(),
                        batch.running(), batch.priority());
    if (!batch.user().empty()) text += ", by " + Printable(batch.user());
    text += batch.warning().empty() ? "\n" : "; " + Printable(batch.warning()) + '\n';
  }
  return text;
}

}  // namespace assay::cli
