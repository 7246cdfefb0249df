#include "gpu_worker/wire/channel.h"

#include <gtest/gtest.h>

#include <optional>
#include <random>
#include <thread>

namespace assay::wire {
namespace {

// What a receiver makes of a frame that claims `length` and holds `text`, if it objects.
std::optional<ChannelError::Cause> Objection(uint32_t length, const std::string& text) {
  auto [sender, receiver] = Channel::Pair();
  const std::string frame = std::string(reinterpret_cast<char*>(&length), sizeof length) + text;
  Checked(write(sender.descriptor(), frame.data(), frame.size()), "write");
  try {
    receiver.Receive(After(0.01));
  } catch (const ChannelError& error) {
    return error.cause;
  }
  return std::nullopt;
}

TEST(Channel, CarriesAnyTextOfAnyLength) {
  auto ends = Channel::Pair();
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    std::string text(random() % (1U << round), '\0');
    for (char& letter : text) letter = "[{\"\\\n\0a"[random() % 7];
    const std::jthread sender([&] { ends.first.Send({{"text", text}}); });
    EXPECT_EQ(ends.second.Receive().body.at("text"), text);
  }
}

TEST(Channel, CarriesDescriptors) {
  auto [sender, receiver] = Channel::Pair();
  auto [near, far] = Channel::Pair();
  sender.Send(Json::object(), {far.descriptor()});
  Channel(std::move(receiver.Receive().descriptors.at(0))).Send({{"hello", true}});
  EXPECT_EQ(near.Receive().body.at("hello"), true);
}

TEST(Channel, RefusesWhatIsTooLongTooDeepOrNoObject) {
  const std::string deep = R"({"a":)" + std::string(100, '[') + std::string(100, ']') + "}";
  EXPECT_EQ(Objection(2, "{}"), std::nullopt);
  EXPECT_EQ(Objection(~0U, ""), ChannelError::Cause::kMalformed);
  EXPECT_EQ(Objection(deep.size(), deep), ChannelError::Cause::kMalformed);
  EXPECT_EQ(Objection(2, "[]"), ChannelError::Cause::kMalformed);
  EXPECT_EQ(Objection(2, "{"), ChannelError::Cause::kTimedOut);
}

TEST(Channel, CanRefuseDescriptorsAndStillReadTheMessage) {
  auto [sender, receiver] = Channel::Pair();
  receiver.RefuseDescriptors();
  sender.Send({{"n", 1}}, {STDIN_FILENO});
  const Message message = receiver.Receive();
  EXPECT_EQ(message.body.at("n"), 1);
  EXPECT_TRUE(message.descriptors.empty());
}

}  // namespace
}  // namespace assay::wire
