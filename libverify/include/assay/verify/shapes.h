// For a candidate that takes long to compile for each new shape.
#pragma once

namespace assay::verify {

// In AuditOptions::skip_probes, it stands for CMP-03's probes that change one axis at a time. Those
// that change all at once remain, and so does each size that the task lists.
inline constexpr const char* kShapesAlongOneAxis = "CMP-03/along-one-axis";

}  // namespace assay::verify
