// assay mcp, which hands over to the Python package.
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <system_error>

#include "base/errors.h"
#include "cli/files/python_program.h"
#include "cli/flags/commands.h"

namespace assay::cli {
namespace {

constexpr const char* kAskForTheExtra = R"python(
try:
    import kernel_assay._mcp
except ImportError:
    print('''"'kernel-assay[mcp]'"''')
    sys.exit(11)
print(sys.executable)
)python";

// It keeps the agent's current folder, which holds generated code, and must not import from it.
constexpr const char* kServeTools =
    "import sys; sys.path[:] = filter(None, sys.path); from kernel_assay._mcp import main; main()";

}  // namespace

int ServeAgents(const Flags& flags, const Signals& signals) {
  std::string python;
  RunPython({.purpose = "mcp", .code = kAskForTheExtra}, flags.worker.python, signals.any(),
            [&python](const std::string& line) {
              python = line.substr(0, line.size() - 1);
              return true;
            });
  const std::string self = std::filesystem::canonical("/proc/self/exe");
  std::vector<const char*> arguments{python.c_str(), "-c", kServeTools, self.c_str()};
  for (const std::string& word : flags.words) arguments.push_back(word.c_str());
  arguments.push_back(nullptr);
  // Those that Signals has blocked would stay so.
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  execv(python.c_str(), const_cast<char* const*>(arguments.data()));
  throw ServiceError(
      fmt::format("cannot run {}: {}", python, std::generic_category().message(errno)));
}

}  // namespace assay::cli
