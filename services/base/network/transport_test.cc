#include "base/network/transport.h"

#include <gtest/gtest.h>

#include "base/errors.h"

namespace assay {
namespace {

TEST(Transport, KnowsWhichAddressesAreLocal) {
  for (const char* address : {"127.0.0.1:1", "127.9.9.9:0", "localhost:80", "[::1]:5", "unix:/s"}) {
    EXPECT_TRUE(IsLocal(address)) << address;
  }
  for (const char* address : {"0.0.0.0:1", "[::]:1", "127.example:1", "localhost.example:1"}) {
    EXPECT_FALSE(IsLocal(address)) << address;
  }
}

TEST(Transport, RefusesWhatIsNoAddress) {
  for (const char* address :
       {"", "localhost", ":80", "localhost:", "localhost:99999", "http://localhost:80"}) {
    EXPECT_THROW(IsLocal(address), InputError) << address;
  }
}

}  // namespace
}  // namespace assay
