// What one job has found out about its task on a device, for the task's later jobs there.
#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "assay/v1/verdict.pb.h"
#include "gpu_worker/wire/channel.h"

namespace assay::worker {

// Thread-safe. A task is known by a hash of its text and its batch's id.
class TaskNotes {
 public:
  struct Note {
    // So that later candidates wait for their room before they start.
    int64_t need = 0;
    // See wire::kShareBaseline.
    wire::Json baseline;
    // The verdict of any candidate, if the task was found defective before one was loaded.
    std::optional<v1::Verdict> defect;
  };

  [[nodiscard]] Note Of(size_t task) const {
    const std::lock_guard lock(mutex_);
    return notes_.contains(task) ? notes_.at(task) : Note();
  }

  void Add(size_t task, Note more) {
    // The task's code runs in the judge that sent it.
    if (more.baseline.dump().size() > kMostBaselineBytes) return;
    if (more.defect && more.defect->ByteSizeLong() > kMostVerdictBytes) return;
    const std::lock_guard lock(mutex_);
    if (notes_.size() == kMostTasks) notes_.clear();
    Note& note = notes_[task];
    note.need = std::max(note.need, more.need);
    if (!more.baseline.is_null()) note.baseline = std::move(more.baseline);
    if (more.defect) note.defect = std::move(more.defect);
  }

 private:
  static constexpr size_t kMostTasks = 4096;
  static constexpr size_t kMostBaselineBytes = 1024;
  static constexpr size_t kMostVerdictBytes = 8192;

  mutable std::mutex mutex_;
  std::unordered_map<size_t, Note> notes_;
};

}  // namespace assay::worker
