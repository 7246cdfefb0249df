#include "gpu_worker/daemon/runner/installation.h"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include "base/errors.h"
#include "base/tokens.h"

namespace assay::worker {
namespace {

namespace fs = std::filesystem;

constexpr int kMostCards = 32;

std::vector<std::string> ListIn(const char* variable, char separator) {
  const char* value = std::getenv(variable);
  std::istringstream text(value != nullptr ? value : "");
  std::vector<std::string> entries;
  for (std::string entry; std::getline(text, entry, separator);) {
    if (!entry.empty()) entries.push_back(entry);
  }
  return entries;
}

bool IsProgram(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// Links are not followed: a virtual environment's Python is one.
fs::path FindProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) return IsProgram(name) ? fs::absolute(name) : "";
  for (const std::string& folder : ListIn("PATH", ':')) {
    if (IsProgram(fs::path(folder) / name)) return fs::absolute(fs::path(folder) / name);
  }
  return {};
}

fs::path FindPython(std::string wanted, const fs::path& packages) {
  if (const char* named = std::getenv("ASSAY_PYTHON"); wanted.empty() && named != nullptr)
    wanted = named;
  if (wanted.empty())
    std::getline(std::ifstream(packages / "assay_runner/built_with_python"), wanted);
  if (wanted.empty()) wanted = "python3";
  fs::path python = FindProgram(wanted);
  if (python.empty())
    throw InputError("there is no Python at " + wanted + "; name one with --python");
  return python;
}

fs::path FindCudaHome() {
  std::vector<std::string> homes = ListIn("CUDA_HOME", ':');
  if (const fs::path nvcc = FindProgram("nvcc"); !nvcc.empty()) {
    homes.push_back(fs::canonical(nvcc).parent_path().parent_path());
  }
  homes.emplace_back("/usr/local/cuda");
  for (const fs::path home : homes) {
    if (IsProgram(home / "bin/nvcc")) return fs::canonical(home);
  }
  return {};
}

// The places where the driver or a module system's libpython may be, outside the usual ones.
std::string LibraryFolders() {
  std::vector<std::string> searched = ListIn("LD_LIBRARY_PATH", ':');
  searched.insert(searched.end(), {"/usr/local/nvidia/lib64", "/usr/local/nvidia/lib"});
  std::vector<std::string> folders;
  for (const std::string& folder : searched) {
    std::error_code ignored;
    const auto needed = [](const fs::directory_entry& entry) {
      const std::string name = entry.path().filename();
      return name == "libcuda.so.1" || name.starts_with("libpython3");
    };
    if (std::any_of(fs::directory_iterator(folder, ignored), {}, needed))
      folders.push_back(fs::absolute(folder));
  }
  return fmt::format("{}", fmt::join(folders, ":"));
}

}  // namespace

Installation FindInstallation(const std::string& python) {
  Installation found;
  found.packages = fs::canonical("/proc/self/exe").parent_path().parent_path() / "lib/assay";
  if (!fs::exists(found.packages / "assay_runner/template.py")) {
    throw ServiceError("this build has no runner in " + found.packages.string() + "; run `make`");
  }
  found.python = FindPython(python, found.packages);
  found.cuda_home = FindCudaHome();

  std::string path = found.python.parent_path().string() + ":/usr/local/bin:/usr/bin:/bin";
  if (!found.cuda_home.empty()) {
    path += ":" + (found.cuda_home / "bin").string();
    found.environment.push_back("CUDA_HOME=" + found.cuda_home.string());
  }
  if (const std::string libraries = LibraryFolders(); !libraries.empty()) {
    found.environment.push_back("LD_LIBRARY_PATH=" + libraries);
  }
  found.environment.insert(
      found.environment.end(),
      {"PATH=" + path, "LANG=C.UTF-8", "USER=sandbox",
       // OpenBLAS would start threads in the template, which must have none.
       "OPENBLAS_NUM_THREADS=1",
       // A judge and its candidate take turns, and the idle one's threads would spin meanwhile.
       "OMP_WAIT_POLICY=passive",
       // Compilers and the loader of CUDA kernels would fault the same pages in again and again.
       "MALLOC_TRIM_THRESHOLD_=134217728", "MALLOC_MMAP_THRESHOLD_=33554432",
       // Huge pages for the heap: every compiler is a new process, and faults all of its own in.
       "GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
       // A small tensor in a block of several GiB would keep all of it from the other sandbox.
       "PYTORCH_ALLOC_CONF=max_split_size_mb:512",
       // Compilers run side by side for one extension.
       "MAX_JOBS=2",
       // A pool of compilers for each candidate would break the limit on processes.
       "TORCHINDUCTOR_COMPILE_THREADS=1"});
  return found;
}

std::string BuildDigest(const Installation& installation) {
  constexpr size_t kDigits = 16;
  std::set<fs::path> files{"/proc/self/exe"};
  for (const char* package : {"assay_runner", "assay_formats"}) {
    for (const auto& entry : fs::recursive_directory_iterator(installation.packages / package)) {
      if (entry.path().extension() == ".py" || entry.path().extension() == ".so")
        files.insert(entry.path());
    }
  }
  std::string digests;
  for (const fs::path& file : files) {
    std::ostringstream bytes;
    bytes << std::ifstream(file, std::ios::binary).rdbuf();
    digests += Digest(bytes.view());
  }
  return Digest(digests).substr(0, kDigits);
}

std::string CudaRelease(const Installation& installation) {
  if (installation.cuda_home.empty()) return "";
  constexpr std::string_view kDefinition = "#define CUDA_VERSION ";
  std::ifstream header(installation.cuda_home / "include/cuda.h");
  for (std::string line; std::getline(header, line);) {
    int version = 0;
    if (line.starts_with(kDefinition) &&
        std::istringstream(line.substr(kDefinition.size())) >> version)
      return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  }
  return "unknown";
}

std::vector<std::string> VisibleCards() {
  if (!fs::exists("/dev/nvidiactl")) return {};
  if (std::getenv("CUDA_VISIBLE_DEVICES") != nullptr) return ListIn("CUDA_VISIBLE_DEVICES", ',');
  std::vector<std::string> cards;
  cards.reserve(kMostCards);
  for (int index = 0; index < kMostCards; ++index) cards.push_back(std::to_string(index));
  return cards;
}

}  // namespace assay::worker
