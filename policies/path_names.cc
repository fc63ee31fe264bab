#include "policies/path_names.h"

#include <deque>
#include <filesystem>

namespace tandem::policies {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSpecialBytes = "*?[\\";

std::string escaped(const std::string& path) {
  std::string pattern;
  for (const char byte : path) {
    if (kSpecialBytes.find(byte) != std::string_view::npos) pattern += '\\';
    pattern += byte;
  }
  return pattern;
}

// The links of /proc/self would lead to what is tandem's. Of that, the program inherits only the
// standard streams.
fs::path target_of(const fs::path& path) {
  if (path == "/proc/thread-self") return kOwnProcFolder;
  if (!(path.native() + '/').starts_with(std::string(kOwnProcFolder) + '/')) {
    std::error_code ignored;
    return fs::read_symlink(path, ignored);
  }
  const fs::path streams = fs::path(kOwnProcFolder) / "fd";
  const bool is_stream = path == streams / "0" || path == streams / "1" || path == streams / "2";
  return is_stream ? name_behind(path) : "";
}

fs::path followed(const fs::path& path) {
  constexpr int kMostLinks = 40;
  fs::path done = "/";
  std::deque<fs::path> names(path.begin(), path.end());
  for (int links = 0; !names.empty();) {
    const fs::path name = names.front();
    names.pop_front();
    if (name.empty() || name == ".") continue;
    const fs::path next = name == ".." ? done.parent_path() : done / name;
    const fs::path target = target_of(next);
    if (target.empty()) {
      done = next;
    } else if (++links > kMostLinks) {
      return path;
    } else {
      names.insert(names.begin(), target.begin(), target.end());
    }
  }
  return done;
}

}  // namespace

std::string name_behind(const std::string& link) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::error_code ignored;
  std::string name = fs::read_symlink(link, ignored);
  if (name.ends_with(kDeleted) && !fs::equivalent(name, link, ignored))
    name.resize(name.size() - kDeleted.size());
  return name.empty() || name[0] == '/' ? name : '/' + name;
}

std::string with_links_followed(std::string_view pattern) {
  const size_t wildcard = pattern.find_first_of(kSpecialBytes);
  const size_t plain =
      wildcard == std::string_view::npos ? pattern.size() : pattern.rfind('/', wildcard);
  const std::string start = escaped(followed(pattern.substr(0, plain)));
  const std::string rest(pattern.substr(plain));
  return start == "/" && !rest.empty() ? rest : start + rest;
}

}  // namespace tandem::policies
