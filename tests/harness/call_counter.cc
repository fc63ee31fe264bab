#include "tests/harness/call_counter.h"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

// 0 if it cannot be had. tracefs need not be mounted.
uint64_t id_of(const std::string& tracepoint) {
  const Outcome run = Tandem::native().run(
      {"unshare", "--mount", "sh", "-c",
       fmt::format("mkdir t && mount -t tracefs none t && cat t/events/{}/id", tracepoint)});
  return std::strtoull(run.out.c_str(), nullptr, 10);
}

UniqueFd open_counter(uint64_t tracepoint, pid_t thread) {
  perf_event_attr event{};
  event.type = PERF_TYPE_TRACEPOINT;
  event.size = sizeof event;
  event.config = tracepoint;
  event.disabled = 1;
  return UniqueFd(
      static_cast<int>(syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

}  // namespace

bool CallCounter::is_available() {
  const uint64_t id = id_of("syscalls/sys_enter_futex");
  return id != 0 && open_counter(id, 0);
}

CallCounter::CallCounter(const std::vector<pid_t>& processes, const std::string& tracepoint,
                         const std::string& filter) {
  const uint64_t id = id_of(tracepoint);
  for (const pid_t pid : processes) {
    for (const auto& task :
         std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid))) {
      const int fd =
          counters_.emplace_back(open_counter(id, std::stoi(task.path().filename()))).get();
      checked(ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter.c_str()), "count " + tracepoint);
      checked(ioctl(fd, PERF_EVENT_IOC_ENABLE), "count " + tracepoint);
    }
  }
}

double CallCounter::count() const {
  uint64_t total = 0;
  for (const UniqueFd& counter : counters_) {
    uint64_t count = 0;
    checked(read(counter.get(), &count, sizeof count), "read a count");
    total += count;
  }
  return static_cast<double>(total);
}

}  // namespace tandem::test
