// Follows what a module's own kernels write, or spoils it, whichever language they are in.
#pragma once

#include <mutex>

#include "execute/lineage.h"
#include "execute/operator_watch.h"

namespace assay::verify {

using WeakStorage = c10::weak_intrusive_ptr<c10::StorageImpl>;

// What one traced call leaves for the next.
struct TraceMemory {
  std::set<size_t> computed;
  // The number and checksum of each version whose storage no operator was seen to make.
  std::set<std::pair<size_t, double>> found;
  // Those storages, and the figures of the inputs and weights.
  std::vector<std::pair<WeakStorage, at::ScalarType>> kept;
  std::vector<int64_t> given;
  // Whether the call before it had the same inputs and weights.
  bool repeated = false;
};

// A kernel does not say what it writes. So a storage is looked at when an operator is about to read
// it, or it is returned, and a change since the last look is put down to the launches in between.
class DataFlow {
 public:
  // `given` are the inputs and weights.
  DataFlow(Tracing tracing, at::Device device, bool one_stream,
           const std::vector<at::Tensor>& given, TraceMemory& memory);
  DataFlow(const DataFlow&) = delete;
  DataFlow& operator=(const DataFlow&) = delete;
  // Mends what was spoilt and may outlive the call. The outputs must have been copied.
  ~DataFlow();

  Flow Finish(const std::vector<at::Tensor>& outputs);

  void OnLaunch(bool own);

 private:
  struct Tracked {
    WeakStorage storage;
    at::ScalarType dtype;
    bool made_here = false;
    std::optional<size_t> version;
    int64_t launches_seen = 0;
  };

  [[nodiscard]] bool CanTrack(const at::Tensor& tensor) const;
  Tracked& Track(const at::Tensor& tensor);
  void NoteWhetherRepeated();
  void SpoilWhatWasKept();
  // Returns the version that it holds now.
  size_t Look(Tracked& tracked);
  void AddVersion(Tracked& tracked, Version version);
  void Before(const Operation& operation);
  void After(const Operation& operation, const std::vector<at::Tensor>& results);
  void WaitForOtherStreams() const;
  void ReadFigures();

  const Tracing tracing_;
  const at::Device device_;
  const bool one_stream_;
  TraceMemory& memory_;
  std::mutex mutex_;
  std::map<const c10::StorageImpl*, Tracked> tracked_;
  std::vector<Version> versions_;
  // For each version, still on the device: its checksum, its mass and its sample.
  std::vector<at::Tensor> figures_;
  std::vector<size_t> found_;
  decltype(TraceMemory::kept) kept_;
  // Of those outside operators, and whether the last was the module's own.
  int64_t launches_ = 0;
  bool last_was_own_ = false;
  bool own_launch_in_operator_ = false;
  // Storages with what they held before they were spoilt.
  std::vector<std::pair<WeakStorage, at::Tensor>> spoilt_;
  // The bytes of those that were spoilt before the call.
  std::map<const c10::StorageImpl*, at::Tensor> spoilt_ahead_;
  std::optional<OperatorWatch> watch_;
};

}  // namespace assay::verify
