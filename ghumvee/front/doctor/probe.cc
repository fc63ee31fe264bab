#include "ghumvee/front/doctor/probe.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/programs.h"
#include "policies/bad_input.h"

namespace tandem::doctor {
namespace {

void serve() {
  constexpr int kMessages = 64;
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "create a socket pair");
  std::thread([] {}).join();
  if (checked(fork(), "start a process") == 0) _exit(0);
  checked(wait(nullptr), "wait for a process");
  for (int count = 0; count < kMessages; ++count) {
    char byte = 0;
    checked(write(ends[0], &byte, 1), "write to a socket");
    checked(read(ends[1], &byte, 1), "read from a socket");
  }
}

void change_user() {
  constexpr uid_t kNobody = 65534;
  if (setuid(kNobody) != 0) return;
  const std::vector<std::string> command = probe_command(kServeStep);
  execv(command.front().c_str(), pointers_to(command).data());
}

}  // namespace

std::vector<std::string> probe_command(const std::string& step) {
  return {"/proc/self/exe", "doctor", "--probe", step};
}

int probe(const std::string& step) {
  if (step != kServeStep && step != kChangeUserStep)
    throw Error(policies::unknown("step", step, {kServeStep, kChangeUserStep}));
  step == kServeStep ? serve() : change_user();
  return 0;
}

}  // namespace tandem::doctor
