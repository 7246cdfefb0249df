// Workers that speak the real protocol, each on its own connection, and judge at once.
#pragma once

#include <string>
#include <thread>
#include <vector>

namespace assay::load {

// They work until the threads are destroyed.
std::vector<std::jthread> StartWorkers(const std::string& address, int count);

}  // namespace assay::load
