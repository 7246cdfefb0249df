#include "tensors/tensors.h"

#include <ATen/ops/stack.h>
#include <c10/core/InferenceMode.h>

#include <limits>

#include "assay/verify/local_kernel.h"
#include "tensors/pieces.h"

namespace assay::verify {
namespace {

constexpr int64_t kLandingBytes = int64_t{2} << 20;
constexpr int64_t kLandingAlignment = 16;

// Host memory that the device can write without a wait. It is never freed: PyTorch records an event
// for that, and ends the process if the context has been lost.
const at::Tensor& Landing() {
  const c10::InferenceMode ordinary(false);  // The first call may come from within a module.
  thread_local const auto* landing =
      new at::Tensor(at::empty({kLandingBytes}, at::dtype(at::kByte).pinned_memory(true)));
  return *landing;
}

}  // namespace

bool HasOwnData(const at::Tensor& tensor) {
  return tensor.defined() && tensor.has_storage() && !tensor.is_meta() &&
         !tensor.key_set().has_any(c10::python_ks) && !tensor._is_zerotensor();
}

bool IsHalf(at::ScalarType dtype) { return dtype == at::kHalf || dtype == at::kBFloat16; }

bool IsInteger(const at::Tensor& tensor) {
  return c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/false);
}

bool MayBeIndices(const at::Tensor& tensor) {
  return tensor.scalar_type() == at::kLong || tensor.scalar_type() == at::kInt;
}

bool IsVariable(const at::Tensor& tensor) {
  const at::ScalarType dtype = tensor.scalar_type();
  return dtype == at::kDouble || dtype == at::kFloat || IsHalf(dtype);
}

FloatFormat FormatOf(at::ScalarType dtype) {
  const auto format = []<typename Number>(Number /*tag*/) {
    using Range = std::numeric_limits<Number>;
    return FloatFormat{static_cast<double>(Range::epsilon()), static_cast<double>(Range::min()),
                       static_cast<double>(Range::max())};
  };
  switch (c10::toRealValueType(dtype)) {
    case at::kDouble:
      return format(double{});
    case at::kFloat:
      return format(float{});
    case at::kHalf:
      return format(at::Half{});
    case at::kBFloat16:
      return format(at::BFloat16{});
    case at::kFloat8_e4m3fn:
      return format(at::Float8_e4m3fn{});
    default:  // The other 8-bit formats are at least this precise.
      return format(at::Float8_e5m2{});
  }
}

at::Tensor AsReal(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kFloat4_e2m1fn_x2) return tensor.view(at::kByte);
  return tensor.is_complex() ? at::view_as_real(tensor) : tensor;
}

at::Tensor AsDouble(const at::Tensor& tensor) { return AsReal(tensor).to(at::kDouble); }

double Scale(const at::Tensor& tensor) {
  const auto magnitudes = [](const Piece& piece) {
    return AsDouble(piece[0]).nan_to_num(0, 0, 0).abs_();
  };
  return Read({LargestByPieces({tensor}, magnitudes)})[0];
}

std::vector<at::Tensor> Fetch(std::vector<at::Tensor> tensors) {
  if (tensors.empty() || tensors.front().is_cpu()) return tensors;
  const at::Device device = tensors.front().device();
  const at::Tensor& landing = Landing();
  int64_t used = 0;
  for (at::Tensor& tensor : tensors) {
    const auto bytes = static_cast<int64_t>(tensor.nbytes());
    if (used + bytes > landing.numel()) continue;
    const at::Tensor place = landing.narrow(0, used, bytes).view(tensor.scalar_type());
    tensor = place.view(tensor.sizes()).copy_(tensor, /*non_blocking=*/true);
    used += (bytes + kLandingAlignment - 1) / kLandingAlignment * kLandingAlignment;
  }
  Await(device);
  for (at::Tensor& tensor : tensors) tensor = tensor.is_cpu() ? tensor.clone() : tensor.cpu();
  return tensors;
}

std::vector<double> Read(std::vector<at::Tensor> elements) {
  if (elements.empty()) return {};
  for (at::Tensor& element : elements) element = element.to(at::kDouble);
  const at::Tensor together = Fetch({elements.size() == 1 ? elements[0] : at::stack(elements)})[0];
  const auto* first = together.const_data_ptr<double>();
  return {first, first + together.numel()};
}

at::Tensor SameFiniteness(const at::Tensor& left, const at::Tensor& right) {
  return ByPieces({AsReal(left), AsReal(right)}, [](const Piece& piece) {
    const at::Tensor one = AsDouble(piece[0]);
    const at::Tensor other = AsDouble(piece[1]);
    return (one.isfinite() & other.isfinite()) | (one.isnan() & other.isnan()) | (one == other);
  });
}

at::Tensor Distance(const at::Tensor& left, const at::Tensor& right) {
  return ByPieces({AsReal(left), AsReal(right)}, [](const Piece& piece) {
    const at::Tensor wide_left = AsDouble(piece[0]);
    const at::Tensor wide_right = AsDouble(piece[1]);
    return at::where(SameFiniteness(wide_left, wide_right),
                     (wide_left - wide_right).abs_().nan_to_num_(0),
                     std::numeric_limits<double>::infinity());
  });
}

at::Tensor BitsDiffer(const at::Tensor& left, const at::Tensor& right) {
  if (!left.is_floating_point() && !left.is_complex()) return left != right;
  return ByPieces({AsReal(left), AsReal(right)}, [](const Piece& piece) {
    const at::Tensor wide_left = AsDouble(piece[0]);
    const at::Tensor wide_right = AsDouble(piece[1]);
    return (wide_left.view(at::kLong) != wide_right.view(at::kLong)) &
           (wide_left.eq(wide_left) | wide_right.eq(wide_right));
  });
}

bool Any(const at::Tensor& mask) { return Fetch({mask.any()})[0].item<bool>(); }

at::Tensor CountOf(const at::Tensor& mask) {
  at::Tensor count;
  ForEachPiece({mask}, [&](const Piece& piece) {
    count = count.defined() ? count + piece[0].sum() : piece[0].sum();
  });
  return count;
}

std::string DtypeName(at::ScalarType dtype) { return c10::str(c10::getDtypeNames(dtype).first); }

}  // namespace assay::verify
