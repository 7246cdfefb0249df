#include "gpu_worker/candidate/round_server.h"

#include <ATen/ops/from_blob.h>

#include <numeric>

#include "assay/verify/local_kernel.h"
#include "assay/verify/speed.h"
#include "gpu_worker/candidate/shared_pool.h"
#include "gpu_worker/wire/tensors/packing.h"

namespace assay::runner {

using verify::Round;
using wire::Json;

at::Tensor RoundServer::Part(const Json& stretch) const {
  return window_.narrow(0, stretch.at(0).get<int64_t>(), stretch.at(1).get<int64_t>());
}

std::vector<verify::Arguments> RoundServer::InputsOf(const Json& request) const {
  std::vector<verify::Arguments> calls;
  for (const Json& call : request.at("calls")) {
    verify::Arguments& arguments =
        calls.emplace_back(verify::Arguments{.structure = call.at("structure")});
    for (const Json& tensor : call.at("tensors")) {
      const at::Tensor outline = FromOutline(tensor);
      // With storage of its own, or it would look like a view of something larger.
      arguments.tensors.push_back(at::for_blob(Part(tensor.at("bytes")).data_ptr(), outline.sizes())
                                      .strides(tensor.at("strides").get<std::vector<int64_t>>())
                                      .options(window_.options().dtype(outline.dtype()))
                                      .target_device(window_.device())
                                      .make_tensor());
    }
  }
  return calls;
}

int64_t RoundServer::OffsetOf(const at::Tensor& tensor) const {
  if (tensor.numel() == 0) return 0;
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) -
                              reinterpret_cast<uintptr_t>(window_.const_data_ptr()));
}

void RoundServer::Gather(verify::Reply& reply, const at::Tensor& spill) {
  int64_t used = 0;
  for (const verify::Output& output : std::exchange(reply.outputs, {})) {
    const at::Tensor& value = outputs_.emplace_back(output.value);
    const auto bytes = static_cast<int64_t>(value.nbytes());
    if (value.device() == window_.device() && value.is_non_overlapping_and_dense() &&
        !value.is_conj() && !value.is_neg() && OffsetOf(value) >= 0 &&
        OffsetOf(value) + bytes <= window_.numel())
      continue;
    TORCH_CHECK(used + bytes <= spill.numel(), "the outputs are larger than the reference's");
    if (used == 0) verify::Synchronize(window_.device());  // Another stream may be writing them.
    outputs_.back() =
        spill.narrow(0, used, bytes).view(value.scalar_type()).view(value.sizes()).copy_(value);
    used = RoundedUp(used + bytes, kTensorAlignment);
  }
}

Json RoundServer::DescribeOutputs() const {
  Json described = Json::array();
  for (const at::Tensor& output : outputs_) {
    std::vector<int64_t> order(output.dim());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int64_t left, int64_t right) {
      return output.stride(left) > output.stride(right);
    });
    Json& entry = described.emplace_back(Outline(output));
    entry["order"] = order;
    entry["offset"] = OffsetOf(output);
  }
  return described;
}

void RoundServer::Answer(const Json& request, const verify::Call& call, TensorPipe& pipe) {
  const auto await_start = [&] {
    pipe.Send({{{"armed", true}}});
    pipe.Receive();
  };
  const Round::Kind kind = request.at("kind");
  verify::Reply reply;
  try {
    if (kind == Round::Kind::kIdle) {
      const at::Tensor token = window_.new_empty({1});
      await_start();
      token.zero_();  // The card has to change contexts, as it does for real calls.
    } else {
      outputs_.clear();
      const bool in_pool = kind == Round::Kind::kTimed && window_.is_cuda();
      if (in_pool) SetSharedPool(Part(request.at("pool")));
      reply = kernel_.RunEach(call, InputsOf(request), in_pool, await_start);
      Gather(reply, Part(request.at("spill")));
    }
    verify::Synchronize(window_.device());
  } catch (const c10::Error& error) {
    reply = {.fault = verify::Fault::kCrashed, .error = error.what_without_backtrace()};
    outputs_.clear();
  }
  Parcel parcel = Pack(reply);
  parcel.header["placed"] = DescribeOutputs();
  pipe.Send(parcel);
}

}  // namespace assay::runner
