#include <filesystem>

#include "ghumvee/formats/config/options.h"

namespace tandem::config {
namespace {

// In the order of broker::Masking.
const policies::Names kMaskingNames{"stop", "mask-logs", "mask"};

// A pattern without a slash is for a file's last name, in any folder.
void store_logs(const policies::yaml::Node& value, RunOptions& run) {
  run.masking.logs.clear();
  for (const policies::yaml::Node& pattern : value.one_or_more()) {
    const std::string& text = pattern.text("a pattern such as /srv/**/*.txt");
    const std::string path = policies::yaml::path(pattern);
    run.masking.logs.push_back(text.starts_with('*') ? text
                               : text.find('/') == std::string::npos
                                   ? "*/" + text
                                   : std::filesystem::absolute(path).lexically_normal().string());
  }
}

}  // namespace

std::vector<Option> masking_options() {
  return {
      {.key = "addresses",
       .type = Option::Type::Choice,
       .choices = kMaskingNames,
       .fallback = "mask-logs",
       .help = "What to do when outputs differ only by an address",
       .store =
           [](auto& value, auto& run) {
             run.masking.mode = static_cast<broker::Masking>(
                 policies::yaml::choice(value, "value", kMaskingNames));
           }},
      {.key = "logs",
       .type = Option::Type::List,
       .value_name = "GLOB",
       .help = "More files that count as logs; repeatable",
       .store = store_logs},
  };
}

}  // namespace tandem::config
