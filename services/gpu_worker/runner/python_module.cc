#include "gpu_worker/runner/python_module.h"

#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "assay/verify/local_kernel.h"
#include "gpu_worker/candidate/fenced_memory.h"
#include "gpu_worker/candidate/kernel_times.h"
#include "gpu_worker/candidate/launch_watch.h"

namespace assay::runner {
namespace {

namespace py = pybind11;
using verify::Arguments;
using verify::Fault;
using verify::Reply;
using verify::Weight;

// Runs the module's forward, so that its kernels can be timed without the verifier's own.
using Wrapper = std::function<void(const std::function<void()>&)>;

// Holds an assay_runner.live_module.LiveModule.
class PythonModule : public verify::Module {
 public:
  PythonModule(py::handle host, const verify::Setup& setup, Wrapper wrapper)
      : wrapper_(std::move(wrapper)) {
    InPython([&] {
      live_ = host.attr("build")(setup.constructor.structure, setup.constructor.tensors,
                                 setup.dtype, setup.seed, setup.training);
    });
  }
  PythonModule(const PythonModule&) = delete;
  PythonModule& operator=(const PythonModule&) = delete;
  ~PythonModule() override {
    const py::gil_scoped_acquire gil;
    live_ = {};
  }

  std::vector<Weight> Weights() override {
    return InPython([&] {
      std::vector<Weight> weights;
      for (const py::handle weight : live_.attr("weights")()) {
        const auto [name, role, value] =
            weight.cast<std::tuple<std::string, Weight::Role, at::Tensor>>();
        weights.push_back({name, role, value});
      }
      return weights;
    });
  }

  void Assign(const std::vector<Weight>& weights) override {
    InPython([&] {
      py::dict values;
      for (const Weight& weight : weights) values[py::str(weight.name)] = weight.value;
      live_.attr("assign")(values);
    });
  }

  std::function<std::vector<at::Tensor>()> Arm(const std::vector<Arguments>& inputs,
                                               uint64_t random_state) override {
    InPython([&] {
      py::list calls;
      for (const Arguments& call : inputs)
        calls.append(py::make_tuple(call.structure, call.tensors));
      live_.attr("arm")(calls, random_state);
    });
    return [this] {
      return InPython([&] { return live_.attr("fire")().cast<std::vector<at::Tensor>>(); });
    };
  }

  std::vector<at::Tensor> Forward(const Arguments& inputs, uint64_t random_state) override {
    std::vector<at::Tensor> outputs;
    wrapper_([&] {
      outputs = InPython([&] {
        return live_.attr("forward")(inputs.structure, inputs.tensors, random_state)
            .cast<std::vector<at::Tensor>>();
      });
    });
    return outputs;
  }

 private:
  Wrapper wrapper_;
  py::object live_;
};

// Adds to each reply what the host saw of the call.
class PythonKernel : public LoadableKernel {
 public:
  PythonKernel(py::handle host, at::Device device)
      : host_(host),
        device_(device),
        local_(
            [this](const verify::Setup& setup) {
              return std::make_unique<PythonModule>(host_, setup,
                                                    [this](const std::function<void()>& forward) {
                                                      if (!times_) return forward();
                                                      times_ = TimeKernels(device_, forward);
                                                    });
            },
            device,
            [device](int64_t bytes) {
              return device.is_cuda() ? TakeFenced(bytes, device) : at::Tensor();
            }) {}

  [[nodiscard]] bool WidensInputs() const override { return local_.WidensInputs(); }

  Reply Load(const Program& program, double timeout_seconds) override {
    return Observed({}, [&] {
      Reply reply{.stage = verify::Stage::kParse};
      try {
        InPython([&] {
          host_.attr("parse")(program.source, program.entry_point, program.task_class,
                              program.precision, timeout_seconds);
          if (host_.attr("keeps_to_one_stream")().cast<bool>()) local_.AssumeOneStream();
        });
        reply.stage = verify::Stage::kLoad;
        reply.note = InPython([&] { return host_.attr("load")().cast<std::string>(); });
      } catch (const verify::ModuleError& error) {
        reply.fault = error.fault;
        reply.error = error.what();
      }
      return reply;
    });
  }

  void LimitMemory(double share) override {
    InPython([&] { host_.attr("limit_memory")(share); });
  }

  Reply Build(const verify::Setup& setup, int64_t max_bytes) override {
    return Observed({}, [&] { return local_.Build(setup, max_bytes); });
  }

  Reply Run(const verify::Call& call) override {
    times_.reset();
    if (call.time_kernels && IsWatchingLaunches()) times_.emplace();
    const bool staggers = call.circumstances.stagger && IsWatchingLaunches();
    Reply reply = Observed(call, [&] { return staggers ? RunStaggered(call) : local_.Run(call); });
    if (IsWatchingLaunches() && !staggers && reply.fault != Fault::kCrashed) AddLaunches(reply);
    return reply;
  }

  Reply RunEach(const verify::Call& call, const std::vector<Arguments>& inputs, bool in_pool,
                const std::function<void()>& await_start) override {
    return Observed(call, [&] {
      InPython([&] { host_.attr("allocate_from_shared_pool")(in_pool); });
      return local_.RunEach(call, inputs, await_start);
    });
  }

 private:
  bool IsGenerated(const std::string& kernel) {
    return InPython([&] { return host_.attr("is_generated")(kernel).cast<bool>(); });
  }

  // With twins in place of the kernels that the last ordinary call launched.
  Reply RunStaggered(const verify::Call& call) {
    using Twins = std::map<uintptr_t, uintptr_t>;
    Reply reply = verify::Guarded(device_, [&](Reply& result) {
      SubstituteFunctions(
          InPython([&] { return host_.attr("arm_twins")(last_functions_).cast<Twins>(); }));
      result = local_.Run(call);
      if (!result.ok()) return;
      result.activity = {.staggered =
                             InPython([&] { return host_.attr("twins_ran")().cast<bool>(); })};
    });
    SubstituteFunctions({});
    TakeLaunches();
    return reply;
  }

  void AddLaunches(Reply& reply) {
    Launches launches = TakeLaunches();
    last_functions_ = std::move(launches.functions);
    verify::Activity activity{.own_kernel = launches.graph && has_launched_};
    for (verify::Launch& launch : launches.kernels) {
      if (IsGenerated(launch.kernel)) {
        MarkGenerated(launch.kernel);
        continue;
      }
      activity.own_kernel |= launch.refusal.empty();
      reply.launches.push_back(std::move(launch));
    }
    has_launched_ |= activity.own_kernel;

    double own = 0;
    verify::Profile profile;
    for (const auto& [symbol, seconds] : times_.value_or(KernelTimes())) {
      ++profile.kernels;
      profile.seconds += seconds;
      if (!WasLaunchedDirectly(symbol) || IsGenerated(symbol)) continue;
      ++profile.own_kernels;
      own += seconds;
    }
    if (profile.seconds > 0) {
      activity.own_time_share = own / profile.seconds;
      activity.profile = profile;
    }
    reply.activity = activity;
  }

  Reply Observed(const verify::Call& call, const std::function<Reply()>& work) {
    const auto& poison = call.circumstances.poison;
    InPython([&] {
      host_.attr("begin_call")(call.tuning, call.circumstances.timing,
                               poison ? std::optional(poison->guards) : std::nullopt,
                               call.circumstances.stagger.value_or(0), call.other_ties);
    });
    Reply reply = work();
    reply.made_streams = device_.is_cuda() && MayHaveMadeStreams();
    InPython([&] {
      // Autograd leaves the exception of a failed backward set, and it says more than the C++ one.
      if (PyErr_Occurred() != nullptr) {
        const auto described = Describe(py::error_already_set());
        if (!reply.fatal()) std::tie(reply.fault, reply.error) = described;
      }
      const py::object seen = host_.attr("end_call")();
      reply.asked_for_tf32 = seen.attr("asked_for_tf32").cast<bool>();
      reply.tunings = seen.attr("tunings").cast<int>();
      reply.tuning = seen.attr("tuning").cast<std::string>();
      reply.compile_seconds = seen.attr("compile_seconds").cast<double>();
      reply.own_backward |= seen.attr("raised_in_differentiable_function").cast<bool>();
      reply.rounds_to = seen.attr("rounds_to").cast<std::string>();
      reply.lazy_type = seen.attr("lazy_type").cast<std::string>();
      reply.narrow_offsets = seen.attr("narrow_offsets").cast<std::string>();
      if (device_.is_cpu()) {
        const bool interpreted = seen.attr("interpreted_a_kernel").cast<bool>();
        reply.activity = {.own_kernel = interpreted, .staggered = interpreted};
        reply.stray_load = seen.attr("stray_load").cast<std::string>();
        if (reply.stray_store.empty())
          reply.stray_store = seen.attr("stray_store").cast<std::string>();
      }
      for (const py::handle refused : seen.attr("refused_launches")) {
        const auto [kernel, threads, shared, columns, refusal] =
            refused.cast<std::tuple<std::string, int64_t, int64_t, int64_t, std::string>>();
        reply.launches.push_back({.kernel = kernel,
                                  .threads = threads,
                                  .shared_bytes = shared,
                                  .tensor_memory_columns = columns,
                                  .refusal = refusal});
      }
      // The module may have caught the exception, but its answer means nothing after one of these.
      if (const py::object fault = seen.attr("fault"); !fault.is_none()) {
        std::tie(reply.fault, reply.error) = fault.cast<std::pair<Fault, std::string>>();
      }
    });
    return reply;
  }

  py::handle host_;
  at::Device device_;
  // Present during a call whose kernels are to be timed.
  std::optional<KernelTimes> times_;
  bool has_launched_ = false;
  std::map<uintptr_t, std::string> last_functions_;
  verify::LocalKernel local_;
};

}  // namespace

std::pair<Fault, std::string> Describe(const py::error_already_set& error) {
  const py::object describe = py::module_::import("assay_runner.faults").attr("describe");
  return describe(error.value(), error.trace() ? error.trace() : py::none())
      .cast<std::pair<Fault, std::string>>();
}

std::unique_ptr<LoadableKernel> MakePythonKernel(py::handle host, at::Device device) {
  return std::make_unique<PythonKernel>(host, device);
}

}  // namespace assay::runner
