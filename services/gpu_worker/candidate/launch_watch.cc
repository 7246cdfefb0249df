#include "gpu_worker/candidate/launch_watch.h"

#include <c10/util/Type.h>
#include <cupti.h>
#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "assay/verify/local_kernel.h"
#include "gpu_worker/wire/tensors/cuda_driver.h"

namespace assay::runner {
namespace {

struct Attempt {
  CUresult result = CUDA_SUCCESS;
  CUfunction function = nullptr;
  int64_t threads = 0;
  int64_t dynamic_shared_bytes = 0;

  bool operator>(const Attempt& other) const {
    return std::tie(result, function, threads, dynamic_shared_bytes) >
           std::tie(other.result, other.function, other.threads, other.dynamic_shared_bytes);
  }
};

struct Log {
  std::mutex mutex;
  std::map<CUfunction, bool> is_library;
  std::map<Attempt, std::string, std::greater<>> names;
  std::set<std::string> symbols;
  std::set<std::string> generated;
  std::map<uintptr_t, uintptr_t> twins;
  bool graph = false;
  bool capturing = false;
  // Whether a captured graph has had an own kernel, once any has been captured.
  std::optional<bool> captured_own;
  bool made_streams = false;
  bool watching = false;
};

Log& TheLog() {
  static Log log;
  return log;
}

// NVIDIA's order their own streams with the caller's.
constexpr std::array kLibraries{
    "/libtorch_cuda", "/libcublas",   "/libcudnn",    "/libcufft",
    "/libcurand",     "/libcusolver", "/libcusparse",
};
constexpr std::span kNvidiasLibraries = std::span(kLibraries).subspan<1>();

constexpr std::array kCaptureCalls{CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2,
                                   CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2_ptsz,
                                   CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture,
                                   CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture_ptsz};

// What `torch.cuda.jiterator` calls, in libtorch_cuda. PyTorch's own operators never do.
constexpr std::string_view kLaunchesUsersSource = "CompileAndLaunchKernel";

// Looks up the stack for one of them. To run source that it was handed does not count.
bool CalledFrom(std::span<const char* const> libraries) {
  std::array<void*, 32> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  bool found = false;
  for (void* frame : std::span(frames).first(depth)) {
    Dl_info place{};
    if (dladdr(frame, &place) == 0 || place.dli_fname == nullptr) continue;
    const std::string_view file = place.dli_fname;
    const std::string_view symbol = place.dli_sname != nullptr ? place.dli_sname : "";
    if (symbol.find(kLaunchesUsersSource) != std::string_view::npos) return false;
    for (const char* library : libraries) found |= file.find(library) != std::string_view::npos;
  }
  return found;
}

// Other errors are left over from earlier work, and say nothing about this launch.
bool SpeaksOfThisLaunch(CUresult result) {
  return result == CUDA_SUCCESS || result == CUDA_ERROR_INVALID_VALUE ||
         result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
         result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
}

// The caller holds the log's lock.
bool IsLibrarys(CUfunction function) {
  const auto [known, is_new] = TheLog().is_library.try_emplace(function);
  if (is_new) known->second = CalledFrom(kLibraries);
  return known->second;
}

const char* SymbolOf(const CUpti_CallbackData& call) {
  return call.symbolName != nullptr ? call.symbolName : "a kernel";
}

// The driver goes on with the parameters as they are left here.
void BeforeLaunch(const CUpti_CallbackData& call, CUfunction& function) {
  Log& log = TheLog();
  std::unique_lock lock(log.mutex);
  const bool own =
      !IsLibrarys(function) && (log.generated.empty() || !log.generated.contains(SymbolOf(call)));
  if (const auto twin = log.twins.find(reinterpret_cast<uintptr_t>(function));
      twin != log.twins.end())
    function = reinterpret_cast<CUfunction>(twin->second);
  if (log.capturing && own) log.captured_own = true;
  lock.unlock();
  verify::NoteLaunch(own);
}

void BeforeGraphLaunch() {
  Log& log = TheLog();
  std::unique_lock lock(log.mutex);
  const bool own = log.captured_own.value_or(!log.symbols.empty());
  log.graph |= own;
  lock.unlock();
  verify::NoteLaunch(own);
}

template <typename Shape>
void Note(const CUpti_CallbackData& call, CUfunction& function, const Shape& shape) {
  const int64_t threads = int64_t{shape.blockDimX} * shape.blockDimY * shape.blockDimZ;
  if (shape.gridDimX == 0 || shape.gridDimY == 0 || shape.gridDimZ == 0 || threads == 0) return;
  if (call.callbackSite == CUPTI_API_ENTER) return BeforeLaunch(call, function);
  const Attempt attempt{.result = *static_cast<const CUresult*>(call.functionReturnValue),
                        .function = function,
                        .threads = threads,
                        .dynamic_shared_bytes = shape.sharedMemBytes};
  Log& log = TheLog();
  const std::lock_guard lock(log.mutex);
  if (!SpeaksOfThisLaunch(attempt.result) || !log.twins.empty() || IsLibrarys(function)) return;
  const auto [named, is_first] = log.names.try_emplace(attempt, SymbolOf(call));
  if (is_first) log.symbols.insert(named->second);
}

// No CUDA call may be made from here, so the kernel's attributes are read later.
void CUPTIAPI OnDriverCall(void* /*unused*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
                           const void* data) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  void* parameters = const_cast<void*>(call.functionParams);
  const bool entering = call.callbackSite == CUPTI_API_ENTER;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch ||
      id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz) {
    if (entering) BeforeGraphLaunch();
  } else if (std::ranges::count(kCaptureCalls, id) > 0) {
    const std::lock_guard lock(TheLog().mutex);
    TheLog().capturing = std::string_view(call.functionName).starts_with("cuStreamBegin");
    if (TheLog().capturing && !TheLog().captured_own) TheLog().captured_own = false;
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuStreamCreate ||
             id == CUPTI_DRIVER_TRACE_CBID_cuStreamCreateWithPriority) {
    if (entering) return;
    const std::lock_guard lock(TheLog().mutex);
    TheLog().made_streams = TheLog().made_streams || !CalledFrom(kNvidiasLibraries);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx ||
             id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz) {
    auto& launch = *static_cast<cuLaunchKernelEx_params*>(parameters);
    Note(call, launch.f, *launch.config);
  } else {
    // The cooperative launch's parameters start with the same fields.
    auto& launch = *static_cast<cuLaunchKernel_params*>(parameters);
    Note(call, launch.f, launch);
  }
}

// The runtime passes a CUkernel where the signature says CUfunction.
int64_t AttributeOf(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  if (ASSAY_DRIVER(cuFuncGetAttribute)(&value, attribute, function) != CUDA_SUCCESS) {
    ASSAY_DRIVER(cuKernelGetAttribute)(&value, attribute, reinterpret_cast<CUkernel>(function), 0);
  }
  return value;
}

}  // namespace

bool WatchLaunches() {
  const auto subscribe = ASSAY_CUPTI(cuptiSubscribe);
  const auto enable = ASSAY_CUPTI(cuptiEnableCallback);
  CUpti_SubscriberHandle subscriber = nullptr;
  if (subscribe == nullptr || enable == nullptr ||
      subscribe(&subscriber, OnDriverCall, nullptr) != CUPTI_SUCCESS) {
    return false;
  }
  constexpr std::array kWatchedCalls{CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                                     CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
                                     CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
                                     CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
                                     CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
                                     CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
                                     CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch,
                                     CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz,
                                     CUPTI_DRIVER_TRACE_CBID_cuStreamCreate,
                                     CUPTI_DRIVER_TRACE_CBID_cuStreamCreateWithPriority};
  const auto watch = [&](CUpti_CallbackId id) {
    return enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id) == CUPTI_SUCCESS;
  };
  TheLog().watching =
      std::ranges::all_of(kWatchedCalls, watch) && std::ranges::all_of(kCaptureCalls, watch);
  return TheLog().watching;
}

bool IsWatchingLaunches() { return TheLog().watching; }

bool MayHaveMadeStreams() {
  const std::lock_guard lock(TheLog().mutex);
  return TheLog().made_streams || !TheLog().watching;
}

bool WasLaunchedDirectly(const std::string& symbol) {
  const std::lock_guard lock(TheLog().mutex);
  return TheLog().symbols.contains(symbol);
}

void MarkGenerated(const std::string& symbol) {
  const std::lock_guard lock(TheLog().mutex);
  TheLog().generated.insert(symbol);
}

void SubstituteFunctions(const std::map<uintptr_t, uintptr_t>& twins) {
  const std::lock_guard lock(TheLog().mutex);
  TheLog().twins = twins;
}

Launches TakeLaunches() {
  Log& log = TheLog();
  std::unique_lock lock(log.mutex);
  const auto names = std::exchange(log.names, {});
  Launches launches{.graph = std::exchange(log.graph, false)};
  lock.unlock();

  for (const auto& [attempt, name] : names) {
    launches.functions[reinterpret_cast<uintptr_t>(attempt.function)] = name;
    const std::string signature = name.starts_with("_Z") ? c10::demangle(name.c_str()) : name;
    launches.kernels.push_back(
        {.kernel = signature.substr(0, signature.rfind('(')),
         .threads = attempt.threads,
         .registers = AttributeOf(attempt.function, CU_FUNC_ATTRIBUTE_NUM_REGS),
         .shared_bytes = attempt.dynamic_shared_bytes +
                         AttributeOf(attempt.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
         .local_bytes = AttributeOf(attempt.function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
         .refusal = attempt.result == CUDA_SUCCESS ? "" : DriverErrorText(attempt.result)});
  }
  return launches;
}

}  // namespace assay::runner
