// The dashboard over HTTP: its files for whoever is let in, and under /internal/ its data for those
// who may read.
#pragma once

#include <httplib.h>

#include "coordinator/coordinator.h"

namespace assay::http {

// Thread-safe. It returns false if the path is not the dashboard's, reads no request's body, and
// throws what Access and Views throw.
using Site = std::function<bool(const httplib::Request&, httplib::Response&)>;
Site OpenSite(const coordinator::Inside& inside);

}  // namespace assay::http
