#include "tests/harness/scratch.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "ghumvee/platform/base/error.h"

namespace tandem::test {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

Scratch::Scratch() {
  std::string name = "/tmp/tandem-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw_errno("make a scratch folder");
  path_ = name;
  fs::permissions(path_, fs::perms::all | fs::perms::sticky_bit);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::write(std::string_view name, std::string_view content) const {
  const fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  if (!(std::ofstream(file, std::ios::binary) << content)) throw_errno("write " + file.string());
  return file;
}

std::string Scratch::copy(const fs::path& file) const {
  const fs::path target = path_ / file.filename();
  fs::copy_file(file, target);
  return target;
}

}  // namespace tandem::test
