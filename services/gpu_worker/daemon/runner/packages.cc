#include "gpu_worker/daemon/runner/packages.h"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <sys/stat.h>

#include <set>

#include "gpu_worker/sandbox/system/folder.h"
#include "gpu_worker/wire/judge_protocol.h"

namespace assay::worker {
namespace {

constexpr std::chrono::seconds kPatienceForReading{5};

// A sum, since a folder lists its names in no fixed order.
uint64_t SumOfStamps(int parent, const char* name, const std::stop_token& stop) {
  struct stat facts {};
  // Python checks what is in its caches against the sources, and any run may add to them.
  if (stop.stop_requested() || std::string_view(name) == "__pycache__" ||
      fstatat(parent, name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
    return 0;
  uint64_t sum = std::hash<std::string>()(
      fmt::format("{} {} {} {}", name, facts.st_size, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec));
  if (!S_ISDIR(facts.st_mode)) return sum;
  const wire::Descriptor folder(openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
  sandbox::ForEachName(folder,
                       [&](const char* inner) { sum += SumOfStamps(folder.get(), inner, stop); });
  return sum;
}

bool IsDone(const std::shared_future<std::string>& digest) {
  return digest.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

std::string DigestOfFiles(const sandbox::Paths& roots, const std::stop_token& stop) {
  std::set<std::filesystem::path> real;
  for (const std::filesystem::path& root : roots) {
    std::error_code missing;
    if (std::filesystem::path path = canonical(root, missing); !missing) real.insert(path);
  }
  uint64_t sum = 0;
  std::string outer;
  for (const std::filesystem::path& root : real) {
    if (!outer.empty() && root.string().starts_with(outer)) continue;
    outer = root.string() + "/";
    sum += SumOfStamps(AT_FDCWD, root.c_str(), stop);
  }
  return fmt::format("{:016x}", sum);
}

Packages::Reading Packages::Latest() {
  const std::lock_guard lock(mutex_);
  if (!digest_.valid()) return {.age_seconds = std::numeric_limits<double>::infinity()};
  if (!IsDone(digest_)) return {};
  return {digest_.get(), wire::SecondsSince(started_at_)};
}

void Packages::ReadAgain() {
  std::unique_lock lock(mutex_);
  if (!digest_.valid() || IsDone(digest_)) {
    std::packaged_task<std::string(std::stop_token)> reading([this](const std::stop_token& stop) {
      const std::string digest = DigestOfFiles(roots_, stop);
      if (first_digest_.empty()) first_digest_ = digest;
      return digest == first_digest_ ? digest : first_digest_ + "+" + digest;
    });
    digest_ = reading.get_future();
    started_at_ = wire::Clock::now();
    reader_ = std::jthread(std::move(reading));
  }
  const std::shared_future<std::string> digest = digest_;
  lock.unlock();
  digest.wait_for(kPatienceForReading);
}

}  // namespace assay::worker
