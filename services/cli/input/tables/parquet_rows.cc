#include <fcntl.h>
#include <spawn.h>
#include <spdlog/fmt/fmt.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/errors.h"
#include "cli/files/json_lines.h"
#include "cli/input/tables/table_rows.h"

namespace assay::cli {
namespace {

constexpr const char* kParquetProgram =
#include "parquet_rows.inc"
    ;
constexpr int kNoPyarrow = 11;

class Converter {
 public:
  Converter(const std::string& python, const std::string& parquet) {
    std::array<int, 2> ends{};
    wire::Checked(pipe2(ends.data(), O_CLOEXEC), "making a pipe");
    rows_ = wire::Descriptor(ends[0]);
    const wire::Descriptor written(ends[1]);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, parquet.c_str(), O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, written.get(), STDOUT_FILENO);
    // Python imports from the current folder, which may hold generated code.
    posix_spawn_file_actions_addchdir_np(&files, "/");
    const std::array<const char*, 4> arguments{python.c_str(), "-c", kParquetProgram, nullptr};
    if (posix_spawnp(&process_, python.c_str(), &files, nullptr,
                     const_cast<char* const*>(arguments.data()), environ) != 0)
      process_ = 0;
    posix_spawn_file_actions_destroy(&files);
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() {
    if (is_running() && kill(process_, SIGKILL) == 0) Wait();
  }

  [[nodiscard]] bool is_running() const { return process_ != 0; }
  [[nodiscard]] std::string RowsPath() const {
    return fmt::format("/proc/self/fd/{}", rows_.get());
  }

  // Its exit status, or -1 if it was killed.
  int Wait() {
    int status = -1;
    waitpid(std::exchange(process_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  wire::Descriptor rows_;
  pid_t process_ = 0;
};

std::vector<std::string> PythonsToTry(const std::string& named) {
  namespace fs = std::filesystem;
  std::vector<std::string> pythons;
  if (!named.empty())
    pythons.push_back(named.find('/') == std::string::npos ? named : fs::absolute(named).string());
  const fs::path prefix = fs::canonical("/proc/self/exe").parent_path().parent_path();
  std::ifstream record(prefix / "lib/assay/assay_runner/built_with_python");
  if (std::string built; std::getline(record, built)) pythons.push_back(built);
  pythons.emplace_back("python3");
  return pythons;
}

}  // namespace

void ReadParquetRows(const InputFile& file, const std::string& python, const RowSink& sink) {
  const std::vector<std::string> pythons = PythonsToTry(python);
  for (const std::string& program : pythons) {
    Converter converter(program, file.path);
    if (!converter.is_running()) continue;
    ByteReader rows(converter.RowsPath(), file.name, file.stop);
    std::vector<std::string> names;
    std::string line;
    for (int64_t count = 0; (line = rows.TakeLine()).ends_with('\n'); ++count) {
      const std::string place =
          count == 0 ? file.name : fmt::format("{} (row {})", file.name, count);
      const Json values = ParseJson(line, {.hint = "pyarrow wrote it"});
      if (values.is_string())
        throw InputError(place +
                         ": the Parquet file is cut off or damaged: " + values.get<std::string>());
      if (count == 0) values.get_to(names);
      if (count > 0 && !sink.take({NamedCells(names, values.get<Json::array_t>()), place})) return;
    }
    const int status = converter.Wait();
    if (status == 0) return;
    if (status != kNoPyarrow) throw ServiceError(program + " failed while it read " + file.name);
  }
  throw InputError(
      fmt::format("{}: Parquet needs a Python that has pyarrow (tried {}); run `python3 -m pip "
                  "install pyarrow`",
                  file.name, fmt::join(pythons, ", ")));
}

}  // namespace assay::cli
