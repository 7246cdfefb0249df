// Finds a command a service to submit to.
#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "base/network/transport.h"
#include "gpu_worker/daemon/runner/options.h"

namespace assay::cli {

struct ServiceChoice {
  // Without an address, a coordinator and a worker are started for this one use, as set below.
  Endpoint server;
  // If empty, a temporary file.
  std::string database;
  worker::Options worker;
};

using UseService = std::function<void(const Endpoint& server, const std::stop_token& stop)>;

// If a private worker gives up, `use` is stopped and the worker's reason is thrown.
void WithService(const ServiceChoice& choice, const std::stop_token& interrupt,
                 const UseService& use);

}  // namespace assay::cli
