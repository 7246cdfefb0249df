#include "execute/data_flow.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <c10/util/ScopeExit.h>

#include <atomic>
#include <future>
#include <ranges>
#include <span>

#include "assay/verify/local_kernel.h"

namespace assay::verify {
namespace {

constexpr int64_t kSampleElements = 256;

std::atomic<DataFlow*> flow_in_progress = nullptr;
// The kernels that a look launches are no part of the call.
thread_local bool is_looking = false;

// No reference to the storage is taken, which could need Python's lock.
at::Tensor ContentsOf(const WeakStorage& storage, at::ScalarType dtype) {
  c10::StorageImpl& held = *storage._unsafe_get_target();
  return ElementsAt(held.mutable_data(), static_cast<int64_t>(held.nbytes()), held.device(), dtype);
}

// One that PyTorch can compute with.
at::ScalarType PlainDtype(const at::Tensor& tensor) {
  const at::ScalarType dtype = c10::toRealValueType(tensor.scalar_type());
  const bool is_usual = IsHalf(dtype) || dtype <= at::kDouble || dtype == at::kBool;
  return is_usual ? dtype : at::kByte;
}

at::Tensor FiguresOf(const at::Tensor& contents, const at::Tensor& words) {
  const at::Tensor sample =
      contents.slice(0, 0, std::nullopt, (contents.numel() / kSampleElements) | 1);
  const at::ScalarType wide = c10::promoteTypes(contents.scalar_type(), at::kFloat);
  const at::Tensor mass = IsVariable(contents)
                              ? at::linalg_vector_norm(contents, 1, std::nullopt, false, wide)
                              : words.new_zeros({});
  return at::cat({words.sum(at::kInt).to(at::kDouble).view({1}), mass.to(at::kDouble).view({1}),
                  sample.to(at::kDouble)});
}

// No scaling, shift or sorting afterwards undoes it, and an index stays inside its range.
void Spoil(const at::Tensor& contents) {
  if (contents.scalar_type() == at::kBool) {
    contents.logical_not_();
  } else if (const at::Tensor reversed = contents.flip(0); IsVariable(contents)) {
    reversed.nan_to_num_(0, 0, 0);
    contents.copy_(reversed * -0.75 + reversed.abs().mean() / 4);
  } else {
    contents.copy_(at::where(reversed != contents, reversed, contents.div(2, "trunc")));
  }
}

bool ReadsOnlyShapes(const Operation& operation) {
  return operation.IsWithoutValues() || operation.name.starts_with("aten::new_") ||
         operation.name.ends_with("_like");
}

}  // namespace

void NoteLaunch(bool own) {
  if (DataFlow* flow = flow_in_progress; flow != nullptr && !is_looking) flow->OnLaunch(own);
}

DataFlow::DataFlow(Tracing tracing, at::Device device, bool one_stream,
                   const std::vector<at::Tensor>& given, TraceMemory& memory)
    : tracing_(tracing), device_(device), one_stream_(one_stream), memory_(memory) {
  for (const at::Tensor& tensor : given) {
    if (CanTrack(tensor)) Look(Track(tensor));
  }
  if (tracing == Tracing::kFollow) NoteWhetherRepeated();
  if (memory.repeated) SpoilWhatWasKept();
  const auto looking = [this](auto method) {
    return [this, method](const auto&... arguments) {
      const std::lock_guard lock(mutex_);
      is_looking = true;
      const auto done = c10::make_scope_exit([] { is_looking = false; });
      WaitForOtherStreams();
      (this->*method)(arguments...);
      WaitForOtherStreams();
    };
  };
  watch_.emplace(device, looking(&DataFlow::Before), looking(&DataFlow::After));
  flow_in_progress = this;
}

DataFlow::~DataFlow() {
  flow_in_progress = nullptr;
  watch_.reset();
  try {
    for (const auto& [storage, before] : std::views::reverse(spoilt_)) {
      if (!storage.expired()) ContentsOf(storage, before.scalar_type()).copy_(before);
    }
  } catch (const std::exception&) {
    // Only a lost context fails a copy, and the caller's next wait for the device reports that.
  }
}

void DataFlow::WaitForOtherStreams() const {
  if (!one_stream_) Synchronize(device_);
}

bool DataFlow::CanTrack(const at::Tensor& tensor) const {
  return HasOwnData(tensor) && tensor.device().type() == device_.type() &&
         tensor.storage().nbytes() > 0;
}

DataFlow::Tracked& DataFlow::Track(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  return tracked_
      .try_emplace(storage.unsafeGetStorageImpl(), storage.getWeakStorageImpl(), PlainDtype(tensor))
      .first->second;
}

void DataFlow::NoteWhetherRepeated() {
  std::vector<int64_t> bits;
  if (!figures_.empty()) {
    const at::Tensor all = Fetch({at::cat(figures_)})[0].view(at::kLong);
    bits.assign(all.const_data_ptr<int64_t>(), all.const_data_ptr<int64_t>() + all.numel());
  }
  memory_.repeated = bits == memory_.given;
  memory_.given = std::move(bits);
}

// On the same data, a buffer that a kernel fills anew would look like one that is never written.
void DataFlow::SpoilWhatWasKept() {
  for (const auto& [storage, dtype] : memory_.kept) {
    if (storage.expired() || tracked_.contains(storage._unsafe_get_target())) continue;
    const at::Tensor contents = ContentsOf(storage, dtype);
    spoilt_.emplace_back(storage, contents.clone());
    Spoil(contents);
    spoilt_ahead_[storage._unsafe_get_target()] = ContentsOf(storage, at::kByte).clone();
  }
}

size_t DataFlow::Look(Tracked& tracked) {
  if (tracked.version && tracked.launches_seen == launches_) return *tracked.version;
  using enum Version::Maker;
  const Version::Maker launcher = last_was_own_ ? kOwnKernel : kOtherKernel;
  Version version{.maker = launches_ == 0 ? kCaller : launcher, .previous = tracked.version};
  if (!tracked.version && launches_ > 0) {
    const auto ahead = spoilt_ahead_.find(tracked.storage._unsafe_get_target());
    if (ahead == spoilt_ahead_.end()) {
      found_.push_back(versions_.size());
    } else {
      version.constant = ahead->second.equal(ContentsOf(tracked.storage, at::kByte));
    }
    kept_.emplace_back(tracked.storage, tracked.dtype);
  }
  AddVersion(tracked, std::move(version));
  return versions_.size() - 1;
}

void DataFlow::AddVersion(Tracked& tracked, Version version) {
  const at::Tensor contents = ContentsOf(tracked.storage, tracked.dtype);
  version.dtype = tracked.dtype;
  version.elements = contents.numel();
  if (tracing_ == Tracing::kFollow) {
    figures_.push_back(FiguresOf(contents, ContentsOf(tracked.storage, at::kInt)));
  } else if (memory_.computed.contains(versions_.size())) {
    if (!tracked.made_here) spoilt_.emplace_back(tracked.storage, contents.clone());
    Spoil(contents);
  }
  tracked.version = versions_.size();
  tracked.launches_seen = launches_;
  versions_.push_back(std::move(version));
}

void DataFlow::Before(const Operation& operation) {
  own_launch_in_operator_ = false;
  for (const at::Tensor& argument : operation.arguments) {
    if (CanTrack(argument) && !ReadsOnlyShapes(operation)) Look(Track(argument));
  }
}

void DataFlow::After(const Operation& operation, const std::vector<at::Tensor>& results) {
  Version made{.maker = own_launch_in_operator_ ? Version::Maker::kOwnKernel
                                                : Version::Maker::kOperator};
  for (const at::Tensor& argument : operation.arguments) {
    if (!CanTrack(argument) || ReadsOnlyShapes(operation)) continue;
    if (const std::optional<size_t> version = Track(argument).version)
      made.sources.push_back(*version);
  }
  for (const at::Tensor& result : results) {
    const auto is_alias = [&](const at::Tensor& argument) { return argument.is_alias_of(result); };
    if (!CanTrack(result) || std::ranges::any_of(operation.arguments, is_alias)) continue;
    Tracked& tracked = Track(result);
    tracked.made_here = true;
    // What the last call left there could be just what a kernel is about to write.
    if (operation.IsWithoutValues()) ContentsOf(tracked.storage, at::kByte).zero_();
    AddVersion(tracked, made);
  }
  for (const at::Tensor& written : operation.written) {
    if (CanTrack(written)) AddVersion(Track(written), made);
  }
  const auto can_track = std::bind_front(&DataFlow::CanTrack, this);
  if (!operation.written.empty() || std::ranges::any_of(results, can_track)) return;
  for (const size_t source : made.sources) versions_[source].escaped = true;
}

void DataFlow::OnLaunch(bool own) {
  const std::lock_guard lock(mutex_);
  if (OperatorWatch::IsInOperator()) {
    own_launch_in_operator_ |= own;
    return;
  }
  if (launches_ > 0 && own != last_was_own_) {
    // The caller may be one of the driver's callbacks, whose thread must not use CUDA.
    std::async(std::launch::async, [this, stream = CurrentStream(device_)] {
      is_looking = true;
      if (IsCapturingGraph(stream)) return;
      Synchronize(device_);
      std::map<size_t, Tracked*> in_order;
      for (auto& [address, tracked] : tracked_) {
        if (!tracked.storage.expired() && tracked.version) in_order[*tracked.version] = &tracked;
      }
      for (const auto& [version, tracked] : in_order) Look(*tracked);
      Synchronize(device_);
    }).wait();
  }
  ++launches_;
  last_was_own_ = own;
}

void DataFlow::ReadFigures() {
  const at::Tensor all = Fetch({at::cat(figures_)})[0];
  std::span rest(all.const_data_ptr<double>(), all.numel());
  for (size_t i = 0; i < versions_.size(); ++i) {
    const std::span own = rest.first(figures_[i].numel());
    versions_[i].checksum = own[0];
    versions_[i].mass = own[1];
    versions_[i].sample.assign(own.begin() + 2, own.end());
    rest = rest.subspan(own.size());
  }
}

Flow DataFlow::Finish(const std::vector<at::Tensor>& outputs) {
  flow_in_progress = nullptr;
  watch_->Stop();
  const std::lock_guard lock(mutex_);
  WaitForOtherStreams();
  std::set<size_t> returned;
  for (const at::Tensor& output : outputs) {
    if (CanTrack(output)) returned.insert(Look(Track(output)));
  }
  if (tracing_ != Tracing::kFollow || versions_.empty()) return Flow::kNowhere;
  ReadFigures();
  memory_.kept = std::move(kept_);
  const auto earlier = std::exchange(memory_.found, {});
  for (const size_t index : found_) {
    memory_.found.emplace(index, versions_[index].checksum);
    versions_[index].constant = earlier.contains({index, versions_[index].checksum});
  }
  Lineage lineage = LineageOf(versions_, returned);
  memory_.computed = std::move(lineage.computed);
  return lineage.flow;
}

}  // namespace assay::verify
