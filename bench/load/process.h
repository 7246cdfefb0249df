// The programs that a benchmark runs, and what they have used.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace assay::load {

// It is killed when this is destroyed.
class Process {
 public:
  // The first word names a program that lies beside this one. All its output is added to `log`.
  Process(std::vector<std::string> words, std::filesystem::path log);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // The word that follows the label in its output, once there is one.
  std::string AwaitWordAfter(const std::string& label);
  // Lets it end in order.
  void Stop();

  [[nodiscard]] double CpuSeconds() const;
  [[nodiscard]] double PeakMegabytes() const;

 private:
  std::filesystem::path log_;
  size_t earlier_output_;
  pid_t id_ = 0;
};

}  // namespace assay::load
