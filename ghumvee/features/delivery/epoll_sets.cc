#include "ghumvee/features/delivery/epoll_sets.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/epoll.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <vector>

#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::delivery {

bool remove_from_epoll_sets(tracee::RealPid process, tracee::RealPid thread, int fd, int copy) {
  std::vector<UniqueFd> sets;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", raw(thread)), error)) {
    if (read_link(entry.path()) == "anon_inode:[eventpoll]")
      sets.push_back(tracee::copy_descriptor(process, thread, std::stoi(entry.path().filename())));
  }
  if (sets.empty()) return !error;

  // A set knows an entry by its file and its number. So a thread with a table of its own gives the
  // copy the number that the program has for it.
  const auto remove = [&] {
    if (unshare(CLONE_FILES) != 0) return false;
    std::vector<int> numbers;
    numbers.reserve(sets.size());
    for (const UniqueFd& set : sets) numbers.push_back(set.get() == fd ? dup(fd) : set.get());
    return dup2(copy, fd) == fd && std::ranges::all_of(numbers, [fd](int set) {
             return epoll_ctl(set, EPOLL_CTL_DEL, fd, nullptr) == 0 || errno == ENOENT;
           });
  };
  return std::async(std::launch::async, remove).get();
}

}  // namespace tandem::delivery
