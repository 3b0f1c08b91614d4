#include "metagate/core/text.h"

#include <vector>

#include "gtest/gtest.h"

namespace metagate {
namespace {

TEST(Text, GlobsMatchWholeNames) {
  EXPECT_TRUE(GlobMatches("mylib::*", "mylib::cast"));
  EXPECT_TRUE(GlobMatches("*_s?ift*", "bitwise_left_shift"));
  EXPECT_TRUE(GlobMatches("[lg]e", "ge") && IsGlob("[lg]e"));
  EXPECT_FALSE(GlobMatches("add", "logaddexp"));
  EXPECT_FALSE(GlobMatches("*add", "logaddexp"));
}

TEST(Text, UnknownNamesGetASuggestionOrTheList) {
  const std::vector<std::string> known = {"add", "strides", "special.zeta"};
  EXPECT_EQ(UnknownName("kind", "stride", known),
            R"(unknown kind "stride"; did you mean "strides"?)");
  EXPECT_EQ(UnknownName("op", "dad", known), R"(unknown op "dad"; did you mean "add"?)");
  EXPECT_EQ(UnknownName("op", "zeta", known), R"(unknown op "zeta"; did you mean "special.zeta"?)");
  EXPECT_EQ(UnknownName("op", "x", known),
            R"(unknown op "x"; choose from add, strides, special.zeta)");
}

TEST(Text, ShellWordsStayText) {
  EXPECT_EQ(ShellQuote("native:meta@cuda"), "native:meta@cuda");
  EXPECT_EQ(ShellQuote("a'$(b)"), R"('a'\''$(b)')");
  EXPECT_EQ(ShellQuote(""), "''");
}

TEST(Text, CountsReadAsEnglish) {
  EXPECT_EQ(Counted(1, "case"), "1 case");
  EXPECT_EQ(Counted(1234567, "case"), "1,234,567 cases");
}

}  // namespace
}  // namespace metagate
