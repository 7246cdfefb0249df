#include "gpu_worker/daemon/runner/template_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "base/errors.h"

namespace assay::worker {
namespace {

// As in assay_runner/template.py.
constexpr int kRequestsDescriptor = 3;
// As in assay_runner/_native/__init__.py.
constexpr std::string_view kRefusal = "refused: ";
// The wheels' glibc has no actions for posix_spawn that change folder or close what is inherited.
// The collector would only slow the imports. The template turns it on again.
constexpr const char* kStart =
    "import gc, os, sys; os.chdir('/'); "
    "os.closerange(4, max(map(int, os.listdir('/proc/self/fd'))) + 1); "
    "gc.disable(); _, folder, ours, *libraries = sys.argv; del sys.argv[1:]; "
    "sys.path[:] = [*libraries, *sys.path, ours]; "
    "from assay_runner.process.driver_helper import DriverHelper; helper = "
    "DriverHelper(folder); "
    "import assay_runner._native; from assay_runner.template import main; main(helper, libraries)";

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// posix_spawn, because a fork beside gRPC's threads can deadlock.
pid_t Spawn(std::vector<std::string> command, std::vector<std::string> environment, int requests,
            const std::filesystem::path& log) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, requests, kRequestsDescriptor);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);

  // A session of its own keeps the terminal's Ctrl-C from the keepers, which have work to finish.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  pid_t process = 0;
  const int error = posix_spawn(&process, command.front().c_str(), &files, &attributes,
                                Pointers(command).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "starting " + command.front());
  return process;
}

}  // namespace

TemplateProcess::TemplateProcess(const Installation& installation,
                                 const std::vector<std::string>& libraries,
                                 const std::filesystem::path& folder)
    : log_(folder / "template.log") {
  auto [ours, theirs] = wire::Channel::Pair();
  watch_ = wire::Channel(
      wire::Descriptor(wire::Checked(fcntl(ours.descriptor(), F_DUPFD_CLOEXEC, 0), "dup")));
  std::vector<std::string> command{
      installation.python,  "-I", "-u", "-X", "utf8", "-X", "faulthandler", "-c", kStart, folder,
      installation.packages};
  command.insert(command.end(), libraries.begin(), libraries.end());
  process_ = Spawn(std::move(command), installation.environment, theirs.descriptor(), log_);
  forks_.emplace(std::move(ours));
}

TemplateProcess::~TemplateProcess() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

void TemplateProcess::RequireAlive(double grace_seconds) const {
  if (!watch_.WaitReadable(wire::After(grace_seconds))) return;
  std::ostringstream printed;
  printed << std::ifstream(log_).rdbuf();
  std::istringstream lines(printed.str());
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kRefusal)) throw ServiceError(line.substr(kRefusal.size()));
  }
  throw ServiceError("the Python process that sandboxes are forked from has ended. It printed:\n" +
                     printed.str());
}

}  // namespace assay::worker
