#include "gpu_worker/wire/tensors/tensor_pipe.h"

#include <ATen/ops/empty.h>
#include <c10/util/safe_numerics.h>

#include "assay/verify/local_kernel.h"

namespace assay::runner {
namespace {

using wire::Json;

constexpr size_t kMaxRank = 25;
constexpr uint64_t kMaxElements = uint64_t{1} << 48;

constexpr std::array kDtypes{at::kDouble,
                             at::kFloat,
                             at::kHalf,
                             at::kBFloat16,
                             at::kLong,
                             at::kInt,
                             at::kShort,
                             at::kChar,
                             at::kByte,
                             at::kBool,
                             at::kComplexFloat,
                             at::kComplexDouble,
                             at::kFloat8_e4m3fn,
                             at::kFloat8_e5m2,
                             at::kFloat8_e4m3fnuz,
                             at::kFloat8_e5m2fnuz,
                             at::kFloat8_e8m0fnu,
                             at::kFloat4_e2m1fn_x2,
                             at::kUInt16,
                             at::kUInt32,
                             at::kUInt64};

void CopyIn(const at::Tensor& own, const at::Tensor& shared) { shared.copy_(own); }

// Tensors that would go over `max_bytes` in all are only described.
Json Announcement(const Parcel& parcel, int64_t max_bytes) {
  Json message{{"header", parcel.header}, {"tensors", Json::array()}};
  for (const at::Tensor& tensor : parcel.tensors) {
    const bool fits = std::cmp_less_equal(tensor.nbytes(), max_bytes);
    message["tensors"].emplace_back(Outline(tensor))["data"] = fits;
    if (fits) max_bytes -= static_cast<int64_t>(tensor.nbytes());
  }
  return message;
}

}  // namespace

Json Outline(const at::Tensor& tensor) {
  return {{"dtype", c10::toString(tensor.scalar_type())}, {"shape", tensor.sizes().vec()}};
}

at::Tensor FromOutline(const Json& description) {
  const auto name = description.at("dtype").get<std::string>();
  const auto* dtype = std::find_if(kDtypes.begin(), kDtypes.end(), [&](at::ScalarType known) {
    return name == c10::toString(known);
  });
  if (dtype == kDtypes.end()) Malformed("a tensor has an unsupported dtype");

  std::vector<int64_t> shape;
  for (const Json& size : description.at("shape").get_ref<const Json::array_t&>()) {
    shape.push_back(Integer(size));
  }
  uint64_t bound = 1;  // Counts an empty axis as 1, since strides do too.
  for (const int64_t size : shape) {
    if (size < 0 || c10::mul_overflows(bound, std::max<uint64_t>(size, 1), &bound) ||
        bound > kMaxElements || shape.size() > kMaxRank) {
      Malformed("a tensor has an impossible shape");
    }
  }
  return at::empty(shape, at::device(at::kMeta).dtype(*dtype));
}

at::Tensor Sanitized(const at::Tensor& tensor) {
  const bool boolean = tensor.scalar_type() == at::kBool && !tensor.is_meta();
  return boolean ? tensor.view(at::kByte).ne(0) : tensor;
}

int64_t Integer(const Json& value) {
  if (!value.is_number_integer()) Malformed("an integer was expected");
  return value.get<int64_t>();
}

TensorPipe::TensorPipe(wire::Channel& channel, at::Tensor window, double patience_seconds)
    : channel_(channel), window_(std::move(window)), patience_seconds_(patience_seconds) {}

wire::Deadline TensorPipe::NextDeadline() const {
  return patience_seconds_ > 0 ? wire::After(patience_seconds_) : wire::kNever;
}

void TensorPipe::ForEachPiece(const std::vector<at::Tensor>& tensors,
                              const std::function<void(const at::Tensor&, const at::Tensor&)>& copy,
                              const std::function<void()>& turn_over) const {
  int64_t used = 0;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.is_meta() || tensor.numel() == 0) continue;
    const at::Tensor bytes = tensor.as_strided({tensor.numel()}, {1}).view(at::kByte);
    for (int64_t done = 0; done < bytes.numel();) {
      if (used == window_.numel()) {
        verify::Await(window_.device());
        turn_over();
        used = 0;
      }
      const int64_t length = std::min(bytes.numel() - done, window_.numel() - used);
      copy(bytes.narrow(0, done, length), window_.narrow(0, used, length));
      done += length;
      used += length;
    }
  }
}

void TensorPipe::Send(const Parcel& parcel, int64_t max_bytes) {
  Json next = Announcement(parcel, max_bytes);
  std::vector<at::Tensor> sent;
  for (size_t index = 0; index < parcel.tensors.size(); ++index) {
    if (next["tensors"][index]["data"]) sent.push_back(parcel.tensors[index].detach().contiguous());
  }
  // The first message says what is coming, and each later one only that the window is full again.
  const auto announce = [&] {
    channel_.Send(std::exchange(next, Json::object()), {}, NextDeadline());
  };
  ForEachPiece(sent, CopyIn, [&] {
    announce();
    channel_.Receive(NextDeadline());
  });
  if (!sent.empty()) verify::Await(window_.device());
  announce();
}

bool TensorPipe::Place(const std::vector<at::Tensor>& tensors) {
  size_t bytes = 0;
  for (const at::Tensor& tensor : tensors) bytes += tensor.nbytes();
  if (std::cmp_greater(bytes, window_.numel())) return false;
  std::vector<at::Tensor> dense;
  dense.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) dense.push_back(tensor.detach().contiguous());
  ForEachPiece(dense, CopyIn, {});
  return true;
}

void TensorPipe::SendPlaced(const Parcel& parcel) {
  verify::Await(window_.device());
  channel_.Send(Announcement(parcel, window_.numel()), {}, NextDeadline());
}

Parcel TensorPipe::Receive(int64_t max_bytes) {
  const Json message = channel_.Receive(NextDeadline()).body;
  Parcel parcel;
  try {
    parcel.header = message.at("header");
    for (const Json& description : message.at("tensors")) {
      at::Tensor& tensor = parcel.tensors.emplace_back(FromOutline(description));
      if (!description.at("data").get<bool>()) continue;
      max_bytes -= static_cast<int64_t>(tensor.nbytes());
      if (max_bytes < 0) Malformed("the tensors are larger than was allowed");
      tensor = at::empty(tensor.sizes(), tensor.options().device(window_.device()));
    }
  } catch (const Json::exception& error) {
    Malformed(error.what());
  }
  ForEachPiece(
      parcel.tensors, [](const at::Tensor& own, const at::Tensor& shared) { own.copy_(shared); },
      [&] {
        channel_.Send(Json::object(), {}, NextDeadline());
        channel_.Receive(NextDeadline());
      });
  for (at::Tensor& tensor : parcel.tensors) tensor = Sanitized(tensor);
  return parcel;
}

}  // namespace assay::runner
