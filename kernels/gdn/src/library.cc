// The entry points that python/assay_gdn loads. They are no public interface.
#include <exception>
#include <string>

#include "passes.h"

namespace assay::gdn {
namespace {

template <typename Element>
void LaunchFor(const Problem& problem, bool is_backward) {
  problem.channel_decay ? LaunchPass<Element, true>(problem, is_backward)
                        : LaunchPass<Element, false>(problem, is_backward);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

size_t AssayGdnProblemBytes() { return sizeof(Problem); }

#ifdef GDN_TARGETS
// What nvcc compiled the kernels for, with commas between. The models have none.
const char* AssayGdnTargets() { return GDN_TARGETS; }
#endif

// Returns null, or a message that lasts until this thread's next call.
const char* AssayGdnRun(const Problem* problem, bool is_backward) {
  thread_local std::string message;
  try {
    problem->is_half ? LaunchFor<Half>(*problem, is_backward)
                     : LaunchFor<BFloat16>(*problem, is_backward);
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}
}
#pragma GCC visibility pop

}  // namespace assay::gdn
