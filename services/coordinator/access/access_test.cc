#include "coordinator/access/access.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "base/errors.h"
#include "base/files/small_files.h"
#include "gpu_worker/sandbox/host/scratch.h"

namespace assay::coordinator {
namespace {

class AccessTest : public testing::Test {
 protected:
  sandbox::Scratch folder_;
  std::filesystem::path file_ = folder_.path() / "tokens";
  std::string token_ = AddToken(file_, "ci", "submit,read");
};

TEST_F(AccessTest, ATokenHasItsRolesAndNoOthersAndIsNotStored) {
  const Caller caller = Access(file_).Identify("bearer " + token_);
  EXPECT_EQ(caller.name, "ci");
  EXPECT_THAT(caller.roles, testing::ElementsAre(Role::kSubmit, Role::kRead));
  EXPECT_THROW(caller.Require(Role::kWork), Forbidden);
  EXPECT_THAT(ReadSmallFile(file_), testing::Not(testing::HasSubstr(token_)));
}

TEST_F(AccessTest, NothingButTheWholeTokenIsAccepted) {
  const std::string stored = ReadSmallFile(file_);
  const std::string hash = stored.substr(stored.rfind(' ') + 1, 64);
  Access access(file_);
  for (const std::string& header :
       {std::string(), std::string("Bearer "), token_, "Basic " + token_, "Bearer " + hash,
        "Bearer " + token_ + "0", "Bearer " + token_.substr(0, 40)}) {
    EXPECT_THROW(access.Identify(header), Unauthenticated) << header;
  }
}

TEST_F(AccessTest, FollowsTheFileAndAdmitsNobodyWhileItIsDamagedOrGone) {
  Access access(file_);
  EXPECT_EQ(access.Identify("Bearer " + AddToken(file_, "later", "work")).name, "later");
  const std::string whole = ReadSmallFile(file_);
  std::ofstream(file_, std::ios::app) << "half a line";
  EXPECT_THROW(access.Identify("Bearer " + token_), Unavailable);
  std::ofstream(file_) << "\xEF\xBB\xBF# Saved on Windows\r\n\r\n"
                       << whole.substr(0, whole.find('\n')) << "\r\n";
  EXPECT_EQ(access.Identify("Bearer " + token_).name, "ci");
  remove(file_);
  EXPECT_THROW(access.Identify("Bearer " + token_), Unavailable);
}

TEST_F(AccessTest, SaysWhatIsWrongAndChangesNothing) {
  const auto refusal = [](const char* cause) {
    return testing::ThrowsMessage<InputError>(testing::HasSubstr(cause));
  };
  EXPECT_THAT([&] { AddToken(file_, "x", "read,root"); }, refusal("\"root\" is not one of"));
  EXPECT_THAT([&] { AddToken(file_, "x", ""); }, refusal("is not one of"));
  EXPECT_THAT([&] { AddToken(file_, "x\nadmin", "read"); }, refusal("one word"));
  std::ofstream(file_) << "# Notes\nnot tokens\n";
  EXPECT_THAT([&] { AddToken(file_, "x", "read"); }, refusal("tokens:2: each line"));
  EXPECT_EQ(ReadSmallFile(file_), "# Notes\nnot tokens\n");
  std::ofstream(file_).flush();
  EXPECT_THAT([&] { Access{file_}; }, refusal("holds no token"));
}

}  // namespace
}  // namespace assay::coordinator
