#include "ghumvee/platform/base/replaced_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

namespace tandem {
namespace {

bool is_in_use_by_another_run(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return file && flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace

UniqueFd open_to_replace(const std::string& path, int flags) {
  if (is_in_use_by_another_run(path)) unlink(path.c_str());
  UniqueFd file(open(path.c_str(), flags | O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (file) flock(file.get(), LOCK_SH | LOCK_NB);
  return file;
}

}  // namespace tandem
