#include "verdict/views/command_line.h"

#include <gtest/gtest.h>

namespace assay {
namespace {

TEST(CommandLine, KeepsAnIdOneWordAndNeverAFlag) {
  EXPECT_EQ(ShellQuoted("relu/drops_nan-7"), "relu/drops_nan-7");
  EXPECT_EQ(ShellQuoted(""), "''");
  EXPECT_EQ(ShellQuoted("it's $(x)"), R"('it'\''s $(x)')");
  EXPECT_EQ(ShellQuoted("a\n1'"), R"($'a\0121\047')");
  EXPECT_EQ(ShowCommand({.batch = "f", .policy = "task"}, "--db"),
            "assay show --policy task -- f --db");
}

}  // namespace
}  // namespace assay
