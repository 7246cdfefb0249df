// Makes the references torch.ops.assay_gdn_reference.oracle and .chunked.
#include <torch/library.h>

#include "assay/gdn/reference.h"

namespace assay::gdn {
namespace {

using MaybeTensor = std::optional<at::Tensor>;

template <Outputs (*kRun)(const Recurrence&)>
std::tuple<at::Tensor, at::Tensor> Operator(const at::Tensor& q, const at::Tensor& k,
                                            const at::Tensor& v, const MaybeTensor& g,
                                            const MaybeTensor& b, const MaybeTensor& w,
                                            const MaybeTensor& initial_state,
                                            at::IntArrayRef offsets, double scale, bool normalize) {
  const auto given = [](const MaybeTensor& tensor) { return tensor.value_or(at::Tensor()); };
  const Outputs outputs = kRun({q, k, v, given(g), given(b), given(w), given(initial_state),
                                offsets.vec(), scale, normalize});
  return {outputs.o, outputs.final_state};
}

}  // namespace

TORCH_LIBRARY(assay_gdn_reference, library) {
  library.def("oracle", &Operator<Oracle>);
  library.def("chunked", &Operator<Chunked>);
}

}  // namespace assay::gdn
