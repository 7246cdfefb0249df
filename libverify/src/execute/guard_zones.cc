#include "execute/guard_zones.h"

#include <ATen/ops/cat.h>

#include <span>

namespace assay::verify {
namespace {

// A multiple of every alignment that an allocator promises.
constexpr int64_t kZoneBytes = 32 << 10;
// Tensors that have died are kept until their zones are read, which is done this often.
constexpr int64_t kSweepBytes = int64_t{256} << 20;
// Triton and vector loads count on no more, and a larger one would hide a longer overrun.
constexpr int64_t kFencedAlignment = 16;

void ReleaseBlock(void* block) { delete static_cast<at::Tensor*>(block); }

bool IsInBlock(const c10::Storage& storage) {
  return storage.data_ptr().get_deleter() == ReleaseBlock;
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

GuardZones::GuardZones(Poison poison, at::Device device, bool one_stream, FencedMemory fenced,
                       const std::vector<at::Tensor>& inputs, const std::vector<Weight>& weights)
    : poison_(poison), device_(device), one_stream_(one_stream), fenced_(std::move(fenced)) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (CanAdopt(inputs[i])) Adopt(inputs[i], c10::str("input ", i), /*has_values=*/true);
  }
  for (const Weight& weight : weights) {
    if (!CanAdopt(weight.value)) continue;
    loans_.push_back(
        {weight.value.storage(), Adopt(weight.value, weight.name, /*has_values=*/true)});
  }
  watch_.emplace(
      device, [this](const Operation&) { FailsNow(); },
      std::bind_front(&GuardZones::AdoptResults, this));
}

GuardZones::~GuardZones() {
  watch_.reset();
  try {
    for (Loan& loan : loans_) {
      if (!IsInBlock(loan.storage)) continue;  // The module has resized it.
      const auto count = static_cast<int64_t>(loan.storage.nbytes());
      ElementsAt(loan.own_memory.get(), count, device_)
          .copy_(ElementsAt(loan.storage.mutable_data(), count, device_));
      loan.storage.set_data_ptr_noswap(std::move(loan.own_memory));
    }
  } catch (const std::exception&) {
    // Only a lost context fails a copy, and the caller's next wait for the device reports that.
  }
}

bool GuardZones::FailsNow() {
  if (!poison_.blame || failed_) return false;
  try {
    Synchronize(device_);
  } catch (const c10::Error&) {
    failed_ = true;
  }
  return failed_;
}

void GuardZones::AdoptResults(const Operation& operation, const std::vector<at::Tensor>& results) {
  library_faulted_ |= FailsNow();
  const int earlier = adopted_;
  for (const at::Tensor& result : results) {
    const auto is_alias = [&](const at::Tensor& argument) { return argument.is_alias_of(result); };
    if (CanAdopt(result) && std::ranges::none_of(operation.arguments, is_alias))
      Adopt(result, "the result of " + operation.name, !operation.IsWithoutValues());
  }
  // The operator may have left nothing on the stream, as `empty` and a blocking copy do. The
  // module's other streams then have no reason to wait for the fills and copies of Adopt.
  if (adopted_ > earlier && !one_stream_ && !device_.is_cpu()) CurrentStream(device_).synchronize();
  if (bytes_since_sweep_ > kSweepBytes) InspectAndDrop(/*only_unused=*/true);
}

bool GuardZones::CanAdopt(const at::Tensor& tensor) const {
  // Memory that cannot be resized is someone else's, such as a NumPy array's.
  return HasOwnData(tensor) && tensor.device().type() == device_.type() &&
         tensor.storage().nbytes() > 0 && tensor.storage().resizable() &&
         !IsInBlock(tensor.storage());
}

at::Tensor GuardZones::Fenced(int64_t bytes) {
  const at::Tensor room =
      poison_.fence != Poison::Fence::kNone && fenced_ ? fenced_(bytes) : at::Tensor();
  if (!room.defined()) return {};
  const int64_t last_start = (room.numel() - bytes) / kFencedAlignment * kFencedAlignment;
  return room.narrow(0, poison_.fence == Poison::Fence::kAfter ? last_start : 0, bytes);
}

at::Tensor GuardZones::Zoned(int64_t bytes, const std::string& owner) {
  Block block{.payload = bytes, .pattern = ZonePattern(poison_.guards, adopted_), .owner = owner};
  block.bytes = at::empty({kZoneBytes + (bytes + 1) / 2}, at::device(device_).dtype(at::kShort))
                    .fill_(static_cast<int16_t>(block.pattern))
                    .view(at::kByte);
  bytes_since_sweep_ += block.bytes.numel();
  return blocks_.emplace_back(std::move(block)).bytes.narrow(0, kZoneBytes, bytes);
}

at::DataPtr GuardZones::Adopt(const at::Tensor& tensor, const std::string& origin,
                              bool has_values) {
  const c10::Storage& storage = tensor.storage();
  const auto bytes = static_cast<int64_t>(storage.nbytes());
  at::Tensor payload = Fenced(bytes);
  at::Tensor owner = payload;
  if (!payload.defined()) {
    payload = Zoned(bytes, c10::str(origin, ", ", DtypeName(tensor.scalar_type()), tensor.sizes()));
    owner = blocks_.back().bytes;
  }
  ++adopted_;
  if (has_values) {
    payload.copy_(ElementsAt(storage.mutable_data(), bytes, device_));
  } else {
    payload.fill_(poison_.fresh);
  }
  return storage.set_data_ptr(
      {payload.data_ptr(), new at::Tensor(std::move(owner)), ReleaseBlock, tensor.device()});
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
  watch_->Stop();
  InspectAndDrop(/*only_unused=*/false);
  return damage_;
}

}  // namespace assay::verify
