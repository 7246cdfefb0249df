// How work ends early.
#pragma once

#include <exception>

namespace assay::worker {

// Thrown where a stop was asked for before the work was done.
struct Stopped : std::exception {};

}  // namespace assay::worker
