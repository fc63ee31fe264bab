#include "ghumvee/front/trials/descendants.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <sstream>
#include <vector>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::trials {
namespace {

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  const std::string threads = fmt::format("/proc/{}/task", parent);
  for (const int thread : descriptors_in(threads)) {
    std::istringstream list(read_file(fmt::format("{}/{}/children", threads, thread)));
    for (pid_t child = 0; list >> child;) children.push_back(child);
  }
  return children;
}

}  // namespace

Descendants::Descendants() { checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt orphans"); }

// Orphans become children of this process, and a child's pid is not reused before it is reaped.
Descendants::~Descendants() {
  for (std::vector<pid_t> children; !(children = children_of(getpid())).empty();) {
    for (const pid_t child : children) kill(child, SIGKILL);
    waitpid(-1, nullptr, __WALL);
  }
}

std::multimap<uint64_t, pid_t> sockets_of_descendants() {
  constexpr std::string_view kSocket = "socket:[";
  std::multimap<uint64_t, pid_t> sockets;
  for (std::vector<pid_t> rest = children_of(getpid()); !rest.empty();) {
    const pid_t process = rest.back();
    rest.pop_back();
    std::ranges::copy(children_of(process), std::back_inserter(rest));
    const std::string folder = fmt::format("/proc/{}/fd", process);
    for (const int fd : descriptors_in(folder)) {
      const std::string file = read_link(fmt::format("{}/{}", folder, fd));
      if (file.starts_with(kSocket))
        sockets.emplace(std::stoull(file.substr(kSocket.size())), process);
    }
  }
  return sockets;
}

}  // namespace tandem::trials
