// The mapped files of a recording, held in memory.
#pragma once

#include <map>
#include <set>

#include "ghumvee/formats/recording/notes.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::replay {

class Files {
 public:
  void add(const recording::FileNote& note);
  void write(const recording::FileDataNote& note);

  [[nodiscard]] int fd(uint32_t slot) const { return at(slot).content.get(); }
  [[nodiscard]] const std::string& path(uint32_t slot) const { return at(slot).path; }
  // How another process opens it.
  [[nodiscard]] std::string proc_path(uint32_t slot) const;
  // The loader knows a library by the name that it has opened, and so does gdb.
  void add_name(uint32_t slot, const std::string& path);

  // By the name that a process's map shows. -1 if it is none of these.
  [[nodiscard]] int open_mapped(std::string_view name) const;
  // Writes the programs and libraries that this map shows, under their last names.
  void export_code(std::string_view maps, const std::string& folder) const;

 private:
  struct File {
    UniqueFd content;
    std::string path;
    std::string name_in_maps;
    std::set<std::string> names;
  };
  [[nodiscard]] const File& at(uint32_t slot) const;

  std::map<uint32_t, File> slots_;
};

// What follows the last slash, made safe to create.
std::string last_name(const std::string& path);

}  // namespace tandem::replay
