#include "cli/files/python_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <spdlog/fmt/fmt.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "cli/files/input_file.h"
#include "cli/files/json_lines.h"

namespace assay::cli {
namespace {

constexpr int kLacksAPackage = 11;
constexpr int kNotFound = 127;
// Python imports from the current folder, which may hold generated code. The wheels' glibc has no
// action for posix_spawn that leaves it.
constexpr const char* kRunElsewhere =
    R"sh(cd / && test -x "$(command -v -- "$0")" && exec "$0" "$@"; exit 127)sh";

std::filesystem::path PackagesFolder() {
  return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "lib/assay";
}

class PythonProcess {
 public:
  PythonProcess(const std::string& python, const PythonProgram& program) {
    std::array<int, 2> ends{};
    wire::Checked(pipe2(ends.data(), O_CLOEXEC), "making a pipe");
    output_ = wire::Descriptor(ends[0]);
    const wire::Descriptor written(ends[1]);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, program.input_path.c_str(), O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, written.get(), STDOUT_FILENO);
    const std::string code =
        "import sys; sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)]\n" + program.code;
    const std::string packages = PackagesFolder();
    std::vector<const char*> arguments{"sh",  "-c",         kRunElsewhere,   python.c_str(),
                                       "-Bc", code.c_str(), packages.c_str()};
    for (const std::string& argument : program.arguments) arguments.push_back(argument.c_str());
    arguments.push_back(nullptr);
    if (posix_spawn(&process_, "/bin/sh", &files, nullptr,
                    const_cast<char* const*>(arguments.data()), environ) != 0)
      process_ = 0;
    posix_spawn_file_actions_destroy(&files);
  }
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;
  ~PythonProcess() {
    if (is_running() && kill(process_, SIGKILL) == 0) Wait();
  }

  [[nodiscard]] bool is_running() const { return process_ != 0; }
  [[nodiscard]] std::string OutputPath() const {
    return fmt::format("/proc/self/fd/{}", output_.get());
  }

  // Its exit status, or -1 if it was killed.
  int Wait() {
    int status = -1;
    waitpid(std::exchange(process_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  wire::Descriptor output_;
  pid_t process_ = 0;
};

std::vector<std::string> PythonsToTry(const std::string& named) {
  std::vector<std::string> pythons;
  const char* by_default = std::getenv("ASSAY_PYTHON");
  for (const std::string& name : {named, std::string(by_default != nullptr ? by_default : "")}) {
    if (name.empty()) continue;
    const bool is_path = name.find('/') != std::string::npos;
    pythons.push_back(is_path ? std::filesystem::absolute(name).string() : name);
  }
  std::ifstream record(PackagesFolder() / "assay_runner/built_with_python");
  if (std::string built; std::getline(record, built)) pythons.push_back(built);
  pythons.emplace_back("python3");
  return pythons;
}

}  // namespace

void RunPython(const PythonProgram& program, const std::string& python, const std::stop_token& stop,
               const std::function<bool(const std::string& line)>& take) {
  const std::vector<std::string> pythons = PythonsToTry(python);
  std::string complaint;
  for (const std::string& tried : pythons) {
    PythonProcess process(tried, program);
    if (!process.is_running()) continue;
    ByteReader output(process.OutputPath(), program.purpose, stop);
    std::string line;
    while ((line = output.TakeLine()).ends_with('\n') && !line.starts_with('"')) {
      if (!take(line)) return;
    }
    const int status = process.Wait();
    if (status == kNotFound) continue;
    if (status != 0 && status != kLacksAPackage)
      throw ServiceError(
          fmt::format("{} could not be read, since {} failed", program.purpose, tried));
    if (line.empty() && status == 0) return;
    if (!line.empty()) complaint = ParseJson(line, {.hint = "Python wrote it"}).get<std::string>();
    if (status == 0) throw InputError(complaint);
  }
  if (complaint.empty()) complaint = program.package;
  throw InputError(
      fmt::format("{} needs a Python{} (tried {}){}", program.purpose,
                  complaint.empty() ? "" : " that has " + complaint, fmt::join(pythons, ", "),
                  complaint.empty() ? "" : "; run `python3 -m pip install " + complaint + "`"));
}

}  // namespace assay::cli
