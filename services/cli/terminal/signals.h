// Turns SIGINT, SIGTERM and SIGHUP into stop requests, so that a command can clean up.
#pragma once

#include <atomic>
#include <csignal>
#include <stop_token>
#include <thread>

namespace assay::cli {

// Construct it before any other thread starts.
class Signals {
 public:
  Signals() {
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

  ~Signals() {
    listener_.request_stop();
    pthread_kill(listener_.native_handle(), SIGINT);  // Ends its sigwait.
  }

  // Stops at the first signal.
  [[nodiscard]] std::stop_token any() const { return any_.get_token(); }
  // Stops at any signal but a first SIGTERM, which asks only for a drain.
  [[nodiscard]] std::stop_token urgent() const { return urgent_.get_token(); }
  // The last one that came, or 0.
  [[nodiscard]] int received() const { return received_; }

 private:
  std::stop_source any_;
  std::stop_source urgent_;
  std::atomic<int> received_ = 0;
  std::jthread listener_;
};

}  // namespace assay::cli
