#include "gpu_worker/wire/tensors/packing.h"

#include <set>

#include "assay/verify/local_kernel.h"

namespace assay::runner {
namespace {

using verify::Arguments;
using verify::Weight;
using wire::Json;

constexpr size_t kMaxText = 2000;
constexpr size_t kMaxLaunches = 32;
constexpr double kLongestCallSeconds = 86400;

// A header names a tensor by its place in the parcel.
size_t Put(Parcel& parcel, const at::Tensor& tensor) {
  parcel.tensors.push_back(tensor);
  return parcel.tensors.size() - 1;
}

const at::Tensor& Take(const Parcel& parcel, const Json& place) {
  return parcel.tensors.at(Integer(place));
}

// Cuts between characters, since JSON and protobuf take only whole ones.
std::string Shortened(const std::string& text) {
  size_t length = std::min(text.size(), kMaxText);
  while (length > 0 && (text[length] & 0xC0) == 0x80) --length;
  return text.substr(0, length);
}

std::string Text(const Json& value) { return Shortened(value.get_ref<const std::string&>()); }

// Small enough that a product of two cannot overflow.
int64_t Count(const Json& value) { return std::clamp<int64_t>(Integer(value), 0, INT32_MAX); }

template <typename Enum>
Enum Choice(const Json& value, Enum last) {
  const int64_t number = Integer(value);
  if (number < 0 || number > static_cast<int64_t>(last)) throw std::out_of_range("no such choice");
  return static_cast<Enum>(number);
}

// Sends the stretch of storage that each tensor spans.
Json PackArguments(Parcel& parcel, const Arguments& arguments) {
  Json tensors = Json::array();
  for (const at::Tensor& tensor : arguments.tensors) {
    tensors.push_back({{"span", Put(parcel, verify::StorageSpan(tensor))},
                       {"shape", tensor.sizes().vec()},
                       {"strides", tensor.strides().vec()},
                       {"on_host", tensor.is_cpu()}});
  }
  return {{"tensors", tensors}, {"structure", arguments.structure}};
}

Arguments UnpackArguments(const Parcel& parcel, const Json& packed) {
  Arguments arguments{.structure = packed.at("structure")};
  for (const Json& tensor : packed.at("tensors")) {
    const at::Tensor& span = Take(parcel, tensor.at("span"));
    arguments.tensors.push_back((tensor.at("on_host").get<bool>() ? span.cpu() : span)
                                    .as_strided(tensor.at("shape").get<std::vector<int64_t>>(),
                                                tensor.at("strides").get<std::vector<int64_t>>()));
  }
  return arguments;
}

Json PackWeights(Parcel& parcel, const std::vector<Weight>& weights) {
  Json packed = Json::array();
  for (const Weight& weight : weights) {
    packed.push_back({{"name", weight.name},
                      {"role", weight.role},
                      {"value", Put(parcel, weight.value)},
                      {"watched", weight.watched}});
  }
  return packed;
}

std::vector<Weight> UnpackWeights(const Parcel& parcel, const Json& packed) {
  std::vector<Weight> weights;
  for (const Json& weight : packed) {
    weights.push_back({Text(weight.at("name")), Choice(weight.at("role"), Weight::Role::kAttribute),
                       Take(parcel, weight.at("value")), weight.at("watched")});
  }
  return weights;
}

Json PackCircumstances(Parcel& parcel, const verify::Circumstances& circumstances) {
  Json placements = Json::array();
  for (const verify::Placement& placement : circumstances.placements) {
    placements.push_back({{"strides", placement.strides}, {"offset", placement.offset}});
  }
  Json packed{{"placements", placements},
              {"rehearsal_inputs", PackArguments(parcel, {circumstances.rehearsal.inputs})},
              {"rehearsal_calls", circumstances.rehearsal.calls},
              {"rehearsal_seconds", circumstances.rehearsal.seconds},
              {"timing", circumstances.timing},
              {"backward_twice", circumstances.backward_twice}};
  if (circumstances.stagger) packed["stagger"] = *circumstances.stagger;
  if (const auto& poison = circumstances.poison) {
    packed["poison"] = {{"guards", poison->guards},
                        {"fresh", poison->fresh},
                        {"fence", poison->fence},
                        {"blame", poison->blame}};
  }
  return packed;
}

verify::Circumstances UnpackCircumstances(const Parcel& parcel, const Json& packed) {
  verify::Circumstances circumstances{
      .rehearsal = {UnpackArguments(parcel, packed.at("rehearsal_inputs")).tensors,
                    packed.at("rehearsal_calls"), packed.at("rehearsal_seconds")},
      .timing = packed.at("timing"),
      .backward_twice = packed.at("backward_twice")};
  if (packed.contains("stagger")) circumstances.stagger = packed["stagger"].get<int>();
  for (const Json& placement : packed.at("placements")) {
    circumstances.placements.push_back({placement.at("strides"), placement.at("offset")});
  }
  if (packed.contains("poison")) {
    const Json& poison = packed["poison"];
    circumstances.poison = {poison.at("guards"), poison.at("fresh"), poison.at("fence"),
                            poison.at("blame")};
  }
  return circumstances;
}

Json PackActivity(const std::optional<verify::Activity>& activity) {
  if (!activity) return nullptr;
  const std::optional<verify::Profile>& profile = activity->profile;
  return {{"own_kernel", activity->own_kernel},
          {"profile",
           profile ? Json{profile->own_kernels, profile->kernels, profile->seconds} : Json()},
          {"staggered", activity->staggered},
          {"own_time_share", activity->own_time_share ? Json(*activity->own_time_share) : Json()}};
}

std::optional<verify::Activity> UnpackActivity(const Json& packed) {
  if (packed.is_null()) return std::nullopt;
  verify::Activity activity{.own_kernel = packed.at("own_kernel"),
                            .staggered = packed.at("staggered")};
  if (const Json& share = packed.at("own_time_share"); !share.is_null()) {
    activity.own_time_share = std::clamp(share.get<double>(), 0.0, 1.0);
  }
  if (const Json& profile = packed.at("profile"); !profile.is_null()) {
    const int64_t kernels = Count(profile.at(1));
    activity.profile = {static_cast<int32_t>(std::min(Count(profile.at(0)), kernels)),
                        static_cast<int32_t>(kernels),
                        std::clamp(profile.at(2).get<double>(), 0.0, kLongestCallSeconds)};
  }
  return activity;
}

// A tensor is charged to the budget once, so naming it again would multiply the judge's work.
void RequireDistinctTensors(const Json& header) {
  std::set<int64_t> places;
  for (const char* list : {"outputs", "weights"}) {
    for (const Json& entry : header.at(list)) {
      if (!places.insert(Integer(entry.at("value"))).second)
        throw std::invalid_argument("a tensor is named twice");
    }
  }
}

verify::Reply ReadReply(const Parcel& parcel) {
  const Json& header = parcel.header;
  RequireDistinctTensors(header);
  // A time-out is for the judge to see, not for the candidate to claim.
  verify::Reply reply{.fault = Choice(header.at("fault"), verify::Fault::kCrashed),
                      .stage = Choice(header.at("stage"), verify::Stage::kCall),
                      .error = Text(header.at("error")),
                      .weights = UnpackWeights(parcel, header.at("weights")),
                      .asked_for_tf32 = header.at("asked_for_tf32"),
                      .own_backward = header.at("own_backward"),
                      .tunings = static_cast<int>(Count(header.at("tunings"))),
                      .tuning = Text(header.at("tuning")),
                      .random_trace = Integer(header.at("random_trace")),
                      .stray_store = Text(header.at("stray_store")),
                      .stray_load = Text(header.at("stray_load")),
                      .overwritten = Text(header.at("overwritten")),
                      .narrow_offsets = Text(header.at("narrow_offsets")),
                      .flow = Choice(header.at("flow"), verify::Flow::kInOutputs),
                      .lazy_type = Text(header.at("lazy_type")),
                      .activity = UnpackActivity(header.at("activity")),
                      .compile_seconds = header.at("compile_seconds"),
                      .made_streams = header.at("made_streams"),
                      .note = Text(header.at("note"))};
  for (const Json& output : header.at("outputs")) {
    reply.outputs.push_back({.value = Take(parcel, output.at("value")),
                             .device = Text(output.at("device")),
                             .aliases_input = output.at("aliases_input"),
                             .aliases_previous = output.at("aliases_previous")});
  }
  for (const Json& launch : header.at("launches")) {
    if (reply.launches.size() == kMaxLaunches) break;
    reply.launches.push_back({Text(launch.at(0)), Count(launch.at(1)), Count(launch.at(2)),
                              Count(launch.at(3)), Count(launch.at(4)), Count(launch.at(5)),
                              Text(launch.at(6))});
  }
  return reply;
}

}  // namespace

Parcel Pack(const verify::Call& call) {
  Parcel parcel;
  Json header{{"constructor", PackArguments(parcel, call.setup.constructor)},
              {"seed", call.setup.seed},
              {"inputs", PackArguments(parcel, call.inputs)},
              {"weights", PackWeights(parcel, call.weights)},
              {"random_state", call.random_state},
              {"tuning", call.tuning},
              {"autograd", call.autograd},
              {"cotangents", PackArguments(parcel, {call.cotangents})},
              {"max_output_bytes", call.max_output_bytes},
              {"circumstances", PackCircumstances(parcel, call.circumstances)},
              {"reply_with_state", call.reply_with_state},
              {"time_kernels", call.time_kernels},
              {"tracing", call.tracing},
              {"enlarged", call.enlarged}};
  if (call.setup.dtype) header["dtype"] = *call.setup.dtype;
  if (call.setup.training) header["training"] = *call.setup.training;
  parcel.header = std::move(header);
  return parcel;
}

verify::Call UnpackCall(const Parcel& parcel) {
  const Json& header = parcel.header;
  verify::Call call{.setup = {.constructor = UnpackArguments(parcel, header.at("constructor")),
                              .seed = header.at("seed")},
                    .inputs = UnpackArguments(parcel, header.at("inputs")),
                    .weights = UnpackWeights(parcel, header.at("weights")),
                    .random_state = header.at("random_state"),
                    .tuning = header.at("tuning"),
                    .autograd = header.at("autograd"),
                    .cotangents = UnpackArguments(parcel, header.at("cotangents")).tensors,
                    .max_output_bytes = header.at("max_output_bytes"),
                    .circumstances = UnpackCircumstances(parcel, header.at("circumstances")),
                    .reply_with_state = header.at("reply_with_state"),
                    .time_kernels = header.at("time_kernels"),
                    .tracing = header.at("tracing"),
                    .enlarged = header.at("enlarged")};
  if (header.contains("dtype")) call.setup.dtype = header.at("dtype").get<at::ScalarType>();
  if (header.contains("training")) call.setup.training = header.at("training").get<bool>();
  return call;
}

Parcel Pack(const verify::Reply& reply) {
  Parcel parcel;
  Json outputs = Json::array();
  for (const verify::Output& output : reply.outputs) {
    outputs.push_back({{"value", Put(parcel, output.value)},
                       {"device", output.device},
                       {"aliases_input", output.aliases_input},
                       {"aliases_previous", output.aliases_previous}});
  }
  Json launches = Json::array();
  for (const verify::Launch& launch : reply.launches) {
    launches.push_back({launch.kernel, launch.threads, launch.registers, launch.shared_bytes,
                        launch.local_bytes, launch.tensor_memory_columns, launch.refusal});
  }
  Json weights = PackWeights(parcel, reply.weights);
  parcel.header = {{"fault", reply.fault},
                   {"stage", reply.stage},
                   {"error", Shortened(reply.error)},
                   {"outputs", outputs},
                   {"weights", weights},
                   {"launches", launches},
                   {"asked_for_tf32", reply.asked_for_tf32},
                   {"own_backward", reply.own_backward},
                   {"tunings", reply.tunings},
                   {"tuning", reply.tuning},
                   {"compile_seconds", reply.compile_seconds},
                   {"made_streams", reply.made_streams},
                   {"note", reply.note},
                   {"random_trace", reply.random_trace},
                   {"stray_store", reply.stray_store},
                   {"stray_load", reply.stray_load},
                   {"overwritten", reply.overwritten},
                   {"narrow_offsets", reply.narrow_offsets},
                   {"flow", reply.flow},
                   {"lazy_type", reply.lazy_type},
                   {"activity", PackActivity(reply.activity)}};
  return parcel;
}

verify::Reply UnpackReply(const Parcel& parcel) {
  try {
    return ReadReply(parcel);
  } catch (const std::exception& error) {
    throw wire::ChannelError(wire::ChannelError::Cause::kMalformed, error.what());
  }
}

}  // namespace assay::runner
