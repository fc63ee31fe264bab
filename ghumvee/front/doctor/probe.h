// The program that `tandem doctor` runs under tandem. It is tandem itself, since a sandbox may let
// no other file be executed.
#pragma once

#include <string>
#include <vector>

namespace tandem::doctor {

// Starts a thread and a process, and writes enough to get a courier.
inline constexpr const char* kServeStep = "serve";
// Becomes the user nobody if it may, and then executes the step above.
inline constexpr const char* kChangeUserStep = "change-user";

std::vector<std::string> probe_command(const std::string& step);
// Returns 0, or throws Error.
int probe(const std::string& step);

}  // namespace tandem::doctor
