#include "ghumvee/platform/base/read_file.h"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <climits>
#include <filesystem>

#include "ghumvee/platform/base/error.h"

namespace tandem {

void throw_if_exhausted(std::string_view action) {
  if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) throw_errno(action);
}

UniqueFd try_to_open(const std::string& path, int flags) {
  UniqueFd file(open(path.c_str(), flags | O_CLOEXEC));
  if (!file) throw_if_exhausted("open a file");
  return file;
}

std::string read_all(int fd) {
  std::string text;
  std::array<char, 16384> chunk;
  for (;;) {
    const ssize_t size = pread(fd, chunk.data(), chunk.size(), static_cast<off_t>(text.size()));
    if (size <= 0) return text;
    text.append(chunk.data(), size);
  }
}

std::string read_file(const std::string& path) {
  return read_all(try_to_open(path, O_RDONLY).get());
}

std::string read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  if (size < 0) throw_if_exhausted("read a link");
  return {target.data(), static_cast<size_t>(size < 0 ? 0 : size)};
}

std::set<int> descriptors_in(const std::string& folder) {
  std::set<int> fds;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error); entry != end(entry);
       entry.increment(error))
    fds.insert(std::stoi(entry->path().filename()));
  errno = error.value();
  throw_if_exhausted("list descriptors");
  return fds;
}

std::optional<int64_t> read_field(const std::string& path, const std::string& name, int base) {
  const std::string text = read_file(path);
  const size_t line = text.find("\n" + name + ":");
  if (line == std::string::npos) return std::nullopt;
  return std::strtoull(&text[text.find(':', line) + 1], nullptr, base);
}

}  // namespace tandem
