// Files and folders for one test.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tandem::test {

// Empty if the file cannot be read.
std::string read_file(const std::filesystem::path& path);

// A temporary folder that any user may write to, because servers drop root.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::string path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ / name; }
  [[nodiscard]] bool has(std::string_view name) const { return exists(path_ / name); }
  [[nodiscard]] std::string read(std::string_view name) const { return read_file(path_ / name); }

  // Both return the new file's path.
  std::string write(std::string_view name, std::string_view content) const;
  std::string copy(const std::filesystem::path& file) const;

 private:
  std::filesystem::path path_;
};

}  // namespace tandem::test
