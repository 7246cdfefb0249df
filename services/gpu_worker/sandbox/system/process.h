// What one process of a sandbox holds, as /proc shows it. It may end at any moment.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace assay::sandbox {

// Things without a name that processes may share, by inode so that each counts once.
struct Holdings {
  struct Nameless {
    // Bytes in use.
    std::map<ino_t, int64_t> open;
    // Only the end of the furthest mapping is known of these.
    std::map<ino_t, int64_t> mapped;

    [[nodiscard]] int64_t Bytes() const;
  };

  Nameless shared_memory;
  Nameless deleted_files;
  std::set<ino_t> pipes;
  std::set<ino_t> sockets;
};

class Process {
 public:
  explicit Process(pid_t id);

  [[nodiscard]] pid_t id() const { return id_; }

  [[nodiscard]] bool IsStopped() const;

  // Anonymous memory and page tables. Quick, but counts in full what it shares with its forks.
  [[nodiscard]] int64_t ResidentBytes() const;
  // The same, with shared pages divided among their users. Walks every page.
  [[nodiscard]] int64_t ProportionalBytes() const;

  // `scratch` is the scratch folder by the process's name for it. Returns false if the process has
  // made itself unreadable.
  bool AddHoldings(const std::string& scratch, Holdings& holdings) const;

 private:
  pid_t id_;
  // Of a live thread, since the process's own shows nothing once the first thread has ended.
  std::string folder_;
  std::string status_;
};

// Has the kernel kill the process, or its later children, before anything else on the machine.
// `process` is a name in /proc.
void OfferToOutOfMemoryKiller(const std::string& process);

}  // namespace assay::sandbox
