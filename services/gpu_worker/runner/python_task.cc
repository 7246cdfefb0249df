#include "gpu_worker/runner/python_task.h"

#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "gpu_worker/runner/python_module.h"
#include "gpu_worker/wire/message_json.h"

namespace assay::runner {
namespace {

class PythonTask : public verify::Task {
 public:
  PythonTask(pybind11::handle host, const Program& program, std::string contract, at::Device device)
      : host_(host),
        contract_(std::move(contract)),
        device_(device),
        reference_(MakePythonKernel(host, device)) {
    const verify::Reply loaded = reference_->Load(program, std::numeric_limits<double>::infinity());
    if (!loaded.ok()) throw verify::ModuleError(loaded.fault, loaded.error);
  }

  verify::Arguments ConstructorArguments(uint64_t seed) override {
    return Draw("constructor_arguments", seed);
  }
  verify::Arguments Inputs(uint64_t seed) override { return Draw("inputs", seed); }
  verify::Kernel& Reference() override { return *reference_; }

  verify::Declaration Declared() override {
    using Names = std::vector<std::string>;
    using Tensors = std::vector<at::Tensor>;
    verify::Declaration declared;
    try {
      declared.contract = wire::FromJson<plain::Contract>(
          wire::Json::parse(Ask<std::string>("contract", contract_)), "CONTRACT");
    } catch (const std::exception& error) {
      throw verify::Halt{verify::Outcome::kTaskDefect, verify::Stage::kTask, error.what()};
    }
    std::tie(declared.input_names, declared.constructor_names) =
        Ask<std::pair<Names, Names>>("parameter_names");
    declared.evaluate = [this](const std::string& expression, const verify::Sizes& sizes) {
      return Ask<int64_t>("evaluate", expression, sizes);
    };
    declared.read_meanings = [this](uint64_t seed) {
      verify::SeedGenerators(device_, seed);
      return wire::FromJson<plain::Contract>(wire::Json::parse(Ask<std::string>("meanings", seed)),
                                             "meanings");
    };
    if (Ask<bool>("has_canonical"))
      declared.canonical = [this](const Tensors& outputs) {
        return Ask<Tensors>("canonical", outputs);
      };
    for (auto& [name, sizes] :
         Ask<std::vector<std::pair<std::string, verify::Sizes>>>("workloads")) {
      const auto draw = [this, number = declared.workloads.size()](uint64_t seed) {
        return Draw("inputs_of", seed, number);
      };
      declared.workloads.push_back({std::move(name), std::move(sizes), draw});
    }
    if (declared.workloads.empty()) return declared;
    declared.draw_at = [this](const verify::Sizes& sizes, uint64_t seed) {
      return Draw("inputs_at", seed, sizes);
    };
    declared.accepts = [this](size_t workload, const verify::Arguments& inputs,
                              const Tensors& expected, const Tensors& got) {
      return Ask<bool>("accepts", workload, inputs.structure, inputs.tensors, expected, got);
    };
    declared.knows_other_answers = Ask<bool>("knows_other_answers");
    return declared;
  }

 private:
  template <typename Answer>
  Answer Ask(const char* method, const auto&... arguments) {
    return InPython([&] { return host_.attr(method)(arguments...).template cast<Answer>(); });
  }

  verify::Arguments Draw(const char* method, uint64_t seed, const auto&... arguments) {
    verify::SeedGenerators(device_, seed);
    auto [structure, tensors] =
        Ask<std::pair<std::string, std::vector<at::Tensor>>>(method, seed, arguments...);
    return {std::move(tensors), std::move(structure)};
  }

  pybind11::handle host_;
  // The pair's, in JSON.
  std::string contract_;
  at::Device device_;
  std::unique_ptr<LoadableKernel> reference_;
};

}  // namespace

LoadedTask LoadPythonTask(pybind11::handle host, const plain::Pair& pair,
                          const std::string& precision, at::Device device) {
  const Program reference{
      .source = pair.reference, .entry_point = pair.entry_point, .precision = precision};
  LoadedTask loaded{.task = std::make_unique<PythonTask>(host, reference, pair.contract, device)};
  InPython([&] {
    const auto task_class = host.attr("task_class").cast<std::string>();
    loaded.reference = {pair.reference, task_class, task_class, precision};
    loaded.candidate = {host.attr("as_python")(pair.candidate).cast<std::string>(),
                        pair.candidate_entry_point, task_class, precision};
    loaded.compiles_each_shape = host.attr("compiles_each_shape")(pair.candidate).cast<bool>();
  });
  return loaded;
}

std::string WritePythonScript(pybind11::handle host, const Parcel& described) {
  const std::string header =
      described.header.dump(-1, ' ', true, wire::Json::error_handler_t::replace);
  return InPython(
      [&] { return host.attr("write_script")(header, described.tensors).cast<std::string>(); });
}

}  // namespace assay::runner
