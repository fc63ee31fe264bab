// The reference pages must keep up with the readers.
#include <filesystem>
#include <sstream>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/formats/config/resolve.h"
#include "policies/presets.h"
#include "tests/unit/policies/support.h"

namespace tandem::config {
namespace {

using policies::error_of;
using policies::says;

std::string page(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(TANDEM_SOURCE_DIR "/docs/" + name).rdbuf();
  return text.str();
}

std::vector<std::string> yaml_examples(const std::string& text) {
  constexpr std::string_view kFence = "```yaml\n";
  std::vector<std::string> examples;
  for (size_t at = text.find(kFence); at != std::string::npos; at = text.find(kFence, at)) {
    at += kFence.size();
    examples.push_back(text.substr(at, text.find("```", at) - at));
  }
  EXPECT_FALSE(examples.empty());
  return examples;
}

TEST(Docs, PolicyExamplesLoad) {
  for (const std::string& example : yaml_examples(page("policies.md"))) {
    EXPECT_EQ(error_of([&] { policies::from_text(example); }), "no error") << example;
  }
}

TEST(Docs, ConfigExamplesLoad) {
  policies::TempFolder folder;
  for (const std::string& example : yaml_examples(page("configuration.md"))) {
    const Request request{.config_file = folder.write("c.yaml", example)};
    EXPECT_EQ(error_of([&] { resolve(request); }), "no error") << example;
  }
}

TEST(Docs, HaveTheTableOfModes) { EXPECT_TRUE(says(page("configuration.md"), conflicts_table())); }

TEST(Docs, NameEveryWordOfBothFormats) {
  const std::string reference = page("policies.md");
  for (const policies::Names& names : {policies::preset_names(), policies::route_names(),
                                       policies::class_names(), policies::kind_names()}) {
    for (const std::string_view name : names) {
      EXPECT_TRUE(says(reference, "`" + std::string(name) + "`"));
    }
  }
  std::string manual;
  for (const auto& entry : std::filesystem::directory_iterator(TANDEM_SOURCE_DIR "/docs"))
    manual += page(entry.path().filename());
  for (const Option& option : options()) {
    EXPECT_TRUE(says(manual, option.flag() + " "));
    if (option.is_for_tests) continue;
    EXPECT_TRUE(says(manual, "`" + std::string(option.key) + "`"));
  }
}

}  // namespace
}  // namespace tandem::config
