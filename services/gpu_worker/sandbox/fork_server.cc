#include "gpu_worker/sandbox/fork_server.h"

#include <csignal>

namespace assay::sandbox {

std::optional<Inmate> ServeForks(wire::Channel requests, const Paths& readable) {
  std::signal(SIGCHLD, SIG_IGN);  // Keepers report over their lifelines and need no reaping.
  for (;;) {
    wire::Message request;
    try {
      request = requests.Receive();
    } catch (const wire::ChannelError&) {
      return std::nullopt;
    }
    // If the fork fails, the descriptors close here and the client sees a lost keeper.
    if (fork() != 0) continue;
    requests.Close();
    std::signal(SIGCHLD, SIG_DFL);
    const auto spec = request.body.get<Spec>();
    wire::Channel channel = KeepSandbox(spec, readable, std::move(request.descriptors.at(0)),
                                        wire::Channel(std::move(request.descriptors.at(1))));
    return Inmate{spec.orders, std::move(channel)};
  }
}

}  // namespace assay::sandbox
