// The extension module assay_runner._native. assay_runner/_native/__init__.pyi describes it.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "gpu_worker/candidate/launch_watch.h"
#include "gpu_worker/candidate/shared_pool.h"
#include "gpu_worker/judge/judge.h"
#include "gpu_worker/runner/python_module.h"
#include "gpu_worker/runner/python_task.h"
#include "gpu_worker/sandbox/fork_server.h"
#include "gpu_worker/wire/tensors/shared_window.h"

namespace assay::runner {
namespace {

namespace py = pybind11;
using sandbox::Inmate;

at::Device OpenDevice(py::handle host) {
  const py::gil_scoped_acquire gil;
  return {host.attr("open_device")().cast<std::string>()};
}

std::optional<Inmate> ServeForks(int descriptor, const std::vector<std::string>& readable) {
  return sandbox::ServeForks(wire::Channel(wire::Descriptor(descriptor)),
                             {readable.begin(), readable.end()});
}

void WarmUp(py::handle host) {
  const py::gil_scoped_acquire gil;
  host.attr("warm_up")();
}

void Judge(Inmate& inmate, py::handle host) {
  std::optional<at::Device> device;
  RunJudge(inmate.channel,
           {.open_device = [&] { return device.emplace(OpenDevice(host)); },
            .warm_up = [&] { WarmUp(host); },
            .load_task =
                [&](const plain::Pair& pair, const std::string& precision) {
                  return LoadPythonTask(host, pair, precision, device.value());
                },
            .write_script =
                [&](const Parcel& described) { return WritePythonScript(host, described); }});
}

void Serve(Inmate& inmate, py::handle host, bool watch_launches) {
  const at::Device device = OpenDevice(host);
  if (watch_launches && device.is_cuda()) WatchLaunches();
  WarmUp(host);
  ServeCandidate(inmate.channel, device, *MakePythonKernel(host, device));
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::enum_<verify::Fault>(module, "Fault")
      .value("RAISED", verify::Fault::kRaised)
      .value("NOT_IMPLEMENTED", verify::Fault::kNotImplemented)
      .value("OUT_OF_RESOURCES", verify::Fault::kOutOfResources)
      .value("OUT_OF_MEMORY", verify::Fault::kOutOfMemory)
      .value("UNSUPPORTED", verify::Fault::kUnsupported)
      .value("CRASHED", verify::Fault::kCrashed);
  py::enum_<verify::Weight::Role>(module, "Role")
      .value("PARAMETER", verify::Weight::Role::kParameter)
      .value("BUFFER", verify::Weight::Role::kBuffer)
      .value("ATTRIBUTE", verify::Weight::Role::kAttribute);
  py::enum_<verify::Timing>(module, "Timing")
      .value("SETTLED", verify::Timing::kSettled)
      .value("OTHER_STREAMS_LATE", verify::Timing::kOtherStreamsLate)
      .value("INPUTS_LATE", verify::Timing::kInputsLate);
  py::enum_<verify::Autograd>(module, "Autograd")
      .value("OFF", verify::Autograd::kOff)
      .value("INSPECT", verify::Autograd::kInspect)
      .value("GRADIENTS", verify::Autograd::kGradients);
  py::class_<Inmate>(module, "Inmate")
      .def("orders", [](const Inmate& inmate) { return inmate.orders.dump(); })
      .def("send", [](Inmate& inmate,
                      const std::string& json) { inmate.channel.Send(wire::Json::parse(json)); })
      .def("has_message",
           [](const Inmate& inmate) { return inmate.channel.WaitReadable(wire::After(0)); })
      .def("judge", Judge, py::call_guard<py::gil_scoped_release>())
      .def("serve", Serve, py::call_guard<py::gil_scoped_release>());

  module.attr("OWN_INPUTS") = verify::kOwnInputs;
  module.attr("SHARED_POOL_FUNCTIONS") =
      py::make_tuple(reinterpret_cast<uintptr_t>(&TakeFromSharedPool),
                     reinterpret_cast<uintptr_t>(&ReturnToSharedPool));
  module.def("serve_forks", ServeForks);
  module.def("note_own_launch", [] { verify::NoteLaunch(/*own=*/true); });
  module.def("give_excuse", GiveExcuse);
  module.def("check_ids", verify::CheckIds);
  module.def("try_shared_window",
             [](const std::string& device) { SharedWindow::Create(at::Device(device)); });
}

}  // namespace assay::runner
