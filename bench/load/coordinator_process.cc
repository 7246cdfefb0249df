#include "load/coordinator_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <vector>

#include "base/errors.h"
#include "base/files/small_files.h"
#include "base/pause.h"

namespace assay::load {
namespace {

// The word that follows the label, or nothing until its line is whole.
std::string WordAfter(const std::string& text, const std::string& label) {
  const size_t found = text.find(label);
  if (found == std::string::npos || text.find('\n', found) == std::string::npos) return "";
  const size_t start = text.find_first_not_of(" \t", found + label.size());
  return text.substr(start, text.find_first_of(" \n", start) - start);
}

}  // namespace

CoordinatorProcess::CoordinatorProcess() {
  const std::string log = folder_.path() / "log";
  std::vector<std::string> words{
      std::filesystem::canonical("/proc/self/exe").replace_filename("assay"),
      "coordinator",
      "--db",
      folder_.path() / "assay.db",
      "--listen",
      "127.0.0.1:0"};
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  const int error =
      posix_spawn(&process_, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "starting " + words[0]);

  while ((address_ = WordAfter(ReadSmallFile(log), "listening on")).empty()) {
    if (waitpid(process_, nullptr, WNOHANG) != 0)
      throw ServiceError("the coordinator ended: " + ReadSmallFile(log));
    Pause({}, 0.02);
  }
}

CoordinatorProcess::~CoordinatorProcess() {
  kill(process_, SIGTERM);
  waitpid(process_, nullptr, 0);
}

double CoordinatorProcess::CpuSeconds() const {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(process_, &clock) != 0 || clock_gettime(clock, &used) != 0)
    throw ServiceError("the coordinator has ended");
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

double CoordinatorProcess::PeakMegabytes() const {
  const std::string status = ReadSmallFile("/proc/" + std::to_string(process_) + "/status");
  return std::stod(WordAfter(status, "VmHWM:")) * 1024 / 1e6;
}

}  // namespace assay::load
