#include "load/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>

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

Process::Process(std::vector<std::string> words, std::filesystem::path log)
    : log_(std::move(log)), earlier_output_(exists(log_) ? file_size(log_) : 0) {
  words[0] = std::filesystem::canonical("/proc/self/exe").replace_filename(words[0]);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, log_.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  const int error = posix_spawn(&id_, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "starting " + words[0]);
}

Process::~Process() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

std::string Process::AwaitWordAfter(const std::string& label) {
  for (;; Pause({}, 0.005)) {
    if (waitpid(id_, nullptr, WNOHANG) != 0) id_ = 0;
    std::ifstream log(log_);
    log.seekg(static_cast<std::streamoff>(earlier_output_));
    const std::string output(std::istreambuf_iterator<char>(log), {});
    if (std::string word = WordAfter(output, label); !word.empty()) return word;
    if (id_ == 0) throw ServiceError("a program ended: " + output);
  }
}

void Process::Stop() {
  if (id_ == 0) return;
  kill(id_, SIGTERM);
  waitpid(std::exchange(id_, 0), nullptr, 0);
}

double Process::CpuSeconds() const {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(id_, &clock) != 0 || clock_gettime(clock, &used) != 0)
    throw ServiceError("a program has ended");
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

double Process::PeakMegabytes() const {
  const std::string status = ReadSmallFile("/proc/" + std::to_string(id_) + "/status");
  return std::stod(WordAfter(status, "VmHWM:")) * 1024 / 1e6;
}

}  // namespace assay::load
