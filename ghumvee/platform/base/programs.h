// Finding a program as execvp would, and handing it its words.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tandem {

bool is_executable_file(const std::string& path);

// A name with a slash only has to exist. Any other is looked up in PATH.
std::optional<std::string> find_program(const std::string& name);

// The folder below which this tandem is installed, such as /usr.
std::filesystem::path install_prefix();

// A list for exec, which points into `words` and ends with null.
std::vector<char*> pointers_to(const std::vector<std::string>& words);

}  // namespace tandem
