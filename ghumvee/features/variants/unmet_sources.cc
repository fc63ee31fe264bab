#include "ghumvee/features/variants/unmet_sources.h"

#include <algorithm>

#include "ghumvee/features/variants/consultation.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::variants {
namespace {

template <typename FileNames>
bool names_one_of(const rules::Source& source, const FileNames& files) {
  return std::ranges::any_of(files,
                             [&](const std::string& file) { return source.name->matches(file); });
}

}  // namespace

void UnmetSources::look_at(const Twin& twin) {
  if (unmet_.empty()) return;
  const std::string program = read_link(twin.tracee.proc_path("exe"));
  programs_.insert(program.substr(program.rfind('/') + 1));
  const std::set<std::string> files = files_in(twin);
  std::erase_if(unmet_, [&](const rules::Source& source) { return names_one_of(source, files); });
}

void UnmetSources::warn() {
  if (programs_.empty()) return;  // Nothing has started.
  for (const rules::Source& source : std::exchange(unmet_, {})) {
    world_.reporter.alert(
        "rule-never-matches",
        source.warning(names_one_of(source, programs_)
                           ? "names the executable, which only 'from program' matches"
                           : "names no file that a replica has loaded"));
  }
}

}  // namespace tandem::variants
