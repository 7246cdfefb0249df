#include "cli/terminal/signals.h"

#include <csignal>

namespace assay::cli {

Signals::Signals() {
  // A closed pipe or a limit on file size is then a write that fails.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t watched;
  sigemptyset(&watched);
  sigaddset(&watched, SIGINT);
  sigaddset(&watched, SIGTERM);
  // A blocked signal is received even if it is ignored, which would defeat nohup.
  struct sigaction on_hangup {};
  sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) sigaddset(&watched, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &watched, nullptr);

  listener_ = std::jthread([this, watched](const std::stop_token& done) {
    for (int number = 0; sigwait(&watched, &number) == 0 && !done.stop_requested();) {
      received_ = number;
      if (!any_.request_stop() || number != SIGTERM) urgent_.request_stop();
    }
  });
}

Signals::~Signals() {
  listener_.request_stop();
  pthread_kill(listener_.native_handle(), SIGINT);  // Ends its sigwait.
}

}  // namespace assay::cli
