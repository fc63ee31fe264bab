// The paths that a call names, as ghumvee sees them.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "broker/questions.h"
#include "ghumvee/features/variants/private_files.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::variants {

namespace fs = std::filesystem;
using broker::Kind;

std::vector<size_t> path_positions(const broker::Row& row) {
  std::vector<size_t> positions;
  for (size_t position = 0; position < broker::kMaxArgs; ++position) {
    if (row.args.at(position).role == broker::Role::Path) positions.push_back(position);
  }
  return positions;
}

std::optional<std::string> whole_path(const Asker& asker, size_t position) {
  const std::optional<std::string> text = asker.text(position);
  if (!text || text->empty()) return std::nullopt;
  const fs::path path = *text;
  const bool has_folder = position > 0 && asker.row().args.at(position - 1).kind == Kind::Fd;
  if ((has_folder && static_cast<int>(asker.arg(position - 1)) != AT_FDCWD) ||
      std::count(path.begin(), path.end(), "..") != 0) {
    return std::nullopt;
  }
  const fs::path start =
      read_link(asker.twin.tracee.proc_path(path.is_absolute() ? "root" : "cwd"));
  if (!start.is_absolute()) return std::nullopt;
  return (start / path.relative_path()).lexically_normal();
}

bool names_only_private_paths(const Asker& asker) {
  const broker::Row& row = asker.row();
  const std::vector<size_t> positions = path_positions(row);
  const bool is_safe = opens_plainly(row) || row.call_class == broker::Class::Lookup ||
                       row.is(broker::Trait::WithinPaths);
  // By its first role: an heir is still the build that has those files.
  const rules::Side side =
      asker.twin.replica.index == 0 ? rules::Side::Leader : rules::Side::Follower;
  return is_safe && !positions.empty() && !asker.rules().private_paths.empty() &&
         std::ranges::all_of(positions, [&](size_t position) {
           const std::optional<std::string> path = whole_path(asker, position);
           return path && asker.rules().find_private(side, *path) != nullptr;
         });
}

}  // namespace tandem::variants
