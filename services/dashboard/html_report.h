// A batch as one HTML file: the dashboard's pages, with their data inside.
#pragma once

#include <functional>
#include <string>

#include "assay/v1/audit_service.pb.h"
#include "verdict/views/location.h"
#include "verdict/views/results.h"

namespace assay::dashboard {

// Every kernel has its row. As many as fit a browser have their own page, failures first, for which
// `read` is given the id.
std::string ReportAsHtml(const Results& results, const Location& location,
                         const std::function<v1::GetKernelResponse(const std::string&)>& read);

}  // namespace assay::dashboard
