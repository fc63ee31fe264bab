// What /proc says about the processes of a test.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace tandem::test {

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  std::string name;
};

std::vector<Mapping> mappings_of(pid_t pid);
uint64_t start_of_executable(pid_t pid, const std::string& name);
std::vector<pid_t> children_of(pid_t parent);
// False for a zombie too.
bool is_running(pid_t pid);
// False for a courier or a keeper, also before it has its name, and for a process that is gone.
bool signals_its_end(pid_t pid);
std::string name_of(pid_t pid);
long peak_memory_kib(pid_t pid);
// A line for each thread of the process and its descendants: what it does, and how much it has run.
std::string describe_threads(pid_t pid);

}  // namespace tandem::test
