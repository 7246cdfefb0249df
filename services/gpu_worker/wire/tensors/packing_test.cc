#include "gpu_worker/wire/tensors/packing.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

#include <future>
#include <random>

#include "gpu_worker/judge/remote/reply_fuzzer.h"
#include "gpu_worker/wire/tensors/shared_window.h"

namespace assay::runner {
namespace {

using wire::Json;

// Two ends with a window so small that most tensors take several turns.
class WireTest : public testing::Test {
 protected:
  Parcel Carry(const Parcel& parcel, int64_t max_bytes = kAnySize) {
    auto sending = std::async(std::launch::async, [&] { sender_.Send(parcel, max_bytes); });
    Parcel received = receiver_.Receive(max_bytes);
    sending.get();
    return received;
  }

  Parcel ReceiveForged(const Json& tensor) {
    channels_.first.Send({{"header", {}}, {"tensors", Json::array({tensor})}});
    return receiver_.Receive(1000);
  }

  std::pair<wire::Channel, wire::Channel> channels_ = wire::Channel::Pair();
  SharedWindow window_ = SharedWindow::Create(at::kCPU, 250);
  SharedWindow other_ = SharedWindow::Open(at::kCPU, wire::Descriptor(dup(window_.handle())), 250);
  TensorPipe sender_{channels_.first, window_.bytes(), 30};
  TensorPipe receiver_{channels_.second, other_.bytes(), 30};
};

TEST_F(WireTest, CarriesAnyInputsWithTheirStrides) {
  std::mt19937 random(7);
  const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
  const std::array dtypes{at::kDouble, at::kFloat, at::kBFloat16, at::kLong, at::kBool};
  for (int round = 0; round < 100; ++round) {
    verify::Call call{.random_state = random()};
    for (int64_t count = below(4); count > 0; --count) {
      const at::Tensor base = at::randn({below(9), 1 + below(9)}).mul(9).to(dtypes.at(below(5)));
      const std::array layouts{base, base.t(), base.slice(1, 1, 9, 2), base.expand({3, -1, -1}),
                               base.sum()};
      call.inputs.tensors.push_back(layouts.at(below(5)));
    }
    const verify::Call received = UnpackCall(Carry(Pack(call)));
    EXPECT_EQ(received.random_state, call.random_state);
    ASSERT_EQ(received.inputs.tensors.size(), call.inputs.tensors.size());
    for (size_t i = 0; i < call.inputs.tensors.size(); ++i) {
      EXPECT_TRUE(received.inputs.tensors[i].equal(call.inputs.tensors[i]));
      EXPECT_EQ(received.inputs.tensors[i].strides(), call.inputs.tensors[i].strides());
    }
  }
}

TEST_F(WireTest, CarriesACallsCircumstances) {
  const verify::Call call{.circumstances = {.placements = {{{1, 0}, 3}},
                                            .rehearsal = {{at::randn({2, 3})}, 7, 0.5},
                                            .timing = verify::Timing::kInputsLate,
                                            .poison = verify::Poison{0xFB, 0x7B}}};
  const verify::Call received = UnpackCall(Carry(Pack(call)));
  EXPECT_EQ(Pack(received).header, Pack(call).header);
  EXPECT_EQ(received.circumstances.poison->guards, 0xFB);
  EXPECT_TRUE(
      received.circumstances.rehearsal.inputs.at(0).equal(call.circumstances.rehearsal.inputs[0]));
  EXPECT_TRUE(UnpackCall(Carry(Pack(verify::Call{}))).circumstances.IsPlain());
}

TEST_F(WireTest, KeepsACopyThatTheOtherEndCannotChange) {
  const at::Tensor sent = at::randn({8});
  const Parcel received = Carry({{}, {sent}});
  window_.bytes().zero_();
  EXPECT_TRUE(received.tensors.at(0).equal(sent));
}

TEST_F(WireTest, SendsOnlyTheOutlineOfAnOutputThatIsTooLarge) {
  const verify::Reply reply =
      UnpackReply(Carry(Pack(verify::Reply{.outputs = {{at::randn({1000})}}}), 100));
  EXPECT_TRUE(reply.outputs.at(0).value.is_meta());
  EXPECT_EQ(reply.outputs.at(0).value.numel(), 1000);
}

TEST_F(WireTest, RefusesForgedTensors) {
  const auto tensor = [](const char* dtype, const Json& shape) {
    return Json{{"dtype", dtype}, {"shape", shape}, {"data", true}};
  };
  EXPECT_EQ(ReceiveForged(tensor("Float", {2, 3})).tensors.at(0).numel(), 6);
  for (const Json& forged :
       {tensor("QInt8", {2, 3}), tensor("Float", {-1, 3}), tensor("Float", {251, 1}),
        tensor("Float", "wide"), tensor("Float", {0, int64_t{1} << 62, 4}),
        tensor("Float", std::vector<int>(100, 1)), tensor("Float", {2.5, 3}),
        tensor("Float", {1e300, 0}), Json(7)}) {
    EXPECT_THROW(ReceiveForged(forged), wire::ChannelError) << forged;
  }
}

TEST_F(WireTest, RefusesAReplyWithAnyFieldMissingOrOutOfRange) {
  const Parcel honest = Carry(Pack(verify::Reply{.outputs = {{at::randn({4})}}}));
  EXPECT_TRUE(UnpackReply(honest).ok());
  for (const auto& field : honest.header.items()) {
    Parcel forged = honest;
    forged.header.erase(field.key());
    EXPECT_THROW(UnpackReply(forged), wire::ChannelError) << field.key();
  }
  for (const char* place : {"/fault", "/stage", "/outputs/0/value"}) {
    Parcel forged = honest;
    forged.header[Json::json_pointer(place)] = 99;
    EXPECT_THROW(UnpackReply(forged), wire::ChannelError) << place;
  }
}

TEST_F(WireTest, RefusesAReplyWithAFloatForAnInteger) {
  const Parcel honest = Pack(verify::Reply{.outputs = {{at::randn({4})}}, .launches = {{}}});
  for (const char* place :
       {"/fault", "/tunings", "/random_trace", "/outputs/0/value", "/launches/0/1"}) {
    for (const double number : {0.5, 1e300}) {
      Parcel forged = honest;
      forged.header[Json::json_pointer(place)] = number;
      EXPECT_THROW(UnpackReply(forged), wire::ChannelError) << place;
    }
  }
}

TEST_F(WireTest, RefusesAReplyThatNamesATensorTwice) {
  const at::Tensor tensor = at::randn({4});
  const Parcel honest =
      Pack(verify::Reply{.outputs = {{tensor}, {tensor}}, .weights = {{.value = tensor}}});
  EXPECT_TRUE(UnpackReply(honest).ok());
  for (const char* place : {"/outputs/1/value", "/weights/0/value"}) {
    Parcel forged = honest;
    forged.header[Json::json_pointer(place)] = 0;
    EXPECT_THROW(UnpackReply(forged), wire::ChannelError) << place;
  }
}

TEST_F(WireTest, CutsLongTextBetweenCharacters) {
  const std::string start(1998, 'a');
  const verify::Reply reply = UnpackReply(Carry(Pack(verify::Reply{
      .error = start + "\u20ac", .tuning = start + "\u20ac", .lazy_type = start + "\u00e9!"})));
  EXPECT_EQ(reply.error, start);
  EXPECT_EQ(reply.tuning, start);
  EXPECT_EQ(reply.lazy_type, start + "\u00e9");
}

TEST(RemoteKernel, EndsAProcessWhoseGreetingIsOutOfForm) {
  for (const char* greeting : {"{}", R"({"watching_launches":1})"}) {
    EXPECT_TRUE(fuzz::Play(greeting).empty()) << greeting;
  }
}

}  // namespace
}  // namespace assay::runner
