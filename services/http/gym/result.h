// A verdict in KernelGYM's terms. Clients put all of it in a prompt, so it holds no seed.
#pragma once

#include <nlohmann/json.hpp>

#include "http/gym/ledger.h"

namespace assay::http::gym {

// ISO 8601, in UTC.
std::string IsoTime(double seconds);

// Without a verdict, its status is `processing` and its figures are null.
nlohmann::json ResultOf(const Progress& progress);
nlohmann::json StatusOf(const Progress& progress);

}  // namespace assay::http::gym
