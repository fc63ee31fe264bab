// Which files made a call, for rules with `from`. Each is a file's name, or rules::kProgram.
#include "broker/hidden_layout.h"
#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/features/variants/consultation.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/maps.h"
#include "policies/rules/call.h"

namespace tandem::variants {
namespace {

class FileNames {
 public:
  explicit FileNames(const space::Twin& twin)
      : program_(read_link(twin.tracee.proc_path("exe"))),
        maps_(read_file(twin.tracee.proc_path("maps"))) {}

  [[nodiscard]] std::string at(uint64_t address) const {
    for (const std::string_view text : tracee::lines_of(maps_)) {
      const std::optional<tracee::MapsLine> line = tracee::parse_maps_line(text);
      if (line && line->span.contains(address) && line->inode != 0) return name_of(*line);
    }
    return "";
  }

  [[nodiscard]] std::set<std::string> all() const {
    std::set<std::string> names;
    for (const std::string_view text : tracee::lines_of(maps_)) {
      const std::optional<tracee::MapsLine> line = tracee::parse_maps_line(text);
      if (line && line->inode != 0) names.insert(name_of(*line));
    }
    return names;
  }

 private:
  [[nodiscard]] std::string name_of(const tracee::MapsLine& line) const {
    return line.name == program_ ? std::string(rules::kProgram)
                                 : line.name.substr(line.name.rfind('/') + 1);
  }

  std::string program_;
  std::string maps_;
};

}  // namespace

std::string file_at(const space::Twin& twin, uint64_t address) {
  return FileNames(twin).at(address);
}

std::set<std::string> files_in(const space::Twin& twin) { return FileNames(twin).all(); }

std::vector<std::string> callers_of(const space::Twin& twin, const broker::Frame& frame) {
  const auto read_word = [&twin](uint64_t address, uint64_t& word) {
    return !broker::belongs_to_monitor(twin.replica.window, {address, sizeof word}) &&
           twin.tracee.memory().read(address, &word, sizeof word) == sizeof word;
  };
  const FileNames names(twin);
  std::vector<std::string> callers;
  for (const uint64_t address :
       report::frame_addresses(raw(twin.tracee.tid()), lockstep::registers_in(frame), read_word)) {
    std::string name = names.at(address);
    if (!name.empty() && (callers.empty() || callers[0] != name))
      callers.push_back(std::move(name));
    if (callers.size() == 2) break;
  }
  return callers;
}

}  // namespace tandem::variants
