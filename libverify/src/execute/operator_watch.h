// Sees each ATen operator that a module calls on this thread, from Python or from C++.
#pragma once

#include <ATen/record_function.h>

#include <string_view>

#include "tensors/tensors.h"

namespace assay::verify {

struct Operation {
  std::string name;
  // Those that have data of their own.
  std::vector<at::Tensor> arguments;
  // The arguments that it writes to.
  std::vector<at::Tensor> written;

  // Its results hold whatever the allocator left.
  [[nodiscard]] bool IsWithoutValues() const;
};

// One at a time on a thread. The operators that its functions call are not seen, nor those that
// operators call, nor any while a CUDA graph is captured.
class OperatorWatch {
 public:
  using Before = std::function<void(const Operation&)>;
  using After = std::function<void(const Operation&, const std::vector<at::Tensor>& results)>;

  OperatorWatch(at::Device device, Before before, After after);
  OperatorWatch(const OperatorWatch&) = delete;
  OperatorWatch& operator=(const OperatorWatch&) = delete;
  ~OperatorWatch() { Remove(); }

  // Throws what either function has thrown, which PyTorch would swallow.
  void Stop();

  // Whether this thread is in a watched operator.
  static bool IsInOperator();

 private:
  static std::unique_ptr<at::ObserverContext> OnEnter(const at::RecordFunction& record);
  static void OnExit(const at::RecordFunction& record, at::ObserverContext* context);
  void Unwatched(const std::function<void()>& work);
  void Remove();

  at::Device device_;
  Before before_;
  After after_;
  at::CallbackHandle callback_;
  int depth_ = 0;
  std::exception_ptr failure_;
};

c10::Stream CurrentStream(at::Device device);

// Work that is queued meanwhile does not run, and to wait for it would spoil the capture.
bool IsCapturingGraph(c10::Stream stream);

// A flat view of memory that someone else owns.
at::Tensor ElementsAt(void* data, int64_t bytes, at::Device device,
                      at::ScalarType dtype = at::kByte);

}  // namespace assay::verify
