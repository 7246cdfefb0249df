#include "gpu_worker/judge/remote/remote_timer.h"

#include <ATen/ops/empty.h>

#include <numeric>

#include "assay/verify/local_kernel.h"
#include "gpu_worker/candidate/round_server.h"
#include "gpu_worker/wire/tensors/packing.h"

namespace assay::runner {
namespace {

using wire::Json;

// The unit of device mappings. It is also room enough to align thousands of tensors.
constexpr int64_t kPage = int64_t{2} << 20;
// Each call has half a page to spare, or its share of this.
constexpr int64_t kMostSpare = 32 * kPage;
// PyTorch takes memory for small tensors in blocks of up to this.
constexpr int64_t kBlock = int64_t{20} << 20;

int64_t RoomForEach(int64_t calls, int64_t bytes) {
  return RoundedUp(calls * bytes + std::min(calls * kPage / 2, kMostSpare), kPage);
}

// An output as it lay in the window.
struct Copied {
  at::Tensor bytes;
  at::Tensor outline;
  // Its axes, outermost in memory first.
  std::vector<int64_t> order;

  [[nodiscard]] at::Tensor AsTensor() const {
    std::vector<int64_t> strides(order.size());
    int64_t step = 1;
    for (size_t place = order.size(); place-- > 0;)
      strides[order[place]] = std::exchange(step, step * outline.size(order[place]));
    return Sanitized(
        bytes.view(outline.scalar_type()).as_strided(outline.sizes(), strides).contiguous());
  }
};

// Starts to copy each output that `placed` describes into `room`.
std::vector<Copied> CopyOut(const Json& placed, const at::Tensor& window, const at::Tensor& room) {
  std::vector<Copied> copies;
  int64_t used = 0;
  for (const Json& entry : placed) {
    Copied& copy = copies.emplace_back(Copied{.outline = FromOutline(entry)});
    for (const Json& axis : entry.at("order")) copy.order.push_back(Integer(axis));
    std::vector<int64_t> axes(copy.outline.dim());
    std::iota(axes.begin(), axes.end(), 0);
    if (!std::is_permutation(axes.begin(), axes.end(), copy.order.begin(), copy.order.end()))
      Malformed("an output has an impossible order of axes");
    const auto bytes = static_cast<int64_t>(copy.outline.nbytes());
    const int64_t offset = Integer(entry.at("offset"));
    if (offset < 0 || offset > window.numel() - bytes)
      Malformed("an output lies outside the window");
    if (used + bytes > room.numel()) Malformed("the outputs are larger than was allowed");
    copy.bytes = room.narrow(0, used, bytes).copy_(window.narrow(0, offset, bytes));
    used = RoundedUp(used + bytes, kTensorAlignment);
  }
  return copies;
}

}  // namespace

RemoteTimer::RemoteTimer(CandidateLauncher& launcher, RemoteKernel::Options options,
                         Program program, at::Device device, const verify::RoundSize& size)
    : launcher_(launcher), remote_(launcher, options), size_(size) {
  inputs_ = {SharedWindow::kDefaultBytes, RoomForEach(size.most_calls, size.input_bytes)};
  spill_ = {inputs_.end(), RoomForEach(size.most_calls, size.output_bytes)};
  // Blocks are not always filled.
  const int64_t slack = 4 * kBlock + size.most_calls * std::min(size.output_bytes, kBlock / 2);
  pool_ = {spill_.end(), RoundedUp(spill_.bytes + size.spare_bytes + slack, kPage)};
  remote_.Connect(SharedWindow::Create(device, pool_.end()));
  remote_.SetProgram(std::move(program));
}

RemoteTimer::~RemoteTimer() {
  hush_.reset();
  try {
    remote_.Finish();
  } catch (const std::exception&) {
    // The daemon ends the process before it starts another.
  }
}

at::Tensor RemoteTimer::PackInputs(const verify::Round& round, Json& calls) const {
  const at::Tensor packed = remote_.window().bytes().new_empty({inputs_.bytes});
  int64_t used = 0;
  for (int call = 0; call < round.calls; ++call) {
    const verify::Arguments arguments = round.inputs(call);
    Json tensors = Json::array();
    for (const at::Tensor& tensor : arguments.tensors) {
      const at::Tensor bytes = verify::StorageSpan(tensor).view(at::kByte);
      if (used + bytes.numel() > inputs_.bytes)
        throw std::runtime_error("the inputs span too much memory");
      packed.narrow(0, used, bytes.numel()).copy_(bytes);
      Json& entry = tensors.emplace_back(Outline(tensor));
      entry["strides"] = tensor.strides().vec();
      entry["bytes"] = {inputs_.offset + used, bytes.numel()};
      used = RoundedUp(used + bytes.numel(), kTensorAlignment);
    }
    calls.push_back({{"structure", arguments.structure}, {"tensors", tensors}});
  }
  return packed.narrow(0, 0, used);
}

void RemoteTimer::BeginAlone() {
  const at::Device device = remote_.window().bytes().device();
  verify::Await(device);
  hush_.emplace(launcher_, Hush::SoundingOf(device));
  remote_.SetHasPausedOthers(true);
}

void RemoteTimer::EndAlone() {
  remote_.SetHasPausedOthers(false);
  verify::Synchronize(remote_.window().bytes().device());
  hush_.value().End();
  hush_.reset();
}

verify::Lap RemoteTimer::Time(const verify::Round& round) {
  const at::Tensor& window = remote_.window().bytes();
  Json calls = Json::array();
  const at::Tensor inputs = PackInputs(round, calls);
  const at::Tensor room = window.new_empty({RoomForEach(round.calls, size_.output_bytes)});

  verify::Lap lap;
  lap.reply = remote_.Ask(verify::Stage::kCall, [&](TensorPipe& pipe) {
    Parcel request = remote_.Request("round", round.call);
    request.header.update({{"kind", round.kind},
                           {"calls", calls},
                           {"pool", {pool_.offset, pool_.bytes}},
                           {"spill", {spill_.offset, spill_.bytes}}});
    pipe.Send(request);
    if (const Parcel armed = pipe.Receive(0); !armed.header.contains("armed")) {
      verify::Reply refusal = UnpackReply(armed);
      if (refusal.ok()) Malformed("it answered before it had the inputs");
      return refusal;
    }
    verify::Synchronize(window.device());

    const wire::Deadline started = wire::Clock::now();
    window.narrow(0, inputs_.offset, inputs.numel()).copy_(inputs);
    verify::Synchronize(window.device());
    pipe.Send({});
    remote_.AwaitAnswer(round.call.patience_seconds);
    const Parcel answer = pipe.Receive(0);
    std::vector<Copied> copies;
    try {
      copies = CopyOut(answer.header.at("placed"), window, room);
    } catch (const Json::exception& error) {
      Malformed(error.what());
    }
    verify::Synchronize(window.device());
    lap.seconds = wire::SecondsSince(started);

    verify::Reply reply = UnpackReply(answer);
    reply.outputs.clear();
    for (const Copied& copy : copies) reply.outputs.push_back({.value = copy.AsTensor()});
    return reply;
  });
  return lap;
}

}  // namespace assay::runner
