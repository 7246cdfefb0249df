// The CUDA driver, opened at run time so that one build also serves machines without it.
#pragma once

#include <cuda.h>

#include <string>

#include "assay/verify/audit.h"

#define ASSAY_SYMBOL_NAME(function) #function
// The driver's version of a function declared in cuda.h. Throws if there is no driver.
#define ASSAY_DRIVER(function)             \
  reinterpret_cast<decltype(&(function))>( \
      ::assay::runner::DriverSymbol(ASSAY_SYMBOL_NAME(function)))
// Calls it, and throws if it fails.
#define ASSAY_DRIVER_CALL(function, ...) \
  ::assay::runner::CheckDriver(ASSAY_DRIVER(function)(__VA_ARGS__), #function)

// CUPTI's version of a function declared in cupti.h, or null.
#define ASSAY_CUPTI(function) \
  reinterpret_cast<decltype(&(function))>(::assay::runner::CuptiSymbol(#function))

namespace assay::runner {

void* DriverSymbol(const char* name);
void* CuptiSymbol(const char* name);
std::string DriverErrorText(CUresult result);
void CheckDriver(CUresult result, const char* function);

// Of the one card that this process sees.
verify::DeviceLimits CardLimits();

int64_t CardBytes();

// The part of that card's memory, from 0 to 1, that no process holds.
double FreeShareOfCard();

}  // namespace assay::runner
