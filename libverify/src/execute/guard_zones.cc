#include "execute/guard_zones.h"

#include <ATen/core/ivalue.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <dlfcn.h>

#include <span>
#include <string_view>

#include "assay/verify/local_kernel.h"

namespace assay::verify {
namespace {

// A multiple of every alignment that an allocator promises.
constexpr int64_t kZoneBytes = 32 << 10;
// Tensors that have died are kept until their zones are read, which is done this often.
constexpr int64_t kSweepBytes = int64_t{256} << 20;

thread_local GuardZones* watching = nullptr;

struct Entered : at::ObserverContext {
  // What a result is not new if it uses.
  std::set<const void*> arguments;
};

bool IsWithoutValues(std::string_view operation) {
  return operation.starts_with("aten::empty") || operation.starts_with("aten::new_empty");
}

template <typename Values>
std::vector<at::Tensor> TensorsAmong(const Values& values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    if (value.isTensor()) tensors.push_back(value.toTensor());
    if (!value.isList()) continue;
    for (const c10::IValue& item : value.toListRef()) {
      if (item.isTensor()) tensors.push_back(item.toTensor());
    }
  }
  std::erase_if(tensors, [](const at::Tensor& tensor) { return !HasOwnData(tensor); });
  return tensors;
}

void ReleaseBlock(void* block) { delete static_cast<at::Tensor*>(block); }

bool IsInBlock(const c10::Storage& storage) {
  return storage.data_ptr().get_deleter() == ReleaseBlock;
}

at::Tensor BytesAt(void* data, int64_t count, at::Device device) {
  return at::from_blob(data, {count}, at::device(device).dtype(at::kByte));
}

c10::Stream CurrentStream(at::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

// Work that is queued meanwhile does not run, and to wait for it would spoil the capture.
bool IsCapturingGraph(at::Device device) {
  if (!device.is_cuda()) return false;
  // PyTorch offers this only to code that links against CUDA.
  static const auto ask_driver = reinterpret_cast<int (*)(void*, int*)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuStreamIsCapturing"));
  int status = 0;
  return ask_driver(CurrentStream(device).native_handle(), &status) == 0 && status != 0;
}

// The low byte differs from block to block, so that a copy from one zone to another shows. With a
// high byte of 0xFF, every floating format reads any of these as NaN.
uint16_t ZonePattern(uint8_t high, int block) {
  constexpr int kLowestLow = 0x81;
  return high == 0 ? 0
                   : static_cast<uint16_t>(high << 8 | (kLowestLow + block % (0x100 - kLowestLow)));
}

// How many bytes differ from the pattern, which starts `phase` bytes before the zone.
int64_t ChangedBytes(std::span<const uint8_t> zone, uint16_t pattern, int64_t phase) {
  int64_t changed = 0;
  for (size_t i = 0; i < zone.size(); ++i) {
    changed += zone[i] != static_cast<uint8_t>(pattern >> (i + phase) % 2 * 8) ? 1 : 0;
  }
  return changed;
}

}  // namespace

GuardZones::GuardZones(Poison poison, at::Device device, bool one_stream,
                       const std::vector<at::Tensor>& inputs, const std::vector<Weight>& weights)
    : poison_(poison), device_(device), one_stream_(one_stream) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (CanAdopt(inputs[i])) Adopt(inputs[i], c10::str("input ", i), /*has_values=*/true);
  }
  for (const Weight& weight : weights) {
    if (!CanAdopt(weight.value)) continue;
    loans_.push_back(
        {weight.value.storage(), Adopt(weight.value, weight.name, /*has_values=*/true)});
  }
  watching = this;
  callback_ = at::addThreadLocalCallback(at::RecordFunctionCallback(OnEnter, OnExit)
                                             .needsInputs(true)
                                             .needsOutputs(true)
                                             .scopes({at::RecordScope::FUNCTION}));
}

GuardZones::~GuardZones() {
  StopWatching();
  try {
    for (Loan& loan : loans_) {
      if (!IsInBlock(loan.storage)) continue;  // The module has resized it.
      const auto count = static_cast<int64_t>(loan.storage.nbytes());
      BytesAt(loan.own_memory.get(), count, device_)
          .copy_(BytesAt(loan.storage.mutable_data(), count, device_));
      loan.storage.set_data_ptr_noswap(std::move(loan.own_memory));
    }
  } catch (const std::exception&) {
    // Only a lost context fails a copy, and the caller's next wait for the device reports that.
  }
}

void GuardZones::StopWatching() {
  if (callback_ == at::INVALID_CALLBACK_HANDLE) return;
  at::removeCallback(std::exchange(callback_, at::INVALID_CALLBACK_HANDLE));
  watching = nullptr;
}

std::unique_ptr<at::ObserverContext> GuardZones::OnEnter(const at::RecordFunction& operation) {
  // A custom operator is the module's own code.
  if (watching == nullptr || !std::string_view(operation.name()).starts_with("aten::"))
    return nullptr;
  auto entered = std::make_unique<Entered>();
  if (watching->depth_++ > 0) return entered;
  for (const at::Tensor& tensor : TensorsAmong(operation.inputs())) {
    entered->arguments.insert(tensor.unsafeGetTensorImpl());
    entered->arguments.insert(tensor.storage().unsafeGetStorageImpl());
  }
  return entered;
}

void GuardZones::OnExit(const at::RecordFunction& operation, at::ObserverContext* context) {
  if (watching == nullptr || context == nullptr || --watching->depth_ > 0) return;
  GuardZones& zones = *watching;
  const auto& arguments = static_cast<const Entered*>(context)->arguments;
  const at::DisableRecordFunctionGuard unwatched;
  try {
    if (IsCapturingGraph(zones.device_)) return;
    const int earlier = zones.adopted_;
    for (const at::Tensor& result : TensorsAmong(operation.outputs())) {
      if (!zones.CanAdopt(result) || arguments.contains(result.unsafeGetTensorImpl()) ||
          arguments.contains(result.storage().unsafeGetStorageImpl())) {
        continue;
      }
      zones.Adopt(result, c10::str("the result of ", operation.name()),
                  !IsWithoutValues(operation.name()));
    }
    // The operator may have left nothing on the stream, as `empty` and a blocking copy do. The
    // module's other streams then have no reason to wait for the fills and copies of Adopt.
    if (zones.adopted_ > earlier && !zones.one_stream_ && !zones.device_.is_cpu())
      CurrentStream(zones.device_).synchronize();
    if (zones.bytes_since_sweep_ > kSweepBytes) zones.InspectAndDrop(/*only_unused=*/true);
  } catch (const std::exception&) {
    zones.failure_ = std::current_exception();
  }
}

bool GuardZones::CanAdopt(const at::Tensor& tensor) const {
  // Memory that cannot be resized is someone else's, such as a NumPy array's.
  return HasOwnData(tensor) && tensor.device().type() == device_.type() &&
         tensor.storage().nbytes() > 0 && tensor.storage().resizable() &&
         !IsInBlock(tensor.storage());
}

at::DataPtr GuardZones::Adopt(const at::Tensor& tensor, const std::string& origin,
                              bool has_values) {
  const c10::Storage& storage = tensor.storage();
  Block block{.payload = static_cast<int64_t>(storage.nbytes()),
              .pattern = ZonePattern(poison_.guards, adopted_++),
              .owner = c10::str(origin, ", ", DtypeName(tensor.scalar_type()), tensor.sizes())};
  block.bytes =
      at::empty({kZoneBytes + (block.payload + 1) / 2}, at::device(device_).dtype(at::kShort))
          .fill_(static_cast<int16_t>(block.pattern))
          .view(at::kByte);
  const at::Tensor payload = block.bytes.narrow(0, kZoneBytes, block.payload);
  if (has_values) {
    payload.copy_(BytesAt(storage.mutable_data(), block.payload, device_));
  } else {
    payload.fill_(poison_.fresh);
  }
  at::DataPtr memory(payload.data_ptr(), new at::Tensor(block.bytes), ReleaseBlock,
                     tensor.device());
  bytes_since_sweep_ += block.bytes.numel();
  blocks_.push_back(std::move(block));
  return storage.set_data_ptr(std::move(memory));
}

void GuardZones::InspectAndDrop(bool only_unused) {
  bytes_since_sweep_ = 0;
  const auto due = std::stable_partition(blocks_.begin(), blocks_.end(), [&](const Block& block) {
    return only_unused && block.bytes.use_count() > 1;
  });
  std::vector<at::Tensor> zones;
  for (const Block& block : std::span(due, blocks_.end())) {
    zones.push_back(block.bytes.narrow(0, 0, kZoneBytes));
    zones.push_back(block.bytes.narrow(0, kZoneBytes + block.payload, kZoneBytes));
  }
  if (zones.empty()) return;
  if (only_unused) Await(device_);  // Another stream may still be at work.
  const at::Tensor contents = Fetch({at::cat(zones)})[0];
  std::span<const uint8_t> rest(contents.const_data_ptr<uint8_t>(), contents.numel());
  for (const Block& block : std::span(due, blocks_.end())) {
    const int64_t before = ChangedBytes(rest.first(kZoneBytes), block.pattern, 0);
    const int64_t after =
        ChangedBytes(rest.subspan(kZoneBytes, kZoneBytes), block.pattern, block.payload);
    rest = rest.subspan(2 * kZoneBytes);
    if (!damage_.empty() || before + after == 0) continue;
    damage_ = after > 0 ? c10::str("changed ", after, " bytes past the end of ", block.owner)
                        : c10::str("changed ", before, " bytes before the start of ", block.owner);
  }
  blocks_.erase(due, blocks_.end());
}

std::string GuardZones::Inspect() {
  StopWatching();
  if (failure_) std::rethrow_exception(failure_);
  InspectAndDrop(/*only_unused=*/false);
  return damage_;
}

}  // namespace assay::verify
