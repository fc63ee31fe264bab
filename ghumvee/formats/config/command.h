// Finds the words of the commands that a user names: the program's, and those of observers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tandem::config {

// Removes the program and its arguments from the words of `tandem run`, and returns them, so that
// no flag parser ever sees them. Throws policies::BadInput for a flag that `run` lacks.
std::vector<std::string> take_command(std::vector<std::string>& words);

// Splits an observer's command at spaces, and knows quotes and backslashes. Throws Error.
std::vector<std::string> words_of_command(std::string_view text);

}  // namespace tandem::config
