#include "execute/operator_watch.h"

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <dlfcn.h>

namespace assay::verify {
namespace {

thread_local OperatorWatch* watching = nullptr;

struct Entered : at::ObserverContext {
  Operation operation;
};

void GatherTensors(const c10::IValue& value, std::vector<at::Tensor>& tensors) {
  if (value.isTensor() && HasOwnData(value.toTensor())) tensors.push_back(value.toTensor());
  if (!value.isList()) return;
  for (const c10::IValue& item : value.toListRef()) GatherTensors(item, tensors);
}

Operation OperationOf(const at::RecordFunction& record) {
  Operation operation{.name = record.name()};
  const std::optional<c10::FunctionSchema> schema = record.operator_schema();
  const auto values = record.inputs();
  for (size_t i = 0; i < values.size(); ++i) {
    GatherTensors(values[i], operation.arguments);
    const c10::AliasInfo* alias =
        schema && i < schema->arguments().size() ? schema->arguments()[i].alias_info() : nullptr;
    if (alias != nullptr && alias->isWrite()) GatherTensors(values[i], operation.written);
  }
  return operation;
}

void* HandleOf(const auto& stream) {
  if constexpr (requires { stream.native_handle(); }) {
    return stream.native_handle();
  } else {
    // Before PyTorch 2.11 there is only CUDAStream::stream(). That class is a Stream and no more.
    static const auto handle_of = reinterpret_cast<void* (*)(const c10::Stream*)>(
        dlsym(dlopen("libc10_cuda.so", RTLD_LAZY), "_ZNK3c104cuda10CUDAStream6streamEv"));
    return handle_of(&stream);
  }
}

}  // namespace

bool Operation::IsWithoutValues() const {
  return name.starts_with("aten::empty") || name.starts_with("aten::new_empty");
}

OperatorWatch::OperatorWatch(at::Device device, Before before, After after)
    : device_(device),
      before_(std::move(before)),
      after_(std::move(after)),
      callback_(at::addThreadLocalCallback(at::RecordFunctionCallback(OnEnter, OnExit)
                                               .needsInputs(true)
                                               .needsOutputs(true)
                                               .scopes({at::RecordScope::FUNCTION}))) {
  watching = this;
}

void OperatorWatch::Remove() {
  if (watching != this) return;
  at::removeCallback(callback_);
  watching = nullptr;
}

void OperatorWatch::Stop() {
  Remove();
  if (failure_) std::rethrow_exception(failure_);
}

bool OperatorWatch::IsInOperator() { return watching != nullptr && watching->depth_ > 0; }

void OperatorWatch::Unwatched(const std::function<void()>& work) {
  const at::DisableRecordFunctionGuard unwatched;
  const c10::NoGradGuard no_grad;
  try {
    if (!IsCapturingGraph(CurrentStream(device_))) work();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
}

std::unique_ptr<at::ObserverContext> OperatorWatch::OnEnter(const at::RecordFunction& record) {
  // A custom operator is the module's own code.
  if (watching == nullptr || !std::string_view(record.name()).starts_with("aten::")) return nullptr;
  auto entered = std::make_unique<Entered>();
  if (watching->depth_++ > 0) return entered;
  watching->Unwatched([&] {
    entered->operation = OperationOf(record);
    watching->before_(entered->operation);
  });
  return entered;
}

void OperatorWatch::OnExit(const at::RecordFunction& record, at::ObserverContext* context) {
  if (watching == nullptr || context == nullptr) return;
  if (watching->depth_ == 1) {
    watching->Unwatched([&] {
      std::vector<at::Tensor> results;
      for (const c10::IValue& value : record.outputs()) GatherTensors(value, results);
      watching->after_(static_cast<const Entered*>(context)->operation, results);
    });
  }
  --watching->depth_;
}

c10::Stream CurrentStream(at::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

bool IsCapturingGraph(c10::Stream stream) {
  if (!stream.device().is_cuda()) return false;
  // PyTorch offers this only to code that links against CUDA.
  static const auto ask_driver = reinterpret_cast<int (*)(void*, int*)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuStreamIsCapturing"));
  int status = 0;
  return ask_driver(HandleOf(stream), &status) == 0 && status != 0;
}

at::Tensor ElementsAt(void* data, int64_t bytes, at::Device device, at::ScalarType dtype) {
  return at::from_blob(data, {bytes / static_cast<int64_t>(c10::elementSize(dtype))},
                       at::device(device).dtype(dtype));
}

}  // namespace assay::verify
