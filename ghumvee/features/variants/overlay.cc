// A copy-on-write folder for the files that a follower changes and its leader does not.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <filesystem>

#include "broker/questions.h"
#include "ghumvee/features/variants/consultation.h"
#include "ghumvee/features/variants/private_files.h"

namespace tandem::variants {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;
constexpr off_t kLargestCopy = 256 << 20;  // The monitor waits for it.

int64_t result_of(int status) { return status < 0 ? -errno : status; }

void make_folders_for(const fs::path& copy) {
  fs::path folder;
  for (const fs::path& name : copy.parent_path()) mkdir((folder /= name).c_str(), S_IRWXU);
}

// The replica opens the original, so the copy shows it nothing that it could not read.
int64_t copy_original(Asker& asker, const fs::path& copy) {
  const UniqueFd original = open_as_replica(asker, O_RDONLY);
  struct stat status {};
  if (!original) return errno == ENOENT ? 0 : -errno;
  if (fstat(original.get(), &status) != 0 || !S_ISREG(status.st_mode)) return -EACCES;
  if (status.st_size > kLargestCopy) return -EFBIG;
  const UniqueFd file(open(copy.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kOwnerOnly));
  if (file && sendfile(file.get(), original.get(), nullptr, status.st_size) == status.st_size) {
    return 0;
  }
  unlink(copy.c_str());
  return -EIO;
}

std::optional<int64_t> open_copy(Asker& asker, const fs::path& copy, bool exists) {
  const int flags = Opening(asker).flags & (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND);
  if (!exists) {
    if (asker.row().call_class == broker::Class::Open) return std::nullopt;
    make_folders_for(copy);
    const bool starts_empty = (flags & (O_CREAT | O_TRUNC | O_EXCL)) == (O_CREAT | O_TRUNC);
    if (const int64_t error = starts_empty ? 0 : copy_original(asker, copy)) return error;
  }
  UniqueFd file(open(copy.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, kOwnerOnly));
  if (!file) return -errno;
  return adopt_private_file(asker, std::move(file), Opening(asker).flags);
}

std::optional<int64_t> change_copies(Asker& asker, const std::vector<fs::path>& copies) {
  struct stat status {};
  const bool exists = lstat(copies[0].c_str(), &status) == 0 && S_ISREG(status.st_mode);
  if (opens_plainly(asker.row())) return open_copy(asker, copies[0], exists);
  if (!exists) return std::nullopt;
  switch (asker.row().act) {
    case broker::Act::Unlink: return result_of(unlink(copies[0].c_str()));
    case broker::Act::Rename:
      if (asker.row().arg_count > 4 && asker.arg(4) != 0) return std::nullopt;  // It has flags.
      make_folders_for(copies[1]);
      return result_of(rename(copies[0].c_str(), copies[1].c_str()));
    case broker::Act::Stat:
      if (asker.call->outputs.size() != 1 || asker.call->outputs[0].capacity != sizeof status) {
        return -EFAULT;
      }
      std::memcpy(asker.call->outputs[0].data, &status, sizeof status);
      return asker.deliver(0);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<int64_t> run_in_overlay(Asker& asker) {
  if (asker.rules().overlay.empty()) return std::nullopt;
  std::vector<fs::path> copies;
  for (const size_t position : path_positions(asker.row())) {
    const std::optional<std::string> path = whole_path(asker, position);
    if (!path) return std::nullopt;
    copies.emplace_back(
        fmt::format("{}/{}{}", asker.rules().overlay, asker.twin.replica.index, *path));
  }
  const std::optional<int64_t> result =
      copies.empty() ? std::nullopt : change_copies(asker, copies);
  if (result) {
    asker.world.reporter.rule_used("(overlay)",
                                   fmt::format("replica {}", asker.twin.replica.index));
  }
  return result;
}

}  // namespace tandem::variants
