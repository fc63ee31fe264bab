// Finds the words of the commands that a user names: the program's, and those of observers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tandem::config {

// Removes the program and its arguments from the words of a command such as `tandem run`, and
// returns them, so that no flag parser ever sees them. Each of `flags` but that for help takes a
// value. Throws policies::BadInput for any other flag.
std::vector<std::string> take_command(std::vector<std::string>& words,
                                      const std::vector<std::string>& flags);

// Splits an observer's command at spaces, and knows quotes and backslashes. Throws Error.
std::vector<std::string> words_of_command(std::string_view text);

}  // namespace tandem::config
