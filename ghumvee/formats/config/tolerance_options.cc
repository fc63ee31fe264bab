// The options that let a program do what tandem would otherwise stop or refuse.
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "ghumvee/formats/config/options.h"

namespace tandem::config {
namespace {

// In the order of broker::Masking.
const policies::Names kMaskingNames{"stop", "mask-logs", "mask"};

// A pattern without a slash is for a file's last name, in any folder.
std::string whole_path_pattern(const policies::yaml::Node& pattern) {
  const std::string& text = pattern.text("a pattern such as /srv/**/*.txt");
  const std::string path = policies::yaml::path(pattern);
  if (text.starts_with('*')) return text;
  if (text.find('/') == std::string::npos) return "*/" + text;
  return std::filesystem::absolute(path).lexically_normal().string();
}

PathPatterns read_patterns(const policies::yaml::Node& value) {
  PathPatterns patterns;
  for (const policies::yaml::Node& pattern : value.one_or_more())
    patterns.list.push_back(whole_path_pattern(pattern));
  return patterns;
}

}  // namespace

bool PathPatterns::match(const std::string& path) const {
  return std::ranges::any_of(list, [&path](const std::string& pattern) {
    return fnmatch(pattern.c_str(), path.c_str(), 0) == 0;
  });
}

std::vector<Option> tolerance_options() {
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
       .store = [](auto& value, auto& run) { run.masking.logs = read_patterns(value); }},
      {.key = "unchecked_files",
       .type = Option::Type::List,
       .value_name = "GLOB",
       .help = "Files that get the leader's bytes whatever the others write; repeatable",
       .store = [](auto& value, auto& run) { run.masking.unchecked_files = read_patterns(value); }},
      {.key = "shared_files",
       .type = Option::Type::List,
       .value_name = "GLOB",
       .help = "Files that may be mapped shared and writable; repeatable",
       .store = [](auto& value, auto& run) { run.shared_files = read_patterns(value); }},
      {.key = "unreplicated",
       .type = Option::Type::List,
       .value_name = "GLOB",
       .help = "Helper programs that run once, and are not compared; repeatable",
       .store = [](auto& value, auto& run) { run.unreplicated = read_patterns(value); }},
  };
}

}  // namespace tandem::config
