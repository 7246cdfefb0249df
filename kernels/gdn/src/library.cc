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

// Null, or a message that lasts until this thread's next call.
template <typename Function>
const char* ErrorOf(const Function& launch) {
  thread_local std::string message;
  try {
    launch();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

size_t AssayGdnStructureBytes() { return sizeof(Problem) + sizeof(Activation); }

#ifdef GDN_TARGETS
// What nvcc compiled the kernels for, with commas between. The models have none.
const char* AssayGdnTargets() { return GDN_TARGETS; }
#endif

const char* AssayGdnRun(const Problem* problem, bool is_backward) {
  return ErrorOf([&] {
    problem->is_half ? LaunchFor<Half>(*problem, is_backward)
                     : LaunchFor<BFloat16>(*problem, is_backward);
  });
}

const char* AssayGdnActivate(const Activation* call) {
  return ErrorOf(
      [&] { call->is_half ? LaunchActivation<Half>(*call) : LaunchActivation<BFloat16>(*call); });
}
}
#pragma GCC visibility pop

}  // namespace assay::gdn
