#include "http/sessions.h"

#include <gtest/gtest.h>

namespace assay::http {
namespace {

TEST(SessionsTest, LastsUntilItExpiresOrIsEnded) {
  double now = 0;
  Sessions sessions([&] { return now; });
  const std::string kept = sessions.Begin("Bearer a");
  const std::string ended = sessions.Begin("Bearer a");
  sessions.End(ended);
  now = Sessions::kSeconds - 1;
  EXPECT_EQ(sessions.Resolve(kept), "Bearer a");
  EXPECT_EQ(sessions.Resolve(ended), "");
  EXPECT_EQ(sessions.Resolve(""), "");
  now = Sessions::kSeconds;
  EXPECT_EQ(sessions.Resolve(kept), "");
}

TEST(SessionsTest, OneTokenCannotCrowdOutAnother) {
  Sessions sessions([] { return 0.0; });
  const std::string other = sessions.Begin("Bearer b");
  const std::string oldest = sessions.Begin("Bearer a");
  for (int i = 1; i < Sessions::kMostAToken; ++i) sessions.Begin("Bearer a");
  EXPECT_EQ(sessions.Resolve(oldest), "Bearer a");
  sessions.Begin("Bearer a");
  EXPECT_EQ(sessions.Resolve(oldest), "");
  EXPECT_EQ(sessions.Resolve(other), "Bearer b");
}

}  // namespace
}  // namespace assay::http
